"""The view is in the address: it lasts through a reload, a copy, Back and Forward."""

from __future__ import annotations

import functools
import http.server
import threading
from collections.abc import Callable
from typing import Any

from browser import DOWN, END, ENTER
from page import FRAMES, Page, holds, same
from profiles import EVENTS, function, profile, sampled, sampling, tally, tangled, tree

NAMES = ["main", "parse", "walk", "emit", "pack_open", "pack_read"]
VIEW = """
const each = (selector, get) => [...document.querySelectorAll(selector)].map(get);
return {
    menus: each("select, input", (it) => [it.id, it.type === "checkbox" ? it.checked : it.value]),
    pressed: each("[aria-pressed=true], #tabs [aria-selected=true]", (it) => it.id),
    order: each("[aria-sort]", (it) => it.textContent + it.ariaSort),
    rows: each("#grid .body > div", (it) => [it.textContent, it.ariaSelected, it.ariaExpanded]),
    frames: each("#flame [role=treeitem]", (it) => [it.title, it.style.width, it.className]),
    texts: each("#applied, #matches, #details, #ignored", (it) => it.textContent),
};
"""


def view(page: Page) -> dict[str, Any]:
    return page.browser.run(VIEW)


def take_steps(page: Page) -> list[dict[str, Any]]:
    """Uses every kind of control. Returns the first view, and the one after each step."""
    click, press = page.browser.click, page.browser.press
    steps: list[Callable[[], None]] = [
        lambda: page.choose("counter", "cpu-ns"),
        lambda: page.choose("histogram-counter", "context-switches"),
        lambda: page.choose("data", "sampled"),
        lambda: page.choose("thread", "1"),
        lambda: page.select("walk"),
        lambda: click("#charge"),
        lambda: click(f"{FRAMES}[aria-level='2'][title^=parse]"),
        lambda: click("#bottom-up"),
        lambda: page.sort("Function"),
        lambda: press("/pack*"),
        lambda: click("#row-1 .arrow"),
        lambda: click("#enlarge"),
    ]
    page.show(tangled(NAMES, seed=4))
    views = [view(page)]
    for step in steps:
        step()
        views.append(view(page))
        assert views[-1] != views[-2]
    return views


def test_back_forward_a_reload_and_a_copied_address_give_the_same_views(page: Page) -> None:
    views = take_steps(page)
    address = page.browser.address()
    page.browser.reload()
    same(view(page), views[-1])
    for expected in reversed(views[:-1]):
        page.browser.back()
        same(view(page), expected)
    same(page.browser.address(), page.file.as_uri())
    for expected in views[1:5]:
        page.browser.forward()
        same(view(page), expected)
    page.browser.leave()
    page.browser.back()
    same(view(page), views[4])
    page.browser.leave()
    page.browser.visit(address)
    same(view(page), views[-1])


def test_the_address_works_on_a_web_server_too(page: Page) -> None:
    class Files(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            pass

    page.show(sampled([["main", "parse"], ["main", "emit"]]))
    first = view(page)
    files = functools.partial(Files, directory=str(page.file.parent))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            page.browser.visit(f"http://127.0.0.1:{server.server_port}/{page.file.name}")
            page.browser.press("h")
            page.browser.reload()
            same(page.names(), ["emit", "main"])
            page.browser.back()
            same(view(page), first)
        finally:
            server.shutdown()
    page.browser.take_requests()
    page.browser.open(page.file)


def test_keys_rows_of_a_tree_and_namesakes_each_have_their_own_address(page: Page) -> None:
    keys = [{"key": key} | tally([9]) for key in ("a&b=#%", "init")]
    twins = [function("init", [time], address=hex(time)) for time in (500, 300)]
    calls = tree(["calls", *EVENTS], [([top, "get"], 0, [1, 9, 9, 0, 0]) for top in "ab"])
    keyed = function("get", [9, 9], keyed_by="arg0", keys=keys)
    page.show(profile(functions=[*twins, keyed], call_tree=calls))
    for selector in "#row-1 .name", "#row-4 .name", "#top-down", "#row-3 .name":
        page.browser.click(selector)
        expected = view(page)
        page.browser.reload()
        same(view(page), expected)


def test_an_address_stays_short_for_long_names_and_deep_paths(page: Page) -> None:
    name = f"ns::Table<{'Argument, ' * 10_000}int>::lookup(int)"
    page.show(sampled([["main", *["even", "odd"] * 500, name]]))
    page.browser.click(f"{FRAMES}[title^=ns]")
    page.browser.press("f")
    assert len(page.browser.address().partition("#")[2]) < 100
    expected = view(page)
    page.browser.reload()
    same(view(page), expected)


def test_a_run_of_arrow_keys_is_one_step_however_long(page: Page) -> None:
    page.show(sampled([[f"f{i}"] for i in range(4)] + [["f0"]]))
    page.browser.click("#row-1 .name")
    clicked = view(page)
    # More changes than a browser allows its history in ten seconds.
    page.browser.run(
        "for (let i = 0; i < 300; i++) document.activeElement.dispatchEvent("
        " new KeyboardEvent('keydown', {key: i % 2 ? 'ArrowUp' : 'ArrowDown'}))"
    )
    page.browser.press(DOWN, END)
    page.browser.run(
        "return new Promise((done) => setInterval(() =>"
        " location.hash === '#select=' + arguments[0] && done(), 20))",
        page.names()[-1],
    )
    page.browser.back()
    same(view(page), clicked)


def test_what_an_address_names_in_vain_is_ignored_with_a_word(page: Page) -> None:
    page.show(sampled([["main", "old::parse()"], ["main", "emit"]]))
    page.browser.click(f"{FRAMES}[title^=old]")
    page.browser.press("f", "/a", ENTER)
    stale = page.browser.address()
    page.browser.leave()
    page.show(profile(sampling=sampling([(["main", "new::parse()"], 0, [5]), (["main"], 0, [6])])))
    first = view(page)
    page.browser.visit(stale)
    holds(page.text("#ignored"), "filter=focus.parse-", "zoom=parse-", "ignored")
    same((page.names(), page.text("#name")), (["main", "new::parse()"], "main"))
    same(page.browser.each("#search", "it.value"), ["a"])

    names = "data counter thread inlined filter view histogram all sort select row zoom graph open"
    values = ["", "%", "-1", "__proto__", "constructor.main", "<h6>", "%ED%A0%80", "x" * 9999]
    page.go_to("&".join(f"{name}={value}" for value in values for name in names.split()))
    holds(page.text("#ignored"), f"and {len(values) * len(names.split()) - 4} more")
    page.browser.click("#ignored button")
    same(view(page), first)
