"""The page under a mouse and a keyboard, and with awkward profiles."""

from __future__ import annotations

from browser import DOWN, END, ENTER, ESCAPE, HOME, LEFT, RIGHT, TAB, UP, refusing_address
from page import FRAMES, ROWS, Page, holds, same
from profiles import EVENTS, Json, function, profile, sampling, tally, tree, wide

SAMPLED = profile(
    sampling=sampling(
        [
            (["main", "parse", "pack_read"], 0, [45]),
            (["main", "parse"], 0, [15]),
            (["main", "emit", "pack_grow"], 0, [30]),
            (["main"], 0, [10]),
        ]
    )
)


def test_a_click_on_a_title_sorts_and_missing_figures_stay_last(page: Page) -> None:
    functions = [function("b", [9] * 30), function("d", [], calls=1, open=1)]
    page.show(profile(functions=[*functions, function("c", [80] * 4), function("a", [100] * 2)]))
    same(page.names(), ["c", "b", "a", "d"])
    for title, names in ("Per call", "acbd"), ("Per call", "bcad"), ("Function", "abcd"):
        page.sort(title)
        same(page.names(), [*names])
    same(page.browser.each("[aria-sort]", "it.textContent + it.ariaSort"), ["Functionascending"])


def test_the_flame_graph_zooms_in_and_out(page: Page) -> None:
    whole = {"all": 100, "main": 100, "parse": 60, "pack_read": 45, "emit": 30, "pack_grow": 30}
    page.show(SAMPLED)
    same(page.widths(), whole)
    page.browser.click(f"{FRAMES}[title^=parse]")
    same(page.widths(), {"all": 100, "main": 100, "parse": 100, "pack_read": 75})
    same(page.text("#name"), "parse")
    page.browser.click("#zoom-out")
    same(page.widths(), whole)
    page.select("emit")
    same(page.browser.each("#flame .chosen"), ["emit"])
    page.browser.click("#enlarge")
    same((page.widths(), page.text("#grid")), (whole, ""))


def test_a_search_filters_the_table_and_marks_the_flame_graph(page: Page) -> None:
    page.show(SAMPLED)
    page.browser.press("/PA")
    same(page.names(), ["pack_read", "pack_grow", "parse"])
    same(page.browser.each("#flame .match"), ["parse", "pack_read", "pack_grow"])
    holds(page.text("#matches"), "90.0%")
    page.browser.press(ESCAPE, "libpack:gr")
    page.browser.click("#top-down")
    same(page.names(), ["main", "emit", "pack_grow"])
    page.browser.press("/nowhere")
    holds(page.text("#view"), "No function matches")


def test_the_keyboard_alone_reaches_and_works_every_part(page: Page) -> None:
    def tab_to(name: str) -> None:
        for _ in range(14):
            page.browser.press(TAB)
            if page.focused() == name:
                return
        raise AssertionError(f"Tab does not reach {name}")

    page.show(SAMPLED)
    tab_to("flame")
    page.browser.press(DOWN, DOWN, DOWN, RIGHT, UP)
    same(page.active("#flame"), "emit in app: 30 samples, 30.0%")
    page.browser.press(ENTER)
    same(page.widths()["pack_grow"], 100)
    page.browser.press(ESCAPE, LEFT, END)
    same((page.widths()["pack_grow"], page.text("#name")), (30, "pack_read"))
    page.browser.press("l")
    same(page.names(), ["parse", "emit", "main"])
    page.browser.press("u")

    tab_to("flat")
    page.browser.press(RIGHT)
    tab_to("grid")
    page.browser.press(HOME, DOWN, LEFT)
    same(page.names(), ["main", "parse", "emit", "pack_grow"])
    page.browser.press(END, LEFT)
    same(page.active("#grid"), "emit")
    tab_to("Function")
    page.browser.press(ENTER)
    same(page.names(), ["main", "emit", "pack_grow", "parse"])
    tab_to("hide")
    page.browser.press(ENTER)
    same(page.widths(), {"all": 100, "main": 100, "parse": 86, "pack_read": 64})
    same(page.focused(), "hide")
    page.browser.press("?")
    holds(page.text("#help"), "Zoom")


