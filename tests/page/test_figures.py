"""The page's figures are the command's, and say how far they can be trusted."""

from __future__ import annotations

import json
import os
import subprocess
from collections import Counter
from pathlib import Path
from unittest import SkipTest

from browser import DOWN, HOME, RIGHT
from page import Page, Row, holds, same, value_of
from profiles import EVENTS, NO_PMU, function, profile, report, sampling, tally, tangled, tree

Stacks = dict[tuple[str, ...], int]
NAMES = ["main", "parse", "walk", "emit", "pack_open", "pack_read", "pack_grow"]
FIXTURE = Path(__file__).parents[1] / "fixtures/profile-v1.json"


def column(rows: list[Row], title: str) -> dict[str, float]:
    return {row["name"]: value_of(row, title) for row in rows if value_of(row, title)}


def check_table(page: Page, stacks: Stacks) -> list[Row]:
    own: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for stack, value in stacks.items():
        own[stack[-1]] += value
        total.update(dict.fromkeys(stack, value))
    rows = page.rows()
    is_exact = "Calls" in rows[0]
    same(column(rows, "Excl" if is_exact else "Self"), dict(own))
    same(column(rows, "Total"), dict(total))
    return rows


def check_outline(page: Page, title: str, stacks: Stacks) -> None:
    """Each row holds the stacks that start with its path."""
    path: list[str] = []
    for row in page.rows():
        path[row["level"] - 1 :] = [row["name"]]
        expected = sum(value for stack, value in stacks.items() if [*stack[: len(path)]] == path)
        same((path, value_of(row, title)), (path, expected))
    assert max(row["level"] for row in page.rows()) >= 3


def test_charge_hide_and_focus_give_the_figures_of_the_command(page: Page) -> None:
    steps = [
        ("walk", "charge", "--charge=walk"),
        ("pack_read", "charge-library", "--charge=libpack.so:*"),
        ("emit", "hide", "--hide=emit"),
        ("parse", "focus", "--focus=parse"),
        ("main", "focus", "--focus=main"),
        ("main", "charge", "--charge=main"),
    ]
    page.show(tangled(NAMES, seed=1))
    options = []
    for name, button, option in steps:
        page.select(name)
        page.browser.click(f"#{button}")
        options.append(option)
        rows = check_table(page, page.folded(*options))
        calls: Counter[str] = Counter()
        for stack, value in page.folded("--event=calls", *options).items():
            calls[stack[-1]] += value
        same(column(rows, "Calls"), dict(calls))
    page.choose("counter", "context-switches")
    check_table(page, page.folded("--event=context-switches", *options))
    page.choose("data", "sampled")
    check_table(page, page.folded("--data=sampled", *options))

    same(page.browser.each("#filters .name"), ["walk", "libpack.so", "emit", "parse", "main", "main"])
    page.browser.click("#filters li:nth-child(2) button")
    check_table(page, page.folded("--data=sampled", options[0], *options[2:]))
    page.browser.click("#clear")
    check_table(page, page.folded("--data=sampled"))
    same(page.browser.each("#filters .name"), [])


def test_both_trees_add_up_the_stacks_of_the_command(page: Page) -> None:
    page.show(tangled(NAMES, seed=2), "--data=sampled", "--view=top-down")
    stacks = page.folded("--data=sampled")
    for view, title in ("top-down", "Total"), ("bottom-up", "Self"):
        page.browser.click(f"#{view}")
        page.browser.click("#row-0 .name")
        page.browser.press(HOME, RIGHT * 5, DOWN, RIGHT)
        check_outline(page, title, stacks)
        stacks = {stack[::-1]: value for stack, value in stacks.items()}


def test_the_page_opens_on_what_the_command_line_asks_for(page: Page) -> None:
    options = ["--hide=emit", "--event=cpu-ns", "--by=thread"]
    page.show(tangled(NAMES, seed=3), *options)
    check_table(page, page.folded(*options))
    holds(page.text("#filters"), "--hide emit", "--by thread")
    page.select("parse")
    holds(page.text("#figures"), "of all its calls, regardless of --hide emit")


def test_a_thread_can_be_shown_alone(page: Page) -> None:
    page.show(profile(sampling=sampling([(["a", "b"], 0, [5]), (["a"], 1, [3])])))
    page.select("a")
    holds(page.text("#figures"), "app 7\t5", "worker 8\t3")
    page.choose("thread", "1")
    check_table(page, {("a",): 3})


