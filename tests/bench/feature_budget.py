"""What --max-overhead holds and estimates, and how true the estimated slowdown is."""

from __future__ import annotations

import json
import math
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import FAILED, Harness, Series, show, show_ns
from process import Failure
from tools import UNTRACED, Job, Tool, Trial, launch

HOT_CALL_NS = 100
HOT_CALLS = 100_000_000
TRIAL_STEPS = 1000
WARM_RUN_NS = 1e9


@dataclass
class Estimate(Trial):
    slowdown: float = FAILED
    observed: float = 1
    share_of_truth: float = FAILED  # the estimated calls, over those that were made
    is_within_bounds: bool = False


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
        (function,), truth = profile["functions"], job.calls["work"]
        if function["observed"] == 1 and function["calls"] != truth:
            raise Failure(f"counted {function['calls']} of {truth} calls")
        estimate = function.get("estimate") or {}
        slowdown = profile["overhead"]["slowdown"]
        return Estimate(
            result_ns=trial.result_ns,
            slowdown=FAILED if slowdown is None else slowdown,
            observed=function["observed"],
            share_of_truth=(estimate.get("calls") or FAILED) / truth,
            is_within_bounds=estimate.get("calls_low", 0)
            <= truth
            <= (estimate.get("calls_high") or math.inf),
        )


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


def percent(share: float) -> str:
    return show(100 * share, "%")


def hot_loops(harness: Harness) -> None:
    rows = []
    for shape, label in (("chained", "each needs the last"), ("apart", "the CPU overlaps them")):
        steps = steps_for(harness, shape, HOT_CALL_NS)
        plain = Series(UNTRACED, steady(harness, shape, steps, HOT_CALLS // 4))
        tool = Estimating(harness.pmbpf_path, "--max-overhead", "5%")
        held = Series(tool, steady(harness, shape, steps, HOT_CALLS))
        harness.run([plain, held], harness.rounds(3))
        lost = 1 - plain.result_ns / held.result_ns
        error = held.median(lambda trial: trial.share_of_truth) - 1
        rows.append(
            [
                label,
                show(1000 / plain.result_ns, " M/s"),
                percent(held.median(lambda trial: trial.observed)),
                f"{percent(lost)}, {harness.judge(lost, 0.1)}",
                f"{percent(error)}, {harness.judge(abs(error), 0.1)}",
                ", ".join(percent(trial.share_of_truth - 1) for trial in held.trials),
                f"{sum(trial.is_within_bounds for trial in held.trials)} of {len(held.trials)}",
            ]
        )
    harness.report(
        "A loop of about 10 million calls a second, under `--max-overhead 5%`. Targets: it loses "
        "at most 10% of its throughput, and its estimated calls are within 10%.",
        ["Calls", "Untraced", "Observed", "Lost", "Estimate's error", "Each run", "In bounds"],
        rows,
    )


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
                percent(probed.result_ns / plain.result_ns - 1),
                percent(probed.median(lambda trial: trial.slowdown)),
            ]
        )
    harness.report(
        "Without a budget: the slowdown by the program's own clock, and the one in the report.",
        ["A call takes", "Threads", "Slowdown", "Estimated"],
        rows,
    )


def budget(harness: Harness) -> None:
    """A limit on the slowdown"""
    hot_loops(harness)
    slowdowns(harness)


SECTIONS = {"budget": budget}
