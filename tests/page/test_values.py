"""Keys, conditions and the inside of slow calls, on the page."""

from __future__ import annotations

from page import Page, holds, same, value_of
from profiles import EVENTS, function, profile, tally

MARKUP = "</script><h6>"


def test_keys_are_rows_under_their_function_and_stay_text(page: Page) -> None:
    times = {"16": [10] * 3, "128": [900], MARKUP: [40, 60]}
    keys = [{"key": key} | tally(each) for key, each in times.items()]
    fields = {"keyed_by": "arg0", "keys": keys, "where": ["arg1 > 2"], "filtered": 5}
    keyed = function("get", [*times["16"], *times["128"], *times[MARKUP]], 0, **fields)
    page.show(profile(functions=[function("a,b", [500], span=True), keyed]))
    same(page.names(), ["get", "128", MARKUP, "16", "a,b"])
    same([value_of(row, "Total") for row in page.rows()], [1030, 900, 100, 30, 500])
    same(page.browser.each("#grid .tag"), ["where arg1 > 2", "span"])
    holds(page.text("#notes"), "5 calls were filtered out")
    page.sort("Function")
    same(page.names(), ["a,b", "get", "16", "128", MARKUP])
    page.select(MARKUP)
    same((page.text("#name"), page.text("#place")), (MARKUP, "arg0 of get"))
    holds(page.text("#figures"), "2 calls")
    page.browser.press("/12")
    same(page.names(), ["get", "128"])


def test_a_slow_call_shows_its_cause_its_values_and_its_stacks(page: Page) -> None:
    call = {"tid": 7} | dict.fromkeys(EVENTS, 1000) | {"stack": ["get", "main"]}
    call |= {"values": {"str(arg0)": MARKUP, "arg1": 2**64 - 1}}
    call |= {"waits": [{"ns": 900, "reason": "lock", "stack": [MARKUP, "get", "main"]}]}
    call |= {"running": [{"samples": 1, "ns": 100, "stack": ["parse", "get", "main"]}]}
    call |= {"callees": [{"name": f"step{i}", "calls": 2, "wall-ns": 5} for i in range(20)]}
    calls = [call | {"key": key} for key in "a" * 11 + "b"]
    keys = [{"key": "a"} | tally([1000] * 11), {"key": "b"} | tally([1000])]
    slow = function("get", [1000] * 12, keyed_by="kind", keys=keys, slowest=calls)
    page.show(profile(functions=[slow], slower_than_ns=500))
    first = page.text(".slowest li:first-child")
    holds(first, "90.0% lock; 10.0% running", f"lock, 900 ns\n{MARKUP} ← get\n", "get ← main")
    holds(first, f"str(arg0) = {MARKUP}", f"arg1 = {2**64 - 1}", "kind = a")
    same(first.count("in 2 calls"), 5)
    holds(page.text(".slowest li:first-child .split + p"), "on a CPU")
    page.browser.click(".slowest dd .more")
    holds(page.text(".slowest li:first-child"), *(f"step{i} 5 ns in 2 calls" for i in range(20)))
    same(len(page.browser.each(".slowest li")), 10)
    page.browser.click("#all-slowest")
    same(len(page.browser.each(".slowest li")), 12)
    page.select("b")
    same(len(page.browser.each(".slowest li")), 1)
    same(page.browser.each("h6"), [])
