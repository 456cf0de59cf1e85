"""How soon the HTML report of a large profile can be used."""

from __future__ import annotations

import statistics
import sys
import tempfile
from pathlib import Path

from harness import FAILED, Harness, ratio, show, show_bytes, show_s

sys.path.append(str(Path(__file__).parents[1] / "page"))
import browser  # noqa: E402
import profiles  # noqa: E402
from driver import BrowserError  # noqa: E402

FUNCTIONS = 10_000
MOST_S = 2


def write_bare(full: Path, bare: Path) -> Path:
    """The least that any page with this data does: it parses it."""
    start = '<script id="embedded" type="application/json">'
    data = full.read_text().partition(start)[2].partition("</script>")[0]
    parse = "<script>document.write(JSON.parse(embedded.text).profile.functions.length)</script>"
    bare.write_text(f'<!DOCTYPE html><meta charset="utf-8"><body>{start}{data}</script>{parse}')
    return bare


def time_opening(chromium: browser.Browser, file: Path, selector: str, expected: str) -> float:
    chromium.leave()
    seconds = chromium.open(file)
    if chromium.each(selector, "it.innerText") != [expected]:
        raise BrowserError(f"{file.name} does not show '{expected}'")
    return seconds


def measure(harness: Harness, chromium: browser.Browser, folder: Path, calls: int) -> list[str]:
    content = profiles.wide(FUNCTIONS, calls)
    full = profiles.write_page(harness.pmbpf_path, content, folder / "report.html")
    bare = write_bare(full, folder / "bare.html")
    try:
        rounds = [
            (
                time_opening(chromium, full, "#table-status", f"{FUNCTIONS:,} functions"),
                time_opening(chromium, bare, "body", str(FUNCTIONS)),
            )
            for _ in range(harness.rounds(5))
        ]
        full_s, bare_s = map(statistics.median, zip(*rounds, strict=True))
    except BrowserError as error:
        harness.fail(f"the page with {calls} calls a function", error)
        full_s = bare_s = FAILED
    figures = [show_bytes(full.stat().st_size), show_s(full_s), show_s(bare_s)]
    return [str(calls), *figures, show(ratio(full_s, bare_s), "×"), harness.judge(full_s, MOST_S)]


def page(harness: Harness) -> None:
    """The HTML report"""
    if browser.missing_programs("chromium"):
        sys.exit("bench: install these packages first: chromium chromium-driver")
    with tempfile.TemporaryDirectory() as folder, browser.start("chromium") as chromium:
        rows = [measure(harness, chromium, Path(folder), calls) for calls in (5, 100)]
    harness.report(
        f"A generated profile of {FUNCTIONS:,} functions, all called, with four counters and a call "
        "tree. The time runs until headless Chromium has painted the table and the flame graph. "
        "The bare page only parses the same data.",
        ["Calls of each", "File", "Opens in", "Bare page", "Ratio", f"Under {MOST_S} s"],
        rows,
    )


SECTIONS = {"page": page}