def test_names_that_look_like_markup_stay_text(page: Page) -> None:
    names = ["<script>", "</script><h6>", "<!--", "<!--<script>", "\"'><h6>&amp;", "/* script */"]

    def everywhere(name: str) -> Json:
        call = {"tid": 7, "thread": name, "caller": name} | dict.fromkeys(EVENTS, 1)
        threads = [{"tid": 7, "name": name} | tally([5])]
        return function(name, [5], file=name, slowest=[call], threads=threads)

    page.show(
        profile(
            target={"command": names},
            warnings=names,
            functions=[*map(everywhere, names), function("a\u202eb\n", [1])],
            call_tree=tree(["calls", *EVENTS], [(names, 0, [1, 5, 5, 0, 0])]),
        )
    )
    same(page.names(), [*names, "a\\u202eb\\n"])
    same(page.browser.each(FRAMES), ["all", *names])
    same(page.text("h1"), " ".join(names))
    page.select(names[1])
    page.browser.press("f")
    same(page.browser.each("#filters .name, #name"), [names[1]] * 2)
    same(page.browser.each("script, h6", "it.type"), ["application/json", "module"])


def test_the_policy_forbids_loading_another_file(page: Page) -> None:
    page.show(SAMPLED)
    load = (
        "return new Promise((done) => {"
        " document.onsecuritypolicyviolation = (event) => done(event.effectiveDirective);"
        " new Image().src = arguments[0]; })"
    )
    with refusing_address() as address:
        same(page.browser.run(load, address), "img-src")
    # Firefox exempts local files from every policy.
    if page.browser.name != "firefox":
        same(page.browser.run(load, "beside.png"), "img-src")
    page.browser.settle()
    holds("".join(page.browser.take_console()).replace("-", " "), "Content Security Policy")
    page.browser.take_requests()
    page.browser.open(page.file)


def test_a_stack_twenty_thousand_deep_can_be_walked_to_its_end(page: Page) -> None:
    stack = ["main", *["even", "odd"] * 10_000, "leaf"]
    page.show(profile(sampling=sampling([(stack, 0, [7])])))
    holds(page.row("even")["Total"], "7", "100.0%")
    page.browser.click(f"{FRAMES}[title^=leaf]")
    page.browser.press(HOME, DOWN, ENTER)
    holds(page.active("#flame"), "main")
    page.browser.press(END, ENTER)
    holds(page.active("#flame"), "leaf")
    page.browser.click("#top-down")
    same(page.rows()[-1]["level"], len(stack))
    page.browser.click("#bottom-up")
    page.select("leaf")
    page.browser.press(RIGHT * 3)
    same(page.names(), ["leaf", "odd", "even"])


def test_a_long_table_scrolls_to_its_last_row(page: Page) -> None:
    many = wide(1000, calls=1)
    least = min(many["functions"], key=lambda it: it["counters"]["wall-ns"]["total"])
    page.show(many)
    page.browser.run("document.getElementById('grid').scrollTop = 1e6")
    page.browser.settle()
    page.browser.click("#row-999 .name")
    same(page.text("#whole-name"), least["name"])
    assert len(page.browser.each(ROWS)) < 100


def test_it_follows_the_colour_scheme_and_fits_a_narrow_window(page: Page) -> None:
    def is_dark() -> bool:
        red = "parseInt(getComputedStyle(it).backgroundColor.slice(4))"
        return page.browser.each("body", red)[0] < 128

    page.show(wide(20, calls=5))
    assert not is_dark()
    page.browser.emulate(width=360, height=700, scheme="dark")
    assert is_dark()
    page.browser.click("#theme")
    assert not is_dark()
    page.browser.click("#charge")
    same(page.browser.each("html", "it.scrollWidth - it.clientWidth"), [0])
