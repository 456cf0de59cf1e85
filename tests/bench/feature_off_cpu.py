"""What sampling the waits costs a server at full load, beside perf with whole stacks."""

from __future__ import annotations

import json
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from feature_limit import TRACED_S, Round, loss_of, untraced_slice
from harness import FAILED, Harness, show
from loaded import Loaded, Progress, Redis, at_full_load
from process import DEADLINE_S, Failure, Process

ROUNDS = 12
HZ = "499"
START_S = 0.5
LEAST_KEPT = 0.95
LOADS = {
    "50 clients, 16 requests at a time": ("-P", "16"),
    "50 clients": ("-P", "1"),
    "1 client": ("-P", "1", "-c", "1"),
}
Command = Callable[[int, Path], Sequence[str]]


class LoadedRedis(Redis):
    def __init__(self, options: Sequence[str]) -> None:
        self._options = options

    def client(self, port: int, seconds: int) -> list[str]:
        return [*super().client(port, seconds), *self._options]


def perf_command(pid: int, file: Path) -> list[str]:
    """perf's own --off-cpu follows frame pointers only, so this copies the stack at each switch."""
    events = ["-e", f"cpu-clock/freq={HZ}/", "-e", "context-switches/period=1/", "--switch-events"]
    quick = ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
    return ["perf", "record", *events, "--call-graph", "dwarf", *quick, f"-p{pid}", f"-o{file}"]


def check_profile(file: Path) -> None:
    """The server's first thread alone runs or waits for all of the time."""
    tree = json.loads(file.read_text())["sampling"]["tree"]
    columns = [3 + tree["metrics"].index(name) for name in ("cpu-ns", "off-cpu-ns")]
    first = {at for at, task in enumerate(tree["tasks"]) if task["pid"] == task["tid"]}
    seen_ns = sum(path[at] for path in tree["paths"] if path[2] in first for at in columns)
    if seen_ns < 0.9 * TRACED_S * 1e9:
        raise Failure("its samples and waits do not cover the time")


def run_round(server: Loaded, command: Command, folder: Path) -> Round:
    """A new run in each round, so that nothing of the tool is left in the untraced slices."""
    untraced = untraced_slice(server)
    with tempfile.TemporaryDirectory(prefix="pmbpf-bench-") as scratch:
        file = Path(scratch) / "samples.json"
        words = command(server.pids[0], file)
        # perf ends by the signal that it was sent.
        ends_well = ["sh", "-c", f'timeout -s INT {2 * START_S + TRACED_S} "$@"; [ $? = 124 ]', "-"]
        with Process([*ends_well, *words], folder) as tool:
            time.sleep(START_S)
            started = server.progress()
            time.sleep(TRACED_S)
            traced = server.progress() - started
            tool.finish()
        if "--off-cpu" in words:
            check_profile(file)
    return Round(untraced + untraced_slice(server), traced, Progress())


def switches_per_second(server: Loaded) -> float:
    def count() -> int:
        lines = Path(f"/proc/{server.pids[0]}/status").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)

    before, seconds = count(), untraced_slice(server).seconds
    return (count() - before) / seconds


def measure_load(harness: Harness, name: str) -> list[str]:
    def pmbpf_command(pid: int, file: Path) -> list[str]:
        return [str(harness.pmbpf_path), "sample", "--off-cpu", f"-F{HZ}", f"-p{pid}", f"-o{file}"]

    count = harness.rounds(ROUNDS)
    rounds: dict[Command, list[Round]] = {pmbpf_command: [], perf_command: []}
    try:
        with at_full_load(LoadedRedis(LOADS[name]), harness.folder, DEADLINE_S + 20 * count) as redis:
            switches = switches_per_second(redis)
            for _ in range(count):
                for command, done in rounds.items():
                    done.append(run_round(redis, command, harness.folder))
    except Failure as failure:
        harness.fail(f"Redis with {name}", failure)
        return [name, "", "failed", "failed", f"≥ {LEAST_KEPT}×", harness.judge(FAILED, 0)]
    losses = [loss_of(done) for done in rounds.values()]
    return [
        name,
        show(switches),
        *(f"{1 - loss.share:.3f}× ± {loss.uncertainty:.3f}" for loss in losses),
        f"≥ {LEAST_KEPT}×",
        harness.judge(losses[0].share, 1 - LEAST_KEPT),
    ]


def off_cpu(harness: Harness) -> None:
    """Time off the CPU"""
    harness.report(
        f"The throughput that Redis keeps, while its CPU time is sampled at {HZ} Hz and its waits "
        f"with whole stacks. Each of {harness.rounds(ROUNDS)} rounds compares {TRACED_S} s under "
        "the tool with the moments before and after; the mean has its 95% confidence interval.",
        ["Load", "Its switches a second", "pmbpf", "perf record", "Target", "Result"],
        [measure_load(harness, name) for name in LOADS],
    )


SECTIONS = {"off-cpu": off_cpu}
