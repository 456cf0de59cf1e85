"""The page of `pmbpf diff`: its differential flame graph, and its table."""

from __future__ import annotations

import json
import re
import subprocess

from browser import DOWN, ENTER, ESCAPE, HOME
from page import FRAMES, Page, holds, same
from profiles import EVENTS, Json, function, profile, sampling, tree

HOSTILE = "</script><img src=//example.invalid/x>\u202e"


def sampled(**samples: int) -> Json:
    stacks = [(["main", name], 0, [count]) for name, count in samples.items()]
    return profile(events={}, sampling=sampling([*stacks, (["main", HOSTILE], 0, [1000])]))


def show_diff(page: Page, old: list[Json], new: list[Json], *options: str) -> None:
    files = [page.file.with_suffix(suffix) for suffix in (".old", ".new")]
    for file, runs in zip(files, (old, new), strict=True):
        file.write_text("".join(json.dumps(run) + "\n" for run in runs))
    command = [page.pmbpf, "diff", "-o", page.file, *options, *files]
    subprocess.run(command, check=True, capture_output=True)
    page.browser.open(page.file)


def colours(page: Page) -> dict[str, str]:
    """What each frame is painted in; a hatched one has a slash before its colour."""

    def name(fill: str) -> str:
        red, _, blue = map(int, re.findall(r"rgb\((\d+), (\d+), (\d+)\)", fill)[0])
        hue = "red" if red > blue + 40 else "blue" if blue > red + 40 else "grey"
        return "/" * ("gradient" in fill) + hue

    fill = "(({backgroundImage: a, backgroundColor: b}) => a + b)(getComputedStyle(it))"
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
    holds(page.browser.each(f"{FRAMES}[title^=goes]", "it.title")[0], "10.0% → 0.0%, gone")
    same(page.widths()["goes"], 5)
    page.choose("widths", "1")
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
