"""What sampling the waits costs a server at full load, beside perf with whole stacks."""

from __future__ import annotations

import json
import os
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from feature_limit import student_t
from harness import FAILED, Harness, show
from loaded import Loaded, Redis, at_full_load
from process import DEADLINE_S, Failure, Process
from tools import Span

# A machine's speed drifts by more than the target within a second, so the turns are short and many.
ROUNDS = 150
TURN_S = 0.1
SETTLE_S = 0.03
HZ = 499
LEAST_KEPT = 0.95
LOADS = {
    "50 clients, 16 requests at a time": ("-P", "16"),
    "50 clients": ("-P", "1"),
    "1 client": ("-P", "1", "-c", "1"),
}


class LoadedRedis(Redis):
    def __init__(self, options: Sequence[str]) -> None:
        self._options = options

    def client(self, port: int, seconds: int) -> list[str]:
        return [*super().client(port, seconds), *self._options]


def rate(server: Loaded) -> float:
    time.sleep(SETTLE_S)
    before = server.progress()
    time.sleep(TURN_S)
    return (server.progress() - before).rate


def take_turns(server: Loaded, switch: Callable[[bool], None], rounds: int) -> Span:
    """The 95% confidence interval of the share of its throughput that the server keeps."""
    off, on = [rate(server)], []
    for _ in range(rounds):
        switch(True)
        on.append(rate(server))
        switch(False)
        off.append(rate(server))
    if not all(off) or rounds < 2:
        raise Failure("the server stood still, or there are too few rounds")
    base = statistics.fmean(off)
    kept = [1 + (each - (off[at] + off[at + 1]) / 2) / base for at, each in enumerate(on)]
    margin = student_t(rounds - 1) * statistics.stdev(kept) / rounds**0.5
    return statistics.fmean(kept) - margin, statistics.fmean(kept) + margin


def under_pmbpf(harness: Harness, server: Loaded, scratch: Path, rounds: int) -> Span:
    file = scratch / "samples.json"
    command = [str(harness.pmbpf_path), "sample", "--off-cpu", "--paused", f"-p{server.pids[0]}"]
    with Process([*command, f"-o{file}"], scratch, deadline_s=DEADLINE_S + rounds) as pmbpf:

        def switch(on: bool) -> None:
            pmbpf.send(signal.SIGUSR1)
            pmbpf.await_message("started counting" if on else "stopped counting")

        pmbpf.await_message("not counting yet")
        kept = take_turns(server, switch, rounds)
        pmbpf.interrupt()
        pmbpf.finish()
    tree = json.loads(file.read_text())["sampling"]["tree"]
    columns = [3 + tree["metrics"].index(name) for name in ("cpu-ns", "off-cpu-ns")]
    first = {at for at, task in enumerate(tree["tasks"]) if task["pid"] == task["tid"]}
    seen_ns = sum(path[at] for path in tree["paths"] if path[2] in first for at in columns)
    if seen_ns < rounds * TURN_S * 1e9:
        raise Failure("its samples and waits do not cover the time of the server's first thread")
    return kept


def under_perf(server: Loaded, scratch: Path, rounds: int) -> Span:
    """perf's own --off-cpu follows frame pointers only, so this copies the stack at each switch."""
    orders, answers = scratch / "orders", scratch / "answers"
    events = ["-e", f"cpu-clock/freq={HZ}/", "-e", "context-switches/period=1/", "--switch-events"]
    quick = ["--no-buildid", "--no-buildid-cache", "--no-bpf-event", "-o", os.devnull]
    paused = ["-D", "-1", f"--control=fifo:{orders},{answers}", f"-p{server.pids[0]}"]
    command = ["perf", "record", *events, "--call-graph", "dwarf", *quick, *paused]
    os.mkfifo(orders)
    os.mkfifo(answers)
    with Process(command, scratch, deadline_s=DEADLINE_S + rounds) as perf:

        def switch(on: bool) -> None:
            orders.write_text("enable\n" if on else "disable\n")
            perf.await_message("Events enabled" if on else "Events disabled")

        perf.await_message("Events disabled")
        return take_turns(server, switch, rounds)


def switches_per_second(server: Loaded) -> float:
    def count() -> int:
        lines = Path(f"/proc/{server.pids[0]}/status").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)

    before = count()
    time.sleep(1)
    return count() - before


def measure_load(harness: Harness, name: str) -> list[str]:
    rounds = harness.rounds(ROUNDS)
    loaded = at_full_load(LoadedRedis(LOADS[name]), harness.folder, DEADLINE_S + 2 * rounds)
    try:
        with loaded as redis, tempfile.TemporaryDirectory(prefix="pmbpf-bench-") as scratch:
            switches = switches_per_second(redis)
            ours = under_pmbpf(harness, redis, Path(scratch), rounds)
            perfs = under_perf(redis, Path(scratch), rounds)
    except Failure as failure:
        harness.fail(f"Redis with {name}", failure)
        return [name, "", "failed", "failed", f"≥ {LEAST_KEPT}×", harness.judge(FAILED, 0)]
    return [
        name,
        show(switches),
        *(f"{(low + high) / 2:.3f}× ± {(high - low) / 2:.3f}" for low, high in (ours, perfs)),
        f"≥ {LEAST_KEPT}×",
        harness.judge_span(ours, (LEAST_KEPT, float("inf"))),
    ]


def off_cpu(harness: Harness) -> None:
    """Time off the CPU"""
    harness.report(
        f"The throughput that Redis keeps, while its CPU time is sampled at {HZ} Hz and its waits "
        f"with whole stacks. Each of {harness.rounds(ROUNDS)} rounds compares {TURN_S} s with "
        "sampling on to the turns before and after; the mean has its 95% confidence interval.",
        ["Load", "Its switches a second", "pmbpf", "perf record", "Target", "Result"],
        [measure_load(harness, name) for name in LOADS],
    )


SECTIONS = {"off-cpu": off_cpu}
