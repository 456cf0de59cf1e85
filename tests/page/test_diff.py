"""The page of `pmbpf diff`: its differential flame graph, and its table."""

from __future__ import annotations

import json
import re
import subprocess

from browser import DOWN, ENTER, ESCAPE, HOME
from page import FRAMES, Page, holds, same
from profiles import EVENTS, Json, counter, function, profile, sampling, tally, tree

HOSTILE = "</script><img src=//example.invalid/x>\u202e"
ARGUMENTS = ", ".join(["std::basic_string<char, std::char_traits<char> >"] * 100)
LONG = f"store::detail::Table<{ARGUMENTS}>::rehash({ARGUMENTS})"


def sampled(**samples: int) -> Json:
    stacks = [(["main", name], 0, [count]) for name, count in samples.items()]
    return profile(events={}, sampling=sampling([*stacks, (["main", HOSTILE], 0, [1000])]))


def show_diff(page: Page, old: list[Json], new: list[Json], *options: str, status: int = 0) -> str:
    """Returns what the command said on standard error."""
    files = [page.file.with_suffix(suffix) for suffix in (".old", ".new")]
    for file, runs in zip(files, (old, new), strict=True):
        file.write_text("".join(json.dumps(run) + "\n" for run in runs))
    command = [page.pmbpf, "diff", "-o", page.file, *options, *files]
    done = subprocess.run(command, capture_output=True, text=True)
    same((done.returncode, done.stderr), (status, done.stderr))
    page.browser.open(page.file)
    return done.stderr


def colours(page: Page) -> dict[str, str]:
    """What each frame is painted in; a hatched one has a slash before its colour."""

    def name(fill: str) -> str:
        red, _, blue = map(int, re.findall(r"rgb\((\d+), (\d+), (\d+)\)", fill)[0])
        if fill.startswith("dashed"):
            return "dashed"
        hue = "red" if red > blue + 40 else "blue" if blue > red + 40 else "grey"
        return "/" * ("gradient" in fill) + hue

    fill = "(it = getComputedStyle(it), it.outlineStyle + it.backgroundImage + it.backgroundColor)"
    frames = page.browser.each(FRAMES, f"[it.title.split(/ in |: /)[0], {fill}]")
    return {text: name(css) for text, css in frames}


def test_a_diff_colours_real_changes_and_shows_what_is_gone(page: Page) -> None:
    old = sampled(grows=1000, shrinks=2000, wobbles=2000, steady=3000, goes=1000)
    new = sampled(grows=2100, shrinks=800, wobbles=2100, steady=3000, comes=1000)
    shown = HOSTILE.replace("\u202e", "\\u202e")
    expected = dict.fromkeys(["all", "main", "wobbles", "steady", shown], "grey")
    expected |= {"grows": "red", "shrinks": "blue", "comes": "/red", "goes": "/blue"}
    show_diff(page, [old], [new])
    same(colours(page), expected)
    holds(page.text("#flame-status"), "shrinks in app: 20.0% → 8.0%, better")
    page.browser.click("#theme")
    same(colours(page), expected)
    same(page.browser.each("html", "it.style.colorScheme"), ["dark"])
    same(page.names()[:4], ["grows", "shrinks", "comes", "goes"])
    same([page.row("grows")[title] for title in ("Verdict", "Old", "New")], ["worse", "10.0%", "21.0%"])
    holds(page.browser.each(f"{FRAMES}[title^=goes]", "it.title")[0], "10.0% → 0.0%, removed")
    same(page.widths()["goes"], 5)
    page.choose("widths", "new")
    same((page.widths()["grows"], "goes" in page.widths()), (21, False))

    page.browser.press("/grow")
    same((page.names(), page.browser.each("#flame .match")), (["grows"], ["grows"]))
    same(colours(page)["grows"], "red")
    holds(page.text("#matches"), "10.0% → 21.0%")
    page.browser.press(ESCAPE)
    page.browser.run("document.getElementById('flame').focus()")
    page.browser.press(HOME, DOWN, DOWN, ENTER)
    same(page.widths(), {"all": 100, "main": 100, "steady": 100})
    same(page.active("#grid"), "steady")


def test_a_diff_draws_exact_calls_by_their_verdicts(page: Page) -> None:
    def run(parse_ns: int, emits: int) -> Json:
        calls = {"parse": [parse_ns] * 10, "emit": [1000] * emits}
        stacks = [([name], 0, [len(ns), sum(ns), sum(ns), 0, 0]) for name, ns in calls.items()]
        functions = [function(name, times) for name, times in calls.items()]
        return profile(functions=functions, call_tree=tree(["calls", *EVENTS], stacks))

    old, new = [run(1000, 10)] * 2, [run(2000, 30)] * 3
    show_diff(page, old, new)
    same(colours(page), {"all": "grey", "parse": "red", "emit": "grey"})
    holds(page.browser.each(f"{FRAMES}[title^=emit]", "it.title")[0], "10.0 µs → 30.0 µs per run")
    show_diff(page, old, new, "--total")
    same(colours(page), {"all": "grey", "parse": "red", "emit": "red"})
    show_diff(page, old[:1], new[:1])
    same(set(colours(page).values()), {"dashed"})
    same({row["Verdict"].split(":")[0] for row in page.rows()}, {"not judged"})
    page.select("parse")
    holds(page.text("#flame-status"), "not judged")
    holds(page.text("#obstacle"), "measure both builds with --repeat 5")
    holds(page.text("#summary"), "2 could not be judged")
    holds(page.text("#legend"), "added", "removed", "not judged")


