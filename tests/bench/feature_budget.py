"""What --max-overhead holds and estimates, and how true the estimated slowdown is."""

from __future__ import annotations

import json
import math
import os
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness import FAILED, Harness, Series, show, show_ns
from process import Failure
from tools import UNTRACED, Job, Tool, Trial, launch

HOT_CALL_NS = 100
HOT_CALLS = 100_000_000
TRIAL_STEPS = 1000
WARM_RUN_NS = 1e9


@dataclass(frozen=True, order=True)
class Slowdown:
    share: float
    is_lower_bound: bool

    def __str__(self) -> str:
        return f"{'at least ' if self.is_lower_bound else ''}{percent(self.share)}"


def read_slowdown(profile: dict[str, Any]) -> Slowdown | None:
    for key in ("slowdown", "slowdown_at_least"):
        if profile["overhead"].get(key) is not None:
            return Slowdown(profile["overhead"][key], key == "slowdown_at_least")
    return None


@dataclass
class Estimate(Trial):
    """None is what the profile leaves null."""

    slowdown: Slowdown | None = None
    observed: float = 1
    error: float | None = None  # of the estimated calls, as a share of those that were made
    is_within_bounds: bool | None = None


def read_estimate(profile: dict[str, Any], truth: int) -> Estimate:
    (function,) = profile["functions"]
    if function["observed"] == 1 and function["calls"] != truth:
        raise Failure(f"counted {function['calls']} of {truth} calls")
    estimate = function.get("estimate") or {}
    calls, low, high = (estimate.get(key) for key in ("calls", "calls_low", "calls_high"))
    has_bounds = low is not None or high is not None
    return Estimate(
        slowdown=read_slowdown(profile),
        observed=function["observed"],
        error=None if calls is None else calls / truth - 1,
        is_within_bounds=(low or 0) <= truth <= (high or math.inf) if has_bounds else None,
    )


class Estimating(Tool):
    """pmbpf, judged by its estimates: with a budget it does not count every call."""

    def __init__(self, path: Path, *options: str) -> None:
        self.command = [str(path), *options]
        self.name = " ".join(["pmbpf", *options])

    def measure(self, job: Job) -> Estimate:
        with tempfile.TemporaryDirectory(prefix="pmbpf-bench-") as scratch:
            output = Path(scratch) / "profile.json"
            trial = launch([*self.command, "-f", "work", "-o", str(output), *job.command], job)
            profile = json.loads(output.read_text().splitlines()[-1])
        return replace(read_estimate(profile, job.calls["work"]), result_ns=trial.result_ns)


def steady(harness: Harness, shape: str, steps: int, calls: int, threads: int = 1) -> Job:
    command = ["./steady", shape, str(steps), str(calls), str(threads)]
    return Job(harness.folder, command, {"work": calls * threads})


def steps_for(harness: Harness, shape: str, call_ns: float) -> int:
    """Twice, because a short chain takes less for each step than a long one."""
    steps = TRIAL_STEPS
    for _ in range(2):
        job = steady(harness, shape, steps, 100_000_000 // steps)
        fastest_ns = min(UNTRACED.measure(job).result_ns for _ in range(3))
        steps = max(round(steps * call_ns / fastest_ns), 1)
    return steps


def percent(share: float | None) -> str:
    return "none" if share is None else show(100 * share, "%")


def median_if_all(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if len(known) == len(values) else None


def estimate_cells(harness: Harness, held: Series) -> list[str]:
    """A run that gives no estimate misses the target."""
    errors = held.values(lambda trial: trial.error)
    error = median_if_all(errors)
    bounded = [trial for trial in held.trials if trial.is_within_bounds is not None]
    inside = sum(trial.is_within_bounds for trial in bounded)
    return [
        f"{percent(error)}, {harness.judge(math.inf if error is None else abs(error), 0.1)}",
        ", ".join(map(percent, errors)),
        f"{inside} of {len(bounded)}" if bounded else "no bounds",
    ]


def hot_loops(harness: Harness) -> None:
    rows = []
    for shape, label in (("chained", "each needs the last"), ("apart", "the CPU overlaps them")):
        steps = steps_for(harness, shape, HOT_CALL_NS)
        plain = Series(UNTRACED, steady(harness, shape, steps, HOT_CALLS // 4))
        tool = Estimating(harness.pmbpf_path, "--max-overhead", "5%")
        held = Series(tool, steady(harness, shape, steps, HOT_CALLS))
        harness.run([plain, held], harness.rounds(3))
        lost = 1 - plain.result_ns / held.result_ns
        rows.append(
            [
                label,
                show(1000 / plain.result_ns, " M/s"),
                show(1000 / held.result_ns, " M/s"),
                f"{percent(lost)}, {harness.judge(lost, 0.1)}",
                percent(held.median(lambda trial: trial.observed)),
                *estimate_cells(harness, held),
            ]
        )
    harness.report(
        "A loop of about 10 million calls a second, under `--max-overhead 5%`. Targets: it loses "
        "at most 10% of its throughput, and its estimated calls are within 10%.",
        ["Calls", "Untraced", "Throttled", "Lost", "Observed"]
        + ["Estimate's error", "Each run", "In bounds"],
        rows,
    )


def reported_cell(probed: Series) -> str:
    """The middle run's own figure, as an estimate and a lower bound have no mean."""
    if probed.failed:
        return show(FAILED)
    reported = [trial.slowdown for trial in probed.trials]
    return "none" if None in reported else str(statistics.median_low(reported))


def slowdowns(harness: Harness) -> None:
    cpus, rows = len(os.sched_getaffinity(0)), []
    steps_per_ns = steps_for(harness, "chained", 10_000) / 10_000
    for call_ns, threads in ((5_000, 1), (30_000, 1), (10_000, min(4 * cpus, 64))):
        calls = round(WARM_RUN_NS / call_ns * min(cpus / threads, 1))
        job = steady(harness, "chained", round(steps_per_ns * call_ns), calls, threads)
        plain, probed = Series(UNTRACED, job), Series(Estimating(harness.pmbpf_path), job)
        harness.run([plain, probed], harness.rounds(3))
        rows.append(
            [
                show_ns(call_ns),
                str(threads),
                show_ns(plain.result_ns),
                show_ns(probed.result_ns),
                percent(probed.result_ns / plain.result_ns - 1),
                reported_cell(probed),
            ]
        )
    harness.report(
        "Without a budget: the slowdown by the program's own clock, and the one in the report.",
        ["A call takes", "Threads", "Untraced", "Probed", "Slowdown", "Estimated"],
        rows,
    )


def budget(harness: Harness) -> None:
    """A limit on the slowdown"""
    hot_loops(harness)
    slowdowns(harness)


SECTIONS = {"budget": budget}