def test_callers_and_callees_add_up_to_the_selected_function(page: Page) -> None:
    def rows() -> list[list[str]]:
        cells = "[...it.children].map((cell) => cell.textContent)"
        return [row for row in page.browser.each("#figures section tr", cells) if len(row) == 3]

    stacks = [(["get"], 100), (["get", "hash"], 200), (["main", "get"], 100), (["main"], 600)]
    stacks.append((["walk", "walk"], 50))
    calls = tree(["calls", "wall-ns"], [(names, 0, [1, ns]) for names, ns in stacks])
    functions = [function(name, [9]) for name in ("get", "hash", "main", "walk")]
    page.show(profile(functions=functions, call_tree=calls))
    page.select("get")
    titles = ["Function", "Total", "% of get"]
    callers = [["main", "100 ns", "25.0%"], ["no measured caller", "300 ns", "75.0%"]]
    callees = [["hash", "200 ns", "50.0%"], ["itself (excl)", "200 ns", "50.0%"]]
    same(rows(), [titles, *callers, titles, *callees])
    assert "recursive" not in page.text("#figures")
    page.select("walk")
    holds(page.text("#figures"), "It is recursive, so these rows overlap")


def test_totals_that_miss_a_long_call_are_marked_and_lead_to_the_samples(page: Page) -> None:
    loop = function("loop", [900], missed_long_call=True)
    samples = sampling([(["main", "loop"], 0, [800])])
    overhead = {"slowdown": 0.0001, "probes_ns": 1000}
    page.show(profile(functions=[loop], sampling=samples, overhead=overhead))
    same(page.browser.each("#data", "it.value"), ["sampled"])
    holds(page.text("#facts"), "slowdown\n<0.1%")
    page.show(profile(functions=[loop, function("step", [5])], sampling=samples))
    holds(page.row("loop")["Function"], "misses a call")
    holds(page.row("loop")["Total"], "≥900 ns")
    same(page.row("step")["Excl"], "5 ns")
    holds(report(page.pmbpf, page.file.with_suffix(".json")), "≥900ns")
    page.browser.click("#show-samples")
    holds(page.row("loop")["Total"], "800")


def test_other_data_keeps_the_selection_only_if_it_has_that_function(page: Page) -> None:
    functions = [function("slow", [900]), function("quick", [5])]
    calls = tree(["calls", "wall-ns"], [(["slow"], 0, [1, 900]), (["quick"], 0, [1, 5])])
    samples = sampling([(["main", "slow"], 0, [9]), (["main", "quick"], 0, [1])])
    page.show(profile(functions=functions, call_tree=calls, sampling=samples))
    page.select("quick")
    page.choose("data", "sampled")
    same(page.text("#name"), "quick")
    page.select("main")
    page.choose("data", "exact")
    same(page.text("#name"), "slow")


def test_doubtful_figures_are_marked_and_missing_ones_are_no_zero(page: Page) -> None:
    estimate = {"calls": 4000, "calls_low": 3000, "calls_high": 5000}
    page.show(
        profile(
            functions=[
                function("tiny", [4, 6], noise=12),
                function("hot", [900] * 40, observed=0.01, estimate=estimate),
                function("main", [], calls=1, open=1),
                function("idle", []),
            ],
            call_tree=tree(
                ["calls", *EVENTS],
                [(["main"], 0, [1, 0, 0, 0, 0]), (["main", "tiny"], 0, [2, 10, 10, 0, 1])],
            ),
            sampling=sampling([(["main", "hot"], 0, [30]), (["main"], 0, [10])], lost=3, cut=2),
            overhead={"slowdown": 0.042, "probes_ns": 1000, "budget": 0.05},
            skipped=[{"name": "memcpy", "module": "libc.so.6", "reason": "called too often"}],
            warnings=["the table of threads is full"],
        )
    )
    rows = {row["name"]: row for row in page.rows()}
    same([*rows], ["hot", "tiny", "main"])
    same([row["Per call"] for row in rows.values()], ["900 ns", "~5 ns", "–"])
    same([row["All calls"] for row in rows.values()], ["≈4,000", "2", "1"])
    holds(rows["hot"]["Samples"], "75.0%")
    holds(rows["main"]["Function"], "1 open")
    holds(page.text("#figures"), "1.0% of the time", "≈4.00k (3.00k to 5.00k)", NO_PMU)
    holds(page.text("#facts"), "≈4.2% (budget 5.0%)")
    holds(page.text("#notes"), "threads is full", f"No cycles: {NO_PMU}", "3 lost samples")
    holds(page.text("#notes"), "2 with a truncated stack", "1 not called")
    holds(page.text("#notes"), "memcpy in libc.so.6: called too often")
    same(page.browser.each("#counter :disabled"), ["cycles (not measured)"])
    page.browser.click("#top-down")
    holds(page.row("main")["Total"], "≥10 ns")
    same(page.row("main")["Excl"], "–")
    holds(page.text("#table-legend"), "Excl (exclusive)")


