"""The report's page, as its tests see and use it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import profiles
from browser import Browser

ROWS = "#grid .body [role=row]"
FRAMES = "#flame [role=treeitem]"
Row = dict[str, Any]


def same(actual: object, expected: object) -> None:
    assert actual == expected, f"{actual!r} is not {expected!r}"


def holds(text: str, *parts: str) -> None:
    for part in parts:
        assert part in text, f"{part!r} is not in {text!r}"


def value_of(row: Row, column: str) -> float:
    """The unrounded figure, which a cell gives as its hint."""
    return float(row[f"{column} hint"].split()[0].replace(",", ""))


class Page:
    def __init__(self, browser: Browser, build: Path, file: Path) -> None:
        self.browser = browser
        self.build = build
        self.pmbpf = build / "pmbpf"
        self.file = file

    def show(self, profile: profiles.Json, *options: str) -> None:
        self.browser.open(profiles.write_page(self.pmbpf, profile, self.file, *options))

    def folded(self, *options: str) -> dict[tuple[str, ...], int]:
        """What the command makes of the profile that is shown: the value of each stack."""
        saved = self.file.with_suffix(".json")
        text = profiles.report(self.pmbpf, saved, "--format=folded", *options)
        lines = (line.rpartition(" ") for line in text.splitlines())
        return {tuple(stack.split(";")): int(value) for stack, _, value in lines}

    def text(self, selector: str) -> str:
        return "\n".join(self.browser.each(selector, "it.checkVisibility() ? it.innerText : ''"))

    def rows(self) -> list[Row]:
        """Those that are drawn, with the text and the hint of each cell by its column's title."""
        titles = self.browser.each("#grid [role=columnheader]")
        rows = self.browser.each(
            ROWS,
            "({id: it.id, name: it.querySelector('.name').textContent, level: +it.ariaLevel,"
            " open: it.ariaExpanded, cells: [...it.children].map((c) => [c.innerText, c.title])})",
        )
        for row in rows:
            for title, (text, hint) in zip(titles, row.pop("cells"), strict=True):
                row |= {title: text, f"{title} hint": hint}
        return rows

    def names(self) -> list[str]:
        return self.browser.each(f"{ROWS} .name")

    def row(self, name: str) -> Row:
        return next(row for row in self.rows() if row["name"] == name)

    def select(self, name: str) -> None:
        self.browser.click(f"#row-{self.names().index(name)} .name")

    def sort(self, title: str) -> None:
        column = self.browser.each("#grid [role=columnheader]").index(title) + 1
        self.browser.click(f"#grid [role=columnheader]:nth-child({column}) button")

    def out_of_sight(self, *titles: str) -> list[str]:
        """Those of these columns that the table must be scrolled for."""
        edges = "[it.textContent, (it = it.getBoundingClientRect(), [it.left, it.right])]"
        spans = dict(self.browser.each("#grid [role=columnheader]", edges))
        start = spans["Function"][1] - 1
        end = self.browser.each("#grid", "it.getBoundingClientRect().right")[0] + 1
        return [it for it in titles if spans[it][0] < start or spans[it][1] > end]

    def choose(self, menu: str, value: str) -> None:
        # A driver only pretends to click an option. Once its history is full, Chromium drops the
        # entries that a page made without a real click.
        self.browser.click_at(1, 1)
        self.browser.click(f"#{menu} option[value='{value}']")

    def centre(self, selector: str) -> list[float]:
        """Where it is in the window."""
        box = "(it = it.getBoundingClientRect(), [it.x + it.width / 2, it.y + it.height / 2])"
        return self.browser.each(selector, box)[0]

    def go_to(self, fragment: str) -> None:
        self.browser.visit(f"{self.file.as_uri()}#{fragment}")

    def widths(self) -> dict[str, int]:
        """Of the flame graph's labelled frames, in percent."""
        share = "Math.round(100 * it.offsetWidth / it.parentElement.offsetWidth)"
        return dict(self.browser.each(FRAMES, f"[it.textContent, {share}]"))

    def focused(self) -> str:
        """The id of what has the focus, which must be marked."""
        name, outline = self.browser.run(
            "const it = document.activeElement;"
            "return [it.id || it.textContent, getComputedStyle(it).outlineStyle]"
        )
        assert outline != "none", f"{name} has the focus, but no mark"
        return name

    def active(self, widget: str) -> str:
        """What a screen reader is told of the widget's current item."""
        return self.browser.each(
            widget,
            "(it = document.getElementById(it.getAttribute('aria-activedescendant')),"
            " it.ariaLabel ?? it.querySelector('.name').textContent)",
        )[0]
