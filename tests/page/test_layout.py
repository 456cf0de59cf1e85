"""The page in narrow windows, and its buttons under a pointer that does not move."""

from __future__ import annotations

from page import Page, same
from profiles import function, profile, sampled, tangled

LONG = "storage::btree::Cursor<storage::Key, storage::Value>::seek(storage::Key const&)"
NAMES = ["main", LONG, "walk", "emit", "pack_open", "pack_read"]
# Those that cannot be scrolled to where a click in their middle would hit them.
UNREACHABLE = """
return [...document.querySelectorAll(arguments[0])].filter((it) => {
    if (!it.checkVisibility())
        return false;
    it.scrollIntoView({block: "center", inline: "end"});
    const {x, y, width, height} = it.getBoundingClientRect();
    const isHit = (at) => it.contains(document.elementFromPoint(at, y + height / 2));

    return !isHit(x + width / 2) || x + width > innerWidth;
}).map((it) => it.id || it.textContent);
"""


def test_every_control_and_column_can_be_reached_in_a_narrow_window(page: Page) -> None:
    page.show(tangled(NAMES, seed=5))
    for width in 768, 400, 320:
        page.browser.emulate(width=width, height=700)
        for fragment in "view=top-down&filter=charge.walk&filter=hide.emit", "view=flat":
            page.go_to(fragment)
            same(page.browser.run(UNREACHABLE, "button, select, input, #row-1 > div"), [])
            same(page.browser.each("html", "it.scrollWidth - it.clientWidth"), [0])
        assert page.browser.each("#grid", "(it.scrollIntoView(), it.scrollLeft)")[0] > 0
        name = page.centre("#row-1 .name")
        same(page.browser.run("return document.elementFromPoint(...arguments).title", *name), LONG)
        assert "seek" in page.names()[1]
    for fragment, title in ("data=sampled", "Self"), ("sort=max", "Max"), ("sort=calls", "Calls"):
        page.go_to(fragment)
        same(page.out_of_sight(title), [])


def test_a_button_stays_under_the_pointer_through_any_number_of_presses(page: Page) -> None:
    buttons = "#actions button, #applied > button"

    def press(selector: str, *filter_counts: int) -> None:
        page.browser.each(selector, "it.scrollIntoView({block: 'center'})")
        point = page.centre(selector)
        places = page.browser.each(buttons, "it.getBoundingClientRect().toJSON()")
        for count in filter_counts:
            page.browser.click_at(*point)
            same(len(page.browser.each("#filters .name")), count)
            same(page.browser.each(buttons, "it.getBoundingClientRect().toJSON()"), places)

    page.show(sampled([["main", LONG, "walk", f"leaf{i}"] for i in range(9)] + [["main", "emit"]]))
    for width in 1400, 400:
        page.browser.emulate(width=width, height=700)
        page.go_to("select=walk")
        press("#charge", 1, 0, 1)
        press("#hide", 2, 1, 2)
        press("#focus", 3)
        press("#undo", 2)
        page.browser.each("#filters", "it.scrollLeft = 0")
        press("#filters button", 1, 0)


def test_all_callers_callees_and_threads_can_be_seen(page: Page) -> None:
    callers, callees = ([f"{kind}{i}" for i in range(40)] for kind in ("caller", "callee"))
    page.show(sampled([[*pair] for pair in zip(callers, ["hub"] * 40, callees, strict=True)]))
    page.go_to("select=hub")
    page.browser.click("#all-callers")
    page.browser.click("#all-callees")
    page.browser.reload()
    same(sorted(page.browser.each("#figures .link")), sorted(callers + callees))
    page.browser.click("#figures .link[title=caller39]")
    same(page.text("#name"), "caller39")

    threads = [function("", [5]) | {"tid": 100 + i, "name": "pool"} for i in range(30)]
    page.show(profile(functions=[function("get", [5] * 30, threads=threads)]))
    page.browser.click("#all-threads")
    same(page.text("#figures").count("pool 1"), 30)