def show_changes(page: Page) -> None:
    old = {"grows": 1000, "pack_read": 2000, "geo::area(int, int)": 2000, LONG: 4000}
    new = {"grows": 2000, "pack_read": 1000, "geo::area(int, int)": 2000, LONG: 4000}
    show_diff(page, [sampled(**old)], [sampled(**new)])


def test_a_diff_keeps_each_step_in_its_address_and_in_the_history(page: Page) -> None:
    def view() -> list[object]:
        each = page.browser.each
        controls = each("#widths, #search", "it.value") + each("#enlarge", "it.ariaPressed")
        marks = each("[aria-sort]", "it.textContent + it.ariaSort") + each("#flame .chosen")
        return [controls, marks, page.widths(), page.names(), page.text("#selected")]

    browser = page.browser
    show_changes(page)
    views = [view()]
    for step in (
        lambda: browser.press("/r", "e"),
        lambda: page.choose("widths", "old"),
        lambda: page.sort("Function"),
        lambda: page.select("geo::area(int, int)"),
        lambda: browser.click(f"{FRAMES}[title^=grows]"),
        lambda: browser.click("#enlarge"),
    ):
        step()
        assert view() not in views
        views.append(view())
    address = browser.address()
    browser.reload()
    same(view(), views[-1])
    for earlier in reversed(views[:-1]):
        browser.back()
        same(view(), earlier)
    browser.forward()
    browser.forward()
    browser.leave()
    browser.back()
    same(view(), views[2])
    browser.leave()
    browser.visit(address)
    same(view(), views[-1])


def test_a_diff_says_what_it_ignored_of_a_stale_address(page: Page) -> None:
    show_changes(page)
    page.browser.visit(page.file.as_uri() + "#widths=constructor&select=grown&search=grow")
    holds(page.text("#ignored"), "widths=constructor", "select=grown")
    same(page.browser.each("#widths", "it.value"), ["mean"])
    same((page.names(), page.text("#selected")), (["grows"], ""))


def test_a_diff_in_a_narrow_window_has_every_column_beside_the_method(page: Page) -> None:
    def span(selector: str) -> list[float]:
        edges = "(({left, right}) => [left, right])(it.getBoundingClientRect())"
        return page.browser.each(selector, edges)[0]

    page.browser.emulate(width=320, height=700)
    show_changes(page)
    row = f"#row-{['rehash' in name for name in page.names()].index(True)}"
    page.browser.click(f"{row} .name")
    same(page.text("#whole-name"), LONG)
    assert "rehash" in page.text("#flame .chosen")
    for column in range(2, len(page.browser.each("[role=columnheader]")) + 1):
        cell = f"{row} > :nth-child({column})"
        page.browser.each(cell, "it.scrollIntoView({block: 'nearest', inline: 'end'})")
        page.browser.settle()
        (left, right), (start, end) = span(f"{row} > :first-child"), span(cell)
        assert 0 <= left < right <= start + 1 < end <= 320, (column, left, right, start, end)
    assert not any(page.browser.each("html, h1, #grid .name", "it.scrollWidth > it.clientWidth"))


def test_a_diff_is_searched_by_what_func_takes(page: Page) -> None:
    show_changes(page)
    page.browser.press("/")
    for spec, found in [
        ("g*s", "grows"),
        ("libpack:*", "pack_read"),
        ("geo::area(int,int)", "geo::area(int, int)"),
        ("*Table::rehash", LONG),
        ("..rehash(..)", LONG),
    ]:
        page.browser.press(spec)
        same(page.browser.each("#grid .name", "it.title"), [found])
        same(len(page.browser.each("#flame .match")), 1)
        page.browser.press(ESCAPE)
    page.browser.press("nowhere")
    same(page.text("#empty"), "No function matches.")


def test_a_diff_tells_namesakes_and_keys_apart_and_sorts_by_calls(page: Page) -> None:
    keys = [{"key": "GET"} | tally([50] * 4)]
    many = {"calls": 2_000_000, "open": 2_000_000 - 2}
    functions = [
        function("init", [900] * 30, file="src/disk.c"),
        function("init", [70] * 2, file="src/net.c", **many),
        function("serve", [50] * 4, keyed_by="arg0", keys=keys),
    ]
    runs = [profile(functions=functions)] * 2
    show_diff(page, runs, runs)
    page.sort("Calls")
    labels = [row["Function"].split() for row in page.rows()]
    same(labels, [["init", "net.c"], ["init", "disk.c"], ["serve"], ["serve", "key", "GET"]])
    for row, place in (1, "/opt/app · src/disk.c"), (3, "a key of serve · /opt/app"):
        page.browser.click(f"#row-{row} .name")
        page.browser.reload()
        same(page.text("#place"), place)
    holds(page.text("#no-paths"), "no flame graph")


def test_a_diff_has_the_warnings_of_the_terminal_and_why_its_gate_is_undecided(page: Page) -> None:
    old = profile(functions=[function("parse", [5])], machine={"kernel": "6.1"})
    new = profile(functions=[function("emit", [5])], machine={"kernel": "6.12"}, raw=True)
    said = show_diff(page, [old, old | {"final": False}], [new], "--fail-above=5%", status=125)
    messages = re.split(r"pmbpf: (?:warning: |error: )?", " ".join(said.split()))[1:]
    same(sorted(page.browser.each("#notes li")), sorted(map(str.strip, messages)))
    holds(page.text("#notes"), "6.1 before, 6.12 now", "the gate has nothing to compare")
    holds(page.text("#notes"), ".old is cut off in its last run")

    saved = function("parse", [5, 6], counters={"tsc": counter([5, 6])})
    librarys = profile(events={"tsc": {"measured": True}}, functions=[saved], raw=True)
    said = " ".join(show_diff(page, [librarys], [librarys]).split())
    holds(said, "join the profiles that the library saves")
    assert "--repeat" not in said
