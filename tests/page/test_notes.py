"""The page says what the terminal's report says, what it lacks, and when a call was made."""

from __future__ import annotations

import json
import subprocess

from page import Page, holds, same
from profiles import EVENTS, FIXTURES, Json, function, profile, report, sampled, sampling, tangled

NAMES = ["main", "parse", "walk", "emit"]


def test_the_notes_are_those_of_the_terminal(page: Page) -> None:
    def saved(name: str) -> Json:
        return json.loads((FIXTURES / f"profile-v1-{name}.json").read_text().splitlines()[-1])

    doubtful = [function("get", [9], calls=8, lost=7, missing_probes=2), function("idle", [])]
    filters = ["--hide=emit", "--charge=walk", "--focus=nowhere", "--focus=main"]
    cases: list[tuple[Json, list[str], list[str]]] = [
        (profile(functions=doubtful, warnings=["no room"]), [], ["no room", "idle", "7 calls"]),
        (tangled(NAMES, seed=6), filters, ["'nowhere' matches no", "left out", "Charging"]),
        (saved("hot"), [], ["tally", "2 calls open", "96 samples", "slowdown"]),
        (saved("values"), [], ["80 calls", "2 runs"]),
    ]
    for content, options, facts in cases:
        page.show(content, *options)
        notes = " ".join(it for it in page.browser.each("#notes li") if "Measured on" not in it)
        holds(notes, *facts)
        command = [page.pmbpf, "report", page.file.with_suffix(".json"), *options]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        report, warnings = (" ".join(text.split()) for text in (done.stdout, done.stderr))
        same(report[-len(notes) :], notes)
        holds(notes, *map(str.strip, warnings.split("pmbpf: ")))


def test_a_page_says_that_its_file_was_cut_off(page: Page) -> None:
    saved = page.file.with_suffix(".json")
    saved.write_text(json.dumps(sampled([["main"]])) + '\n{"format":"pmbpf","ver')
    report(page.pmbpf, saved, "-o", str(page.file))
    page.browser.open(page.file)
    holds(page.text("#notes li"), "cut off in its last line")


def test_a_page_that_was_written_with_a_filter_says_what_it_lacks(page: Page) -> None:
    stacks = [(["parse"], 0, [20]), (["parse"], 1, [5]), (["main", "emit"], 0, [75])]
    page.show(profile(sampling=sampling(stacks)), "--hide=emit")
    holds(page.text("#notes"), "--hide emit, 75.0% of the 100 samples is left out")
    holds(page.text("#facts"), "samples kept\n25")
    same([*page.widths()][0], "all that was kept")
    page.choose("thread", "1")
    holds(page.text("#kept"), "20.0% of the samples that the page was written with")
    holds(page.text("#figures"), "of all that --hide emit left")
    assert "whole run" not in page.text("body")


def test_where_there_is_no_graph_the_page_says_why(page: Page) -> None:
    cases: list[tuple[Json, list[str], str]] = [
        (profile(functions=[function("idle", [])]), [], "idle was not called"),
        (profile(sampling=sampling([])), [], "No sample was taken"),
        (sampled([["main"]]), ["--hide=main"], "Nothing is left after --hide main"),
        (tangled(["main"], seed=7), ["--hide=main"], "Nothing is left after --hide main"),
    ]
    for content, options, reason in cases:
        page.show(content, *options)
        holds(page.text("#no-graph"), reason)
    page.show(sampled([["main"]]))
    same(page.text("#no-graph"), "")
    page.browser.press("h")
    holds(page.text("#no-graph"), "Undo")


def test_a_slow_call_has_its_date_and_its_time_zone(page: Page) -> None:
    call = {"tid": 7, "started_unix_us": 1_741_994_813_000_793} | dict.fromkeys(EVENTS, 9)
    for zone, expected in (
        ("Asia/Kolkata", "2025-03-15 04:56:53.000793 UTC+05:30"),
        ("America/St_Johns", "2025-03-14 20:56:53.000793 UTC-02:30"),
        ("UTC", "2025-03-14 23:26:53.000793 UTC"),
    ):
        page.browser.emulate(zone=zone)
        page.show(profile(functions=[function("get", [9], slowest=[call])]))
        same(page.text(".slowest time"), expected)
