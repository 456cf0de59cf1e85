"""What libpmbpf costs the program that links it."""

from __future__ import annotations

import os
import re
import statistics
import subprocess

from harness import FAILED, Harness, ratio, show, show_ns

# The program's batches, times the regions in each.
REGIONS = 801 * 5000
MASKS = {"page faults": 0x80, "cycles, page faults and switches": 0x281, "all events": 0x7FF}


def run_once(command: list[str], is_on: bool) -> tuple[float, float]:
    environment = {k: v for k, v in os.environ.items() if k != "CYCLE_COUNTERS_"}
    if is_on:
        environment["CYCLE_COUNTERS_"] = "y"
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True, timeout=120
    )
    if bool(re.search(rf" {REGIONS} .* :empty ", done.stderr)) != is_on:
        raise subprocess.SubprocessError("the table does not show the calls that were made")
    figures = dict(line.split() for line in done.stdout.splitlines())
    return float(figures["library"]), float(figures["bare"])


def race(harness: Harness, program: str, *arguments: str, is_on: bool = False) -> list[float]:
    """The medians of the library's time and of the bare reads'."""
    command = [str(harness.folder / program), *arguments]
    try:
        rounds = [run_once(command, is_on) for _ in range(harness.rounds(5))]
    except subprocess.SubprocessError as failure:
        harness.fail(" ".join([program, *arguments]), failure)
        return [FAILED, FAILED]
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


def ratio_row(harness: Harness, name: str, times_ns: list[float], most: float) -> list[str]:
    times = ratio(*times_ns)
    verdict = harness.judge(times, most)
    return [name, *map(show_ns, times_ns), show(times, "×"), f"≤ {most}×", verdict]


def library(harness: Harness) -> None:
    """The library"""
    rows = []
    for kind in ("static", "shared"):
        off_ns, _ = race(harness, f"library-{kind}")
        verdict = harness.judge(off_ns, 2)
        rows.append([f"A region, off, {kind}", show_ns(off_ns), "", "", "≤ 2 ns", verdict])
        times_ns = race(harness, f"library-{kind}", is_on=True)
        rows.append(ratio_row(harness, f"A region, on, {kind}", times_ns, 1.5))
    for name, mask in MASKS.items():
        times_ns = race(harness, "library-shared", hex(mask))
        rows.append(ratio_row(harness, f"Start and stop: {name}", times_ns, 1.2))
    harness.report(
        "A region is a TIC and a TOC with nothing between them, and the loop around them. The bare "
        "reads are of its clock, or of one perf group with the events that can be counted here.",
        ["What", "Time", "Two bare reads", "Ratio", "Target", "Result"],
        rows,
    )


SECTIONS = {"library": library}
