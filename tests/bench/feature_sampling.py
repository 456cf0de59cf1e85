"""What sampling costs, beside `perf record --call-graph dwarf` at the same rate."""

from __future__ import annotations

import json
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from harness import FAILED, Harness, Series, ratio, show, show_bytes, show_ns, show_s
from process import Failure, Process
from tools import UNTRACED, Job, Tool, Trial, run_work

HZ = 997
SQLITE_ROWS = 600_000
# Long enough to go round the rings, whose pages some kernels count once they have been read.
SHORT_CALLS, LONGER = 2_000_000_000, 5
# A run with fewer of the samples that were due would look cheaper than it is.
LEAST_SHARE_SAMPLED = 0.8


@dataclass
class SampledTrial(Trial):
    ready_s: float = 0  # from the end of the work until a report has been printed
    file_bytes: int = 0


class Sampler(Tool):
    """Saves a file, and then prints a report of it."""

    def record(self, file: Path) -> list[str]:
        raise NotImplementedError

    def report(self, file: Path) -> list[str]:
        raise NotImplementedError

    def samples(self, file: Path, report: str) -> int:
        raise NotImplementedError

    def run(self, job: Job, scratch: Path) -> Trial:
        trial, file = SampledTrial(), scratch / "samples.json"
        with Process([*self.record(file), *job.command], job.folder) as process:
            process.expect("ready")
            released = run_work(process, process, trial, time.monotonic())
            process.finish()
            trial.peak_bytes = process.peak_bytes()
        with Process(self.report(file), job.folder) as process:
            report = process.finish()
        trial.ready_s = time.monotonic() - released
        trial.file_bytes = file.stat().st_size
        if self.samples(file, report) < LEAST_SHARE_SAMPLED * trial.result_ns * HZ / 1e9:
            raise Failure("it took too few samples; is the machine idle?")
        return trial


class PmbpfSample(Sampler):
    name = "pmbpf sample"

    def __init__(self, path: Path) -> None:
        self._path = str(path)

    def record(self, file: Path) -> list[str]:
        return [self._path, "sample", "-F", str(HZ), "-o", str(file)]

    def report(self, file: Path) -> list[str]:
        return [self._path, "report", "--view", "top-down", str(file)]

    def samples(self, file: Path, report: str) -> int:
        sampling = json.loads(file.read_text())["sampling"]
        return int(sum(path[3] for path in sampling["tree"]["paths"]) - sampling["cut"])


class PerfRecord(Sampler):
    name = "perf record"

    def record(self, file: Path) -> list[str]:
        # Without its cache of files, and without watching BPF, which can delay its end by a second.
        quick = ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
        return ["perf", "record", "-F", str(HZ), "--call-graph", "dwarf", *quick, "-o", str(file)]

    def report(self, file: Path) -> list[str]:
        # pmbpf does not look for inlined functions either, and that is most of perf's time.
        return ["perf", "report", "--stdio", "--no-inline", "-n", "-s", "comm", "-i", str(file)]

    def samples(self, file: Path, report: str) -> int:
        rows = (line.split() for line in report.splitlines())
        return sum(int(row[2]) for row in rows if len(row) == 4 and row[1].endswith("%"))


def sampled_median(series: Series, figure: str) -> float:
    return series.median(lambda trial: float(getattr(trial, figure)))


def slowdown(series: Series, base: Series) -> float:
    """The median over the rounds, each of which is compared with its own run of the base."""
    if series.failed or base.failed:
        return FAILED
    pairs = zip(series.trials, base.trials, strict=True)
    return statistics.median(trial.result_ns / other.result_ns for trial, other in pairs)


def compare_with_perf(harness: Harness) -> None:
    job = Job(harness.folder, ["./sqlite", str(SQLITE_ROWS)], {})
    tools = (UNTRACED, PmbpfSample(harness.pmbpf_path), PerfRecord())
    untraced, ours, perf = (Series(tool, job) for tool in tools)
    rounds = harness.rounds(21)
    harness.run((untraced, ours, perf), rounds)

    def row(label: str, cells: list[str], value: float, most: float) -> list[str]:
        return [label, *cells, show(value, "×"), f"≤ {most}×", harness.judge(value, most)]

    times = [show_ns(series.result_ns) for series in (ours, perf)]
    ready = [sampled_median(series, "ready_s") for series in (ours, perf)]
    sizes = [sampled_median(series, "file_bytes") for series in (ours, perf)]
    harness.report(
        f"SQLite without frame pointers, which takes {show_ns(untraced.result_ns)} alone, sampled at "
        f"{HZ} Hz; medians of {rounds} rounds. A result is ready once the tool has ended and a call "
        "tree has been printed from its file.",
        ["Figure", ours.tool.name, perf.tool.name, "Ratio", "Target", "Result"],
        [
            row("Run time, to that alone", times, slowdown(ours, untraced), 1.03),
            row("Run time, to that under perf", times, slowdown(ours, perf), 1),
            row("Ready to read after", [*map(show_s, ready)], ratio(*ready), 1),
            row("Saved file", [*map(show_bytes, sizes)], ratio(*sizes), 0.02),
        ],
    )


def compare_lengths(harness: Harness) -> None:
    tool = PmbpfSample(harness.pmbpf_path)
    short, long = (
        Series(tool, Job(harness.folder, ["./calls", "starts_push", str(calls), "1"], {}))
        for calls in (SHORT_CALLS, LONGER * SHORT_CALLS)
    )
    harness.run((short, long), 1)
    growth = ratio(long.memory_bytes, short.memory_bytes)
    harness.report(
        "The peak resident memory of pmbpf while it samples the same few stacks.",
        ["Short run", f"{LONGER} times as long", "Ratio", "Target", "Result"],
        [
            [
                *(show_bytes(series.memory_bytes) for series in (short, long)),
                show(growth, "×"),
                "≤ 1.05×",
                harness.judge(growth, 1.05),
            ]
        ],
    )


def sampling(harness: Harness) -> None:
    """Sampling"""
    compare_with_perf(harness)
    compare_lengths(harness)


SECTIONS = {"sampling": sampling}
