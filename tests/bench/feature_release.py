"""What a call and a start cost, in time and memory, against an earlier build."""

from __future__ import annotations

import os
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from cost import CALLS, shape_job
from feature_sampling import PmbpfSample
from harness import Harness, Series, Show, ratio, show, show_bytes, show_ns, show_s, spread
from scale import SQLITE_ROWS, counted_calls, llvm_job, sqlite_job, thousand_job, trivial_job
from tools import UNTRACED, Job, Pmbpf, PmbpfAttached, Tool

SAMPLED_ROWS = 100_000


class BriefSample(PmbpfSample):
    # In so short a run, one stall of the machine takes a good part of the samples.
    least_share_sampled = 0.5


@dataclass
class Pair:
    """One job under both builds, which run one right after the other."""

    label: str
    now: Series
    before: Series


def release(harness: Harness) -> None:
    """Against an earlier build"""
    # mk/release.mk sets both.
    commit, most = os.environ["RELEASE"], float(os.environ["RELEASE_MOST"])
    folder = harness.folder
    builds = (harness.pmbpf_path, folder / "release" / "build" / "pmbpf")

    def pair(label: str, job: Job, tool: Callable[[Path], Tool] = Pmbpf) -> Pair:
        return Pair(label, *(Series(tool(build), job) for build in builds))

    cxx = Job(folder, ["./cxx", "caller", str(CALLS)], {"caller": CALLS})
    forks = Job(folder, ["./calls-forks", "starts_push", str(CALLS), "1"], {"starts_push": CALLS})
    sqlite = pair("SQLite, all `sqlite3_*`", sqlite_job(harness, SQLITE_ROWS))
    per_call = [
        pair("`push`", shape_job(harness, "starts_push")),
        pair("`endbr64; push`", shape_job(harness, "starts_endbr")),
        pair("`mov`, with nothing emulated", shape_job(harness, "starts_mov")),
        pair("C++, calls code that can throw", cxx),
        pair("`push`, in a program that can fork and load code", forks),
        sqlite,
    ]
    sampled = Job(folder, ["./sqlite", str(SAMPLED_ROWS)], {})
    sample = pair("`pmbpf sample` on SQLite", sampled, BriefSample)
    starts = [
        pair("One function of a trivial program", trivial_job(harness)),
        pair("The same, attached with `-p`", trivial_job(harness), PmbpfAttached),
        pair("1,000 functions", thousand_job(harness, 1)),
        pair("One function of libLLVM", llvm_job(harness)),
        sample,
    ]
    untraced = {each.label: Series(UNTRACED, each.now.job) for each in per_call}
    rounds = harness.rounds(14)
    pairs = [series for each in per_call + starts for series in (each.now, each.before)]
    harness.run([*untraced.values(), *pairs], rounds)

    def row(label: str, now: Sequence[float], before: Sequence[float], shows: Show) -> list[str]:
        medians = statistics.median(now), statistics.median(before)
        share = 1 if medians == (0, 0) else ratio(*medians)
        verdict = [f"≤ {most}×", harness.judge(share, most)]
        return [label, *map(shows, medians), show(share, "×"), spread(now, before), *verdict]

    def added_row(each: Pair) -> list[str]:
        def added_ns(series: Series) -> list[float]:
            # SQLite's result is the time of the whole run, and the others' that of one call.
            calls = counted_calls(series) if series.job.glob else 1
            alone_ns = untraced[each.label].result_ns
            return series.values(lambda trial: (trial.result_ns - alone_ns) / calls)

        return row(each.label, added_ns(each.now), added_ns(each.before), show_ns)

    def field_row(each: Pair, field: str, shows: Show, end: str = "") -> list[str]:
        now, before = (series.values(attrgetter(field)) for series in (each.now, each.before))
        return row(each.label + end, now, before, shows)

    columns = ["pmbpf", commit, "Ratio", "Middle half", "Target", "Result"]
    harness.report(
        f"Medians of {rounds} rounds, in which the two builds take turns to go first. Half of the "
        "rounds' own ratios lie in the range after each ratio.",
        ["Added time per call", *columns],
        [*map(added_row, per_call), field_row(sample, "result_ns", show_ns, ", the whole run")],
    )
    harness.report(
        "The time to start, attach, detach and report: all but the program's own work.",
        ["Start to report", *columns],
        [field_row(each, "outside_s", show_s) for each in (sqlite, *starts)],
    )
    harness.report(
        "pmbpf's peak resident size, and its BPF maps and programs when the work ends.",
        ["Memory", *columns],
        [
            field_row(each, field, show_bytes, end)
            for each in (sqlite, *starts)
            for field, end in (("peak_bytes", ": process"), ("kernel.total_bytes", ": kernel"))
        ],
    )


SECTIONS = {"release": release}
