"""What a tool adds to each call."""

from __future__ import annotations

import os
from collections.abc import Iterable

from harness import FAILED, Harness, Series, least, ratio, show, show_ns
from tools import BPFTRACE, FUNCLATENCY, PEERS, UNTRACED, Job, Tool

CALLS = 25_000
TOOL_NAMES = ["pmbpf", *(peer.name for peer in PEERS)]


def shape_job(harness: Harness, function: str, threads: int = 1) -> Job:
    command = ["./calls", function, str(CALLS), str(threads)]
    return Job(harness.folder, command, {function: CALLS * threads})


class Comparison:
    """One job, untraced and under each tool."""

    def __init__(self, job: Job, tools: Iterable[Tool]) -> None:
        self.series = {tool.name: Series(tool, job) for tool in (UNTRACED, *tools)}

    def added_ns(self, tool_name: str) -> float:
        return self.series[tool_name].result_ns - self.series[UNTRACED.name].result_ns

    def cells(self) -> list[str]:
        return [show_ns(self.added_ns(name)) for name in TOOL_NAMES]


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
        faster_ns = least(each.added_ns(FUNCLATENCY.name), each.added_ns(BPFTRACE.name))
        share = ratio(each.added_ns("pmbpf"), faster_ns)
        verdict = [f"≤ {most}×", harness.judge(share, most)] if most else ["", ""]
        rows.append([label, *each.cells(), show(share, "×"), *verdict])
    harness.report(
        f"A loop of {CALLS:,} calls to an empty function; medians of {rounds} rounds. The ratio is "
        "to the faster of funclatency and bpftrace, which read only a clock. uftrace uses no "
        "uprobes: it patches the function from inside the process.",
        ["Function starts with", *TOOL_NAMES, "Ratio", "Target", "Result"],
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
    rows = []
    for name in TOOL_NAMES:
        alone_ns, together_ns = one.added_ns(name), two.added_ns(name)
        share = ratio(together_ns, alone_ns)
        verdict = ["≤ 1.2×", harness.judge(share, 1.2)] if name == "pmbpf" else ["", ""]
        rows.append([name, show_ns(alone_ns), show_ns(together_ns), show(share, "×"), *verdict])
    harness.report(
        f"Added time per call, with each thread on a CPU of its own; medians of {rounds} rounds.",
        ["Tool", "1 thread", "2 threads", "Ratio", "Target", "Result"],
        rows,
    )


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
    mov = Comparison(shape_job(harness, "starts_mov"), [BPFTRACE])
    rounds = harness.rounds(3)
    run(harness, (*comparisons, push, mov), rounds)
    fast_ns, stepped_ns = push.added_ns("pmbpf"), mov.added_ns(BPFTRACE.name)
    rows = []
    for (label, _, function, must_be_fast), each in zip(cases, comparisons):
        trials = each.series["pmbpf"].trials
        exit_kind = trials[0].exits[function] if trials else ""
        share = ratio(each.added_ns("pmbpf"), fast_ns if must_be_fast else stepped_ns)
        target = "uretprobe, ≤ 1.2× A" if must_be_fast else "≤ 1.2× B"
        verdict = harness.judge(share, 1.2, also=not must_be_fast or exit_kind == "uretprobe")
        rows.append([label, *each.cells(), exit_kind, show(share, "×"), target, verdict])
    harness.report(
        f"Medians of {rounds} rounds. A is the fast path: what pmbpf adds to a C function that "
        f"starts with `push` ({show_ns(fast_ns)}). B is what bpftrace adds to one that starts with "
        f"`mov` ({show_ns(stepped_ns)}). Nothing throws, panics or grows its stack in these "
        "loops, so the peers' uretprobes do no harm.",
        ["Function", *TOOL_NAMES, "pmbpf's exit", "Ratio", "Target", "Result"],
        rows,
    )
