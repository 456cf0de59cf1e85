"""What a tool adds to each call."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from dataclasses import replace

from harness import BEST_COLUMNS, FAILED, Harness, Series, against_peers, ratio, show, show_ns
from process import Failure
from tools import PEERS, UNTRACED, Job, Tool

CALLS = 25_000
TOOL_NAMES = ["pmbpf", *(peer.name for peer in PEERS)]
COLUMNS = [*TOOL_NAMES, *BEST_COLUMNS]
# The collector has to stop a goroutine inside the function, which it may miss in one run.
HAZARD_TRIES = 3


def shape_job(harness: Harness, function: str, threads: int = 1) -> Job:
    command = ["./calls", function, str(CALLS), str(threads)]
    return Job(harness.folder, command, {function: CALLS * threads})


class Comparison:
    """One job, untraced and under each tool."""

    def __init__(self, job: Job, tools: Iterable[Tool]) -> None:
        self.series = {tool.name: Series(tool, job) for tool in (UNTRACED, *tools)}

    def added_ns(self, tool_name: str) -> float:
        return self.series[tool_name].result_ns - self.series[UNTRACED.name].result_ns

    def versus_peers(self, unable: Collection[str] = ()) -> tuple[list[str], float]:
        """The cells for COLUMNS, and the last one's ratio, which the targets are for."""
        figures = {name: self.added_ns(name) for name in TOOL_NAMES}
        best, with_uprobes = against_peers(figures, unable)
        return [*map(show_ns, figures.values()), str(best), str(with_uprobes)], with_uprobes.share


def run(harness: Harness, comparisons: Iterable[Comparison], rounds: int) -> None:
    harness.run((series for each in comparisons for series in each.series.values()), rounds)


def calls(harness: Harness) -> None:
    """Added time per call"""
    shapes = [
        ("`push`", "starts_push", 1.15),
        ("`endbr64; push`", "starts_endbr", 0.2),
        ("`mov; test; jcc`", "starts_branch", 0.2),
        ("`mov`, with nothing emulated", "starts_mov", None),
    ]
    tools = (harness.pmbpf(), *PEERS)
    comparisons = [Comparison(shape_job(harness, function), tools) for _, function, _ in shapes]
    rounds = harness.rounds(5)
    run(harness, comparisons, rounds)
    rows = []
    for (label, _, most), each in zip(shapes, comparisons):
        cells, share = each.versus_peers()
        verdict = [f"≤ {most}×", harness.judge(share, most)] if most else ["", ""]
        rows.append([label, *cells, *verdict])
    harness.report(
        f"A loop of {CALLS:,} calls to an empty function; medians of {rounds} rounds. The targets "
        "are for the ratio to the best peer with uprobes. uftrace uses none: it patches the "
        "function from inside a process that it starts. No peer is unsafe for these functions.",
        ["Function starts with", *COLUMNS, "Target", "Result"],
        rows,
    )


def threads(harness: Harness) -> None:
    """Two threads in one function"""
    if len(os.sched_getaffinity(0)) < 2:
        print(f"This needs two CPUs: {harness.judge(FAILED, 0)}.\n")
        return
    tools = (harness.pmbpf(), *PEERS)
    one, two = (Comparison(shape_job(harness, "starts_push", count), tools) for count in (1, 2))
    rounds = harness.rounds(5)
    run(harness, (one, two), rounds)
    growth = {name: ratio(two.added_ns(name), one.added_ns(name)) for name in TOOL_NAMES}
    harness.report(
        f"Added time per call, with each thread on a CPU of its own; medians of {rounds} rounds.",
        ["Threads", *COLUMNS, "Target", "Result"],
        [
            ["1", *one.versus_peers()[0], "", ""],
            ["2", *two.versus_peers()[0], "", ""],
            [
                "2, to 1",
                *(show(share, "×") for share in growth.values()),
                *[""] * len(BEST_COLUMNS),
                "≤ 1.2×",
                harness.judge(growth["pmbpf"], 1.2),
            ],
        ],
    )


def unsafe_tools(harness: Harness, job: Job, tools: Iterable[Tool]) -> str:
    """Those that kill the program once it throws, panics or moves its stack."""
    hazardous, names = replace(job, command=[*job.command, "hazard"]), []
    for tool in (UNTRACED, *tools):
        try:
            if any(tool.kills(hazardous) for _ in range(HAZARD_TRIES)):
                names.append(tool.name)
        except Failure as failure:
            harness.fail(f"{tool.name} on `{' '.join(hazardous.command)}`", failure)
    return ", ".join(names) or "none"


def languages(harness: Harness) -> None:
    """Added time per call in C++, Rust and Go"""
    cases = [  # the last: whether it must stay on the fast path
        ("C++, calls nothing", "./cxx", "leaf", True),
        ("C++, calls code that can throw", "./cxx", "caller", False),
        ("C++, the same with nothing emulated", "./cxx", "dispatcher", False),
        ("Rust, calls nothing", "./rust", "leaf", True),
        ("Rust, calls code that can panic", "./rust", "caller", False),
        ("Go, calls nothing", "./go", "main.leaf", False),
        ("Go, calls a function", "./go", "main.caller", False),
    ]
    tools = (harness.pmbpf(), *PEERS)
    comparisons = [
        Comparison(Job(harness.folder, [program, function, str(CALLS)], {function: CALLS}), tools)
        for _, program, function, _ in cases
    ]
    push = Comparison(shape_job(harness, "starts_push"), [harness.pmbpf()])
    rounds = harness.rounds(3)
    run(harness, (*comparisons, push), rounds)
    fast_ns = push.added_ns("pmbpf")
    rows = []
    for (label, program, function, must_be_fast), each in zip(cases, comparisons):
        ours = each.series["pmbpf"]
        exit_kind = ours.trials[0].exits[function] if ours.trials else ""
        # Any peer may refuse a Go program, kill it, or count a call twice when it is preempted.
        cells, share = each.versus_peers(unable=TOOL_NAMES if program == "./go" else ())
        is_fast = exit_kind == "uretprobe" and each.added_ns("pmbpf") <= 1.2 * fast_ns
        target = "≤ 1.2×" + (f", uretprobe, ≤ {show_ns(1.2 * fast_ns)}" if must_be_fast else "")
        verdict = harness.judge(share, 1.2, also=is_fast or not must_be_fast)
        unsafe = unsafe_tools(harness, ours.job, tools)
        rows.append([label, exit_kind, *cells, target, verdict, unsafe])
    harness.report(
        f"Medians of {rounds} rounds. The targets are for the ratio to the best peer with uprobes. "
        "A C++ or Rust function that calls nothing must also stay within 1.2× of what pmbpf adds "
        f"to a C function that starts with `push` ({show_ns(fast_ns)}). Nothing throws in the "
        "timed loops. The unsafe tools are those under which the same program dies when it does "
        "throw, panic, or grow its stack and collect garbage.",
        ["Function", "pmbpf's exit", *COLUMNS, "Target", "Result", "Unsafe"],
        rows,
    )
