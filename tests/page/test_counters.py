"""The page on a profile with hardware counters, whose counts are known by construction.

tests/fixtures/README.md says how it was made. In that guest an instruction takes two cycles.
"""

from __future__ import annotations

import json
from pathlib import Path

from page import FRAMES, Page, holds, same, value_of
from profiles import Json, counter, function, profile

PROFILE = json.loads((Path(__file__).parents[1] / "fixtures/profile-v1-counters.json").read_text())
ROUNDS = 20
# From tests/targets/loops.S: the instructions of each depth of recursive(5), with its callees.
DEPTHS = [2006 + 2007 * depth for depth in range(5)]
NESTED = 6 + 1 + 2002 + 200_002
# Of each function: its calls, and its instructions with and without its callees, in one round.
ROUND = {
    "loop_1": (1, 1, 1),
    "loop_2002": (1, 2002, 2002),
    "loop_200002": (2, 2 * 200_002, 2 * 200_002),
    "nested": (1, NESTED, 6),
    "recursive": (5, DEPTHS[-1], DEPTHS[-1]),
}


def test_hardware_counters_are_in_the_menu_and_the_table_has_their_counts(page: Page) -> None:
    page.show(PROFILE)
    offered = page.browser.each("#counter option:enabled", "it.value")
    assert {"cycles", "instructions", "context-switches", "wall-ns"} <= set(offered), offered
    same(page.browser.each("#counter :disabled"), [])
    for event, each in ("instructions", 1), ("cycles", 2):
        page.choose("counter", event)
        rows = {row["name"]: row for row in page.rows()}
        for name, (calls, total, exclusive) in ROUND.items():
            figures = [value_of(rows[name], title) / ROUNDS for title in ("Calls", "Total", "Excl")]
            same((name, figures), (name, [calls, each * total, each * exclusive]))
        same(value_of(rows["recursive"], "Per call"), each * sum(DEPTHS) / len(DEPTHS))
        same(value_of(rows["recursive"], "Max"), each * DEPTHS[-1])
        same(rows["nested"]["p99"], f"{each * NESTED:,}")


def test_the_flame_graph_of_one_thread_has_its_instructions(page: Page) -> None:
    page.show(PROFILE)
    page.choose("counter", "instructions")
    page.choose("thread", "1")
    share = round(100 * 200_002 / (200_002 + DEPTHS[-1]))
    same(page.widths()["loop_200002"], share)
    same(page.names(), ["loop_200002", "recursive"])
    holds(page.text("#table-note"), "p99 and Max are left out", "cannot follow a thread")
    titles = page.browser.each(f"{FRAMES}[title^=recursive]", "it.title")
    recursions = [title.split(": ")[1].split()[0] for title in titles]
    same(recursions, [f"{ROUNDS * instructions:,}" for instructions in reversed(DEPTHS)])


def test_a_histogram_of_cycles_has_a_bar_for_each_depth_of_a_recursion(page: Page) -> None:
    page.show(PROFILE)
    page.select("recursive")
    page.choose("histogram-counter", "cycles")
    bars = [title.split(": ") for title in page.browser.each(".histogram .filled", "it.title")]
    for (span, calls), instructions in zip(bars, DEPTHS, strict=True):
        ends = [int(end) for end in span.replace(",", "").split(" – ")]
        low, high = ends[0], ends[-1]
        assert low <= 2 * instructions <= high < 1.1 * low, span
        same(calls, f"{ROUNDS} calls")
    page.select("nested")
    holds(page.text(".slowest"), f"{2 * NESTED:,} cycles")
    page.select("loop_200002")
    same(page.text(".axis"), "400,004")


def test_ipc_is_shown_beside_either_of_its_counters_and_never_made_up(page: Page) -> None:
    page.show(PROFILE)
    assert "IPC" not in page.row("nested")
    same(page.text("#table-note"), "")
    holds(page.text("#figures"), "IPC\t\t\t0.500")
    for event in "cycles", "instructions":
        page.choose("counter", event)
        same({value_of(row, "IPC") for row in page.rows()}, {0.5})
    same(page.out_of_sight("Total", "p99", "Max", "IPC"), [])

    def counted(name: str, cycles: list[int], instructions: list[int]) -> Json:
        made = function(name, [10] * len(cycles))
        made["counters"] |= {"cycles": counter(cycles), "instructions": counter(instructions)}
        return made | {"calls": 2, "open": 2 - len(cycles)}

    functions = [counted("stalls", [800], [200]), counted("runs", [100], [300])]
    functions.append(counted("open", [], []))
    page.show(profile(events=PROFILE["events"], functions=functions), "--event=cycles")
    page.sort("IPC")
    page.browser.reload()
    shown = [(row["name"], row["IPC"]) for row in page.rows()]
    same(shown, [("runs", "3"), ("stalls", "0.250"), ("open", "–")])


def test_the_address_keeps_a_hardware_counter_and_a_thread(page: Page) -> None:
    def view() -> tuple[list[str], float]:
        menus = page.browser.each("#counter, #thread", "it.value")
        return menus, value_of(page.row("loop_200002"), "Total")

    page.show(PROFILE)
    page.choose("counter", "instructions")
    both_threads = view()
    same(both_threads[1], 2 * ROUNDS * 200_002)
    page.choose("thread", "1")
    page.choose("counter", "cycles")
    address = page.browser.address()
    page.browser.back()
    same(view(), (["instructions", "1"], ROUNDS * 200_002))
    page.browser.back()
    same(view(), both_threads)
    page.browser.leave()
    page.browser.visit(address)
    same(view(), (["cycles", "1"], ROUNDS * 2 * 200_002))
