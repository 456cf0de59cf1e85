"""Tests the HTML report in one headless Chromium, and prints TAP.

usage: run.py BUILD [PART-OF-A-NAME]

A test also fails if its page asks for any address but its own, or writes to the console.
"""

from __future__ import annotations

import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from unittest import SkipTest

import browser
import test_diff
import test_figures
import test_samples
import test_use
import test_values
from page import Page, same


def run_test(test: Callable[[Page], None], page: Page) -> bool:
    title = "page: " + test.__name__.removeprefix("test_").replace("_", " ")
    page.browser.emulate()
    try:
        try:
            test(page)
        finally:
            console, requests = page.browser.take_console(), page.browser.take_requests()
            same(console, [])
        same({url for url in requests if not url.startswith("data:")}, {page.file.as_uri()})
    except SkipTest as why:
        print(f"ok {title} # skip {why}", flush=True)
    except Exception:
        print(f"not ok {title}", *traceback.format_exc().splitlines(), sep="\n# ", flush=True)
        return False
    else:
        print(f"ok {title}", flush=True)
    return True


def main(build: str, part: str = "") -> int:
    if not browser.is_installed():
        print("ok page # skip chromium and chromedriver are not both on PATH")
        return 0
    members = vars(test_diff) | vars(test_use) | vars(test_figures) | vars(test_values)
    members |= vars(test_samples)
    tests = [test for name, test in members.items() if name.startswith("test_") and part in name]
    print(f"1..{len(tests)}")
    with tempfile.TemporaryDirectory() as folder, browser.start() as chromium:
        files = Path(folder).resolve()
        passed = [
            run_test(test, Page(chromium, Path(build).resolve(), files / f"{number}.html"))
            for number, test in enumerate(tests)
        ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
