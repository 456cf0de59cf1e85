"""How soon samples can be read by line and inlined function, beside perf, and at what size."""

from __future__ import annotations

import json
import os
import re
import signal
import statistics
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from feature_sampling import PerfRecord, PmbpfSample, Sampler
from harness import FAILED, Harness, ratio, show, show_bytes, show_s
from process import Ended, Failure, Process

RUN_S = 10
ROUNDS = 3
PATIENCE_S = 60
# With these, the JVM compiles each method before it runs it, which keeps its C++ busy for long.
COMPILING = ["-J-Xcomp", "-J-XX:-TieredCompilation", "-J-XX:CICompilerCount=1"]
PROGRAMS = {
    "HotSpot's compiler": ["javac", *COMPILING, "-Xprint", "java.lang.String"],
    "Templates": ["./templates"],
}
CXX_LINE = re.compile(r"\.(cpp|hpp|h|tcc):\d+")


@dataclass(frozen=True)
class Ready:
    seconds: float
    is_lower_bound: bool = False


def record(tool: Sampler, program: Sequence[str], file: Path, folder: Path) -> float:
    """Returns the time at which the program ended. Both tools pass on that it was killed."""
    tells_pid = ["sh", "-c", 'echo "pid $$"; exec "$@" >/dev/null', "-"]
    ends_well = ["sh", "-c", '"$@"; [ $? = 137 ]', "-"]
    with Process([*ends_well, *tool.record(file), *tells_pid, *program], folder) as process:
        pid = int(process.expect("pid"))
        time.sleep(RUN_S)
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            raise Failure(f"the program ended within {RUN_S} s") from None
        ended = time.monotonic()
        process.finish()
    return ended


def await_report(command: Sequence[str], ended: float, folder: Path) -> Ready:
    with Process(command, folder, deadline_s=PATIENCE_S) as process:
        try:
            report = process.finish()
        except Ended:
            raise
        except Failure:
            return Ready(time.monotonic() - ended, is_lower_bound=True)
    seconds = time.monotonic() - ended
    if "(inlined)" not in report or len(CXX_LINE.findall(report)) < 10:
        raise Failure("its report lacks lines or inlined functions; is openjdk-17-dbg installed?")
    return Ready(seconds)


def size_without_lines(file: Path) -> int:
    profile = json.loads(file.read_text())
    for field in ("lines", "listings"):
        del profile["sampling"][field]
    return len(json.dumps(profile, separators=(",", ":"), ensure_ascii=False).encode())


def compare(harness: Harness, name: str) -> tuple[list[str], list[str]]:
    """Returns a row of times, and one of sizes."""
    ours: list[Ready] = []
    perfs: list[Ready] = []
    sizes = FAILED, FAILED
    try:
        with tempfile.TemporaryDirectory(prefix="pmbpf-bench-") as scratch:
            file, data = Path(scratch) / "samples.json", Path(scratch) / "perf.data"
            report = [str(harness.pmbpf_path), "report", "--by", "line", "--inline", str(file)]
            perf = ["perf", "report", "--stdio", "--inline", "-s", "srcline", "-i", str(data)]
            for _ in range(harness.rounds(ROUNDS)):
                ended = record(PmbpfSample(harness.pmbpf_path), PROGRAMS[name], file, harness.folder)
                ours.append(await_report(report, ended, harness.folder))
                if not any(each.is_lower_bound for each in perfs):
                    ended = record(PerfRecord(), PROGRAMS[name], data, harness.folder)
                    perfs.append(await_report(perf, ended, harness.folder))
            sizes = file.stat().st_size, size_without_lines(file)
    except Failure as failure:
        harness.fail(name, failure)
        ours = perfs = [Ready(FAILED)]
    our_s, perf_s = (statistics.median(each.seconds for each in side) for side in (ours, perfs))
    is_bound = any(each.is_lower_bound for each in perfs)
    share, growth = ratio(our_s, perf_s), ratio(*sizes)
    times = [
        show_s(our_s),
        f"{'> ' * is_bound}{show_s(perf_s)}",
        f"{'< ' * is_bound}{show(share, '×')}",
        "≤ 0.25×",
        harness.judge_span((0, share), (0, 0.25)) if is_bound else harness.judge(share, 0.25),
    ]
    growths = [*map(show_bytes, sizes), show(growth, "×"), "≤ 3×", harness.judge(growth, 3)]
    return [name, *times], [name, *growths]


def lines(harness: Harness) -> None:
    """Lines and inlined functions"""
    times, sizes = zip(*(compare(harness, name) for name in PROGRAMS))
    harness.report(
        f"From the end of a {RUN_S} s run of a C++ program until a report by line, with inlined "
        f"functions, has been printed from the saved file; medians of {harness.rounds(ROUNDS)} "
        f"rounds. perf's report is given up after {PATIENCE_S} s.",
        ["Program", "pmbpf", "perf", "Ratio", "Target", "Result"],
        times,
    )
    harness.report(
        "The last of those profiles, and the same without its lines and listings.",
        ["Program", "With lines", "Without", "Ratio", "Target", "Result"],
        sizes,
    )


SECTIONS = {"lines": lines}