def test_an_unknown_estimate_is_no_zero(page: Page) -> None:
    unknown = {"calls": None, "calls_low": 0, "calls_high": None}
    bounded = unknown | {"calls_low": 25}
    functions = [
        function("bounded", [900] * 20, observed=0.5, estimate=bounded),
        function("unseen", [], observed=0.25, estimate=unknown),
    ]
    page.show(profile(functions=functions))
    same([row["All calls"] for row in page.rows()], ["–", "–"])
    holds(page.text("#figures"), "in the whole time: unknown (at least 25).")
    page.browser.click("#grid [title=unseen]")
    holds(page.text("#figures"), "25.0% of the time", "in the whole time: unknown.")


def test_the_page_and_the_table_give_a_caveat_in_the_same_words(page: Page) -> None:
    functions = [function("tiny", [4, 6], noise=12, calls=1202, lost=1200), function("idle", [])]
    functions.append(function("late", [5], counted_from_ns=3 * 10**8))
    span = {"resets": 2, "counted_from_ns": 10**8, "stopped_ns": 5000}
    page.show(profile(functions=functions, raw=True, **span))
    table = report(page.pmbpf, page.file.with_suffix(".json"))
    page.browser.press("?")
    for text in table, page.text("#notes, #help"):
        holds(text, "Counted from 100ms on, after 2 resets.", "Counting was stopped for 5.00µs")
        holds(text, "calls lost (end not seen)", "The figures are raw", "the noise of the probes'")
        holds(text, "idle was not called.", "and counted from 300ms on.")
    same(
        page.browser.each("#notes summary span"),
        ["1 not called", "1200 calls lost", "raw", "counted from 100ms"]
        + ["functions added later", "stopped for 5.00µs", "no cycles"],
    )


def test_a_function_shows_its_histograms_threads_and_slowest_calls(page: Page) -> None:
    times = [1000] * 6 + [50_000] * 3 + [8_000_000]
    slow = {"tid": 8, "thread": "worker", "caller": "serve", "started_unix_us": 10**15}
    slow |= {"wall-ns": 8_000_000, "cpu-ns": 1_000_000, "off-cpu-ns": 7_000_000}
    slow |= {"queued-ns": 2_000_000, "blocked-ns": 5_000_000, "context-switches": 4}
    threads = [{"tid": 8, "name": "worker"} | tally(times[6:]), {"tid": 7} | tally(times[:6])]
    page.show(profile(functions=[function("get", times, slowest=[slow], threads=threads)]))

    def bars() -> list[list[object]]:
        height = "parseFloat(getComputedStyle(it, '::after').height)"
        drawn = page.browser.each(".histogram .filled", f"[it.title.split(': ')[1], {height}]")
        return [[title, round(pixels / drawn[0][1], 1)] for title, pixels in drawn]

    same(bars(), [["6 calls", 1], ["3 calls", 0.5], ["1 call", 0.2]])
    holds(page.text(".slowest"), "1.00 ms on a CPU, 2.00 ms in the run queue, 5.00 ms blocked")
    holds(page.text(".slowest"), "from serve")
    holds(page.text("#figures"), "worker 8\t4\t8.15 ms")
    page.choose("histogram-counter", "context-switches")
    same(bars(), [["5 calls", 1], ["5 calls", 1]])
    holds(page.text(".slowest"), "4 context-switches")


def test_a_profile_without_call_paths_or_functions_says_so(page: Page) -> None:
    page.show(json.loads(FIXTURE.read_text()))
    same(page.row("foo")["Per call"], "6.00 µs")
    page.browser.click("#bottom-up")
    holds(page.text("#view"), "needs call paths")
    holds(page.text("#no-graph"), "no call paths")
    same(page.text("#actions"), "")
    for empty in profile(), profile(sampling=sampling([])):
        page.show(empty)
        holds(page.text("#view"), "nothing to show")


def test_a_run_with_intervals_leaves_one_page_with_the_calls_made(page: Page) -> None:
    if os.geteuid() != 0:
        raise SkipTest("loading BPF programs needs root")
    subprocess.run(
        [page.pmbpf, "-i", "20ms", "-o", page.file, "-f", "tick", page.build / "targets/obey"],
        input=b"call 4000\nnap 100\ncall 321\n",
        capture_output=True,
        check=True,
    )
    same(page.file.read_text().count("<!DOCTYPE"), 1)
    page.browser.open(page.file)
    same(page.row("tick")["Calls"], "4,321")
    page.choose("counter", "calls")
    same(page.widths(), {"all": 100, "tick": 100})
