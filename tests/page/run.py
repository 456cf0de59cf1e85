"""Tests the HTML pages in headless browsers, and prints TAP.

A test also fails if its page asks for any address but its own, or writes to the console.
"""

from __future__ import annotations

import argparse
import importlib
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from unittest import SkipTest

import browser
from page import Page, same

Test = Callable[[Page], None]


def find_tests(part: str) -> list[Test]:
    files = sorted(Path(__file__).parent.glob("test_*.py"))
    return [
        test
        for file in files
        for name, test in vars(importlib.import_module(file.stem)).items()
        if name.startswith("test_") and part in f"{file.stem}.{name}"
    ]


def run_test(test: Test, page: Page) -> bool:
    sentence = test.__name__.removeprefix("test_").replace("_", " ")
    title = f"page in {page.browser.name}: {sentence}"
    try:
        try:
            page.browser.emulate()
            test(page)
        finally:
            console, requests = page.browser.take_console(), page.browser.take_requests()
            same(console, [])
        same(set(requests), {page.file.as_uri()})
    except SkipTest as why:
        print(f"ok {title} # skip {why}", flush=True)
    except Exception:
        print(f"not ok {title}", *traceback.format_exc().splitlines(), sep="\n# ", flush=True)
        return False
    else:
        print(f"ok {title}", flush=True)
    return True


def run_in(name: str, tests: list[Test], build: Path) -> bool:
    if missing := browser.missing_programs(name):
        print(f"1..1\nok page in {name} # skip {missing[0]} is not on PATH")
        return True
    print(f"1..{len(tests)}")
    with tempfile.TemporaryDirectory() as folder, browser.start(name) as started:
        files = Path(folder).resolve()
        passed = [
            run_test(test, Page(started, build, files / f"{number}.html"))
            for number, test in enumerate(tests)
        ]
    return all(passed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds pmbpf")
    parser.add_argument("part", nargs="?", default="", help="of a test's name, or of its file's")
    parser.add_argument("--browser", choices=browser.DRIVERS, help="default: each in turn")
    options = parser.parse_args()
    names = [options.browser] if options.browser else browser.DRIVERS
    passed = [run_in(name, find_tests(options.part), options.build.resolve()) for name in names]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
