"""How close each tool's median wall time comes to the truth."""

from __future__ import annotations

import statistics

from harness import FAILED, Harness, Series, against_best, ratio, show, show_ns
from tools import FUNCLATENCY, PEERS, UNTRACED, Job

EMPTY_CALLS = 10_000
CALLEE_CALLS = 100
PEER_NAMES = [peer.name for peer in PEERS]


def median_ns(series: Series) -> float:
    return series.median(lambda trial: trial.median_ns[0])


def show_median(series: Series) -> str:
    if series.failed:
        return show(FAILED)
    low, high = statistics.median_low(trial.median_ns for trial in series.trials)
    return show_ns(low) if low == high else f"{show_ns(low)} to {show_ns(high)}"


def empty_functions(harness: Harness, rounds: int) -> None:
    entries = [("emulated", "starts_push"), ("slid", "starts_endbr"), ("stepped", "starts_mov")]
    cases = []
    for entry, function in entries:
        command = ["./calls", function, str(EMPTY_CALLS), "1"]
        job = Job(harness.folder, command, {function: EMPTY_CALLS}, wants_median=True)
        peers = [Series(peer, job) for peer in PEERS]
        for exit_kind in ("uretprobe", "ret"):
            option = ("--exit", exit_kind)
            tools = (harness.pmbpf(*option), harness.pmbpf(*option, "--raw"))
            cases.append((f"{entry}, {exit_kind}", [Series(tool, job) for tool in tools], peers))
    everything = {id(each): each for _, ours, peers in cases for each in ours + peers}
    harness.run(everything.values(), rounds)
    rows = []
    for label, (net, raw), peers in cases:
        percent = 100 * ratio(median_ns(net), median_ns(raw))
        best = against_best(median_ns(net), {each.tool.name: median_ns(each) for each in peers})
        cells = [*map(show_median, (net, raw, *peers)), best.peer, show(percent, "%")]
        rows.append([label, *cells, "≤ 15%", harness.judge(percent, 15)])
    harness.report(
        f"The median wall time that each tool reports for an empty function; medians of {rounds} "
        "rounds. funclatency knows only the power of two. The peers have one kind of exit.",
        ["Entry, exit", "pmbpf", "`--raw`", *PEER_NAMES, "Best peer"]
        + ["Share of raw", "Target", "Result"],
        rows,
    )


def work_job(harness: Harness, calls: int, steps: float, callee_calls: int | None = None) -> Job:
    """With `callee_calls`, even if it is 0, the callee is probed too."""
    counts = {"work": calls}
    if callee_calls is not None:
        counts["starts_push"] = calls * callee_calls
    command = ["./work", str(calls), str(round(steps)), str(callee_calls or 0)]
    return Job(harness.folder, command, counts, wants_median=True)


def share_of_twin(series: Series) -> float:
    """The tool's answer over the time of the unprobed twin in the same run."""
    return series.median(lambda trial: trial.median_ns[0] / trial.result_ns)


def working_functions(harness: Harness, rounds: int) -> None:
    trial_steps = 100_000
    trial_ns = UNTRACED.measure(work_job(harness, 200, trial_steps)).result_ns
    steps_per_us = trial_steps * 1e3 / trial_ns
    jobs = (
        work_job(harness, 5000, 20 * steps_per_us),
        work_job(harness, 200, 1000 * steps_per_us),
        work_job(harness, 500, 200 * steps_per_us, 0),
        work_job(harness, 500, 200 * steps_per_us, CALLEE_CALLS),
    )
    tools = (harness.pmbpf(), *PEERS)
    brief, long, alone, nesting = cases = [[Series(tool, job) for tool in tools] for job in jobs]
    harness.run((series for case in cases for series in case), rounds)

    def cell(series: Series) -> str:
        if series.failed or series.tool is FUNCLATENCY:
            return show_median(series)
        return f"{show_median(series)} ({share_of_twin(series) - 1:+.1%})"

    def cells(label: str, case: list[Series]) -> list[str]:
        exact = [each for each in case[1:] if each.tool is not FUNCLATENCY and not each.failed]
        closest = min(exact, key=lambda each: abs(share_of_twin(each) - 1), default=None)
        best = closest.tool.name if closest else show(FAILED)
        return [label, show_ns(case[0].result_ns), *map(cell, case), best]

    def verdict(share: float, most_percent: int, of_what: str) -> list[str]:
        target = f"within {most_percent}% of {of_what}"
        return [show(share, "×"), target, harness.judge(100 * abs(share - 1), most_percent)]

    nesting_share = ratio(share_of_twin(nesting[0]), share_of_twin(alone[0]))
    harness.report(
        "The same for a function that does a fixed amount of arithmetic. Its untraced time is that "
        "of an unprobed twin, which the program calls in turn with it and times itself. In "
        "brackets is each tool's error against the twin in its own run.",
        ["Function", "untraced", "pmbpf", *PEER_NAMES, "Best peer", "Ratio", "Target", "Result"],
        [
            cells("20 µs", brief) + verdict(share_of_twin(brief[0]), 10, "untraced"),
            cells("1 ms", long) + verdict(share_of_twin(long[0]), 2, "untraced"),
            cells("200 µs", alone) + ["", "", ""],
            cells(f"200 µs, {CALLEE_CALLS} measured calls inside", nesting)
            + verdict(nesting_share, 15, "the row above"),
        ],
    )


def accuracy(harness: Harness) -> None:
    """Accuracy"""
    rounds = harness.rounds(3)
    empty_functions(harness, rounds)
    working_functions(harness, rounds)
