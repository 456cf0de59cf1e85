"""What sampling costs, beside `perf record --call-graph dwarf` at the same rate."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from harness import (
    Harness,
    Series,
    Show,
    against_best,
    ratio,
    show,
    show_bytes,
    show_ns,
    show_s,
    spread,
)
from process import Failure, Process
from tools import UNTRACED, Job, Tool, Trial, run_work

HZ = 997
SQLITE_ROWS = 600_000
# Long enough to go round the rings, whose memory pages some kernels count once they have been read.
SHORT_CALLS, LONGER = 2_000_000_000, 5


@dataclass
class SampledTrial(Trial):
    ready_s: float = 0  # from the end of the work until a report has been printed
    file_bytes: int = 0


class Sampler(Tool):
    """Saves a file, and then prints a report of it."""

    # A run with fewer of the samples that were due would look cheaper than it is.
    least_share_sampled = 0.8

    def record(self, file: Path) -> list[str]:
        raise NotImplementedError

    def report(self, file: Path) -> list[str]:
        raise NotImplementedError

    def samples(self, file: Path, report: str) -> int:
        raise NotImplementedError

    def run(self, job: Job, scratch: Path) -> Trial:
        trial, file, started = SampledTrial(), scratch / "samples.json", time.monotonic()
        with Process([*self.record(file), *job.command], job.folder) as process:
            process.expect("ready")
            released = run_work(process, process, trial, started)
            process.finish()
            trial.outside_s = trial.start_s + time.monotonic() - released
            trial.peak_bytes = process.peak_bytes()
        with Process(self.report(file), job.folder) as process:
            report = process.finish()
        trial.ready_s = time.monotonic() - released
        trial.file_bytes = file.stat().st_size
        if self.samples(file, report) < self.least_share_sampled * trial.result_ns * HZ / 1e9:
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
    def __init__(self, *options: str) -> None:
        self._command = ["perf", "record", *options]
        self.name = " ".join(self._command)

    def record(self, file: Path) -> list[str]:
        # Without its cache of files, and without watching BPF, which can delay its end by a second.
        quick = ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
        return [*self._command, "-F", str(HZ), "--call-graph", "dwarf", *quick, "-o", str(file)]

    def report(self, file: Path) -> list[str]:
        # pmbpf does not look for inlined functions either, and that is most of perf's time.
        return ["perf", "report", "--stdio", "--no-inline", "-n", "-s", "comm", "-i", str(file)]

    def samples(self, file: Path, report: str) -> int:
        rows = (line.split() for line in report.splitlines())
        return sum(int(row[2]) for row in rows if len(row) == 4 and row[1].endswith("%"))


def compare_with_perf(harness: Harness) -> None:
    job = Job(harness.folder, ["./sqlite", str(SQLITE_ROWS)], {})
    tools = (UNTRACED, PmbpfSample(harness.pmbpf_path), PerfRecord(), PerfRecord("-z"))
    untraced, ours, *perfs = all_series = [Series(tool, job) for tool in tools]
    rounds = harness.rounds(21)
    harness.run(all_series, rounds)

    def row(label: str, field: str, shows: Show, bases: list[Series], most: float) -> list[str]:
        figure = attrgetter(field)
        medians = {each.tool.name: each.median(figure) for each in bases}
        best = against_best(ours.median(figure), medians)
        base = next((each for each in bases if each.tool.name == best.peer), bases[0])
        return [
            label,
            *(shows(each.median(figure)) if each in (ours, *bases) else "" for each in all_series),
            str(best),
            spread(ours.values(figure), base.values(figure)),
            f"≤ {most}×",
            harness.judge(best.share, most),
        ]

    harness.report(
        f"SQLite without frame pointers, sampled at {HZ} Hz; medians of {rounds} rounds. The ratio "
        "is to the best other figure in its row, and half of the rounds' own ratios lie in the "
        "range after it. A result is ready once the tool has ended and a call tree has been "
        "printed from its file. `-z` compresses perf's file. Sampling is safe with either tool.",
        ["Figure", *(tool.name for tool in tools), "Ratio", "Middle half", "Target", "Result"],
        [
            row("Run time, to that alone", "result_ns", show_ns, [untraced], 1.03),
            row("Run time, to that under perf", "result_ns", show_ns, perfs, 1),
            row("Ready to read after", "ready_s", show_s, perfs, 1),
            row("Saved file", "file_bytes", show_bytes, perfs, 0.02),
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
