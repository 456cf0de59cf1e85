"""A headless browser, Chromium or Firefox, as a reader uses it."""

from __future__ import annotations

import base64
import contextlib
import shutil
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chromium
import firefox
from driver import Driver

DRIVERS = {"chromium": chromium, "firefox": firefox}
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
# WebDriver's codes for keys.
TAB, ENTER, ESCAPE, END, HOME = "\ue004", "\ue007", "\ue00c", "\ue010", "\ue011"
LEFT, UP, RIGHT, DOWN = "\ue012", "\ue013", "\ue014", "\ue015"


class Browser:
    def __init__(self, name: str, driver: Driver) -> None:
        self.name = name
        self._driver = driver
        self._send = driver.send

    def emulate(
        self, width: int = 1400, height: int = 900, scheme: str = "light", zone: str = "UTC"
    ) -> None:
        self._driver.emulate(width, height, scheme, zone)

    def open(self, page: Path) -> float:
        """Returns the seconds from the start of the navigation until the page was painted."""
        return self.visit(page.resolve().as_uri())

    def visit(self, url: str) -> float:
        """As from the address bar: if only the fragment differs, the page is not loaded again."""
        self._send("Navigate", url=url)
        return self.settle()

    def back(self) -> None:
        self._send("Back")
        self.settle()

    def forward(self) -> None:
        self._send("Forward")
        self.settle()

    def reload(self) -> None:
        self._send("Refresh")
        self.settle()

    def address(self) -> str:
        return self._send("GetCurrentURL")

    def leave(self) -> None:
        self.visit("about:blank")

    def settle(self) -> float:
        """Waits until what has happened so far is painted."""
        return self.run(
            "return new Promise((done) => requestAnimationFrame(() =>"
            " setTimeout(() => done(performance.now() / 1000))))"
        )

    def run(self, script: str, *arguments: object) -> Any:
        return self._send("ExecuteScript", script=script, args=arguments)

    def click(self, selector: str) -> None:
        element = self._send("FindElement", using="css selector", value=selector)
        self._send("ElementClick", id=element[ELEMENT])

    def _perform(self, device: str, steps: list[Any]) -> None:
        self._send("PerformActions", actions=[{"type": device, "id": device, "actions": steps}])

    def click_at(self, x: float, y: float) -> None:
        """Clicks whatever is at that point of the window, and scrolls nothing into view."""
        steps: list[Any] = [{"type": "pointerMove", "x": round(x), "y": round(y)}]
        steps += [{"type": t, "button": 0} for t in ("pointerDown", "pointerUp")]
        self._perform("pointer", steps)

    def press(self, *keys: str) -> None:
        """Each character is one key, which goes to whatever has the focus."""
        strokes = [{"type": t, "value": key} for key in "".join(keys) for t in ("keyDown", "keyUp")]
        self._perform("key", strokes)

    def each(self, selector: str, expression: str = "it.textContent") -> list[Any]:
        """The expression's value for each element `it` that matches."""
        script = f"return [...document.querySelectorAll(arguments[0])].map((it) => {expression})"
        return self.run(script, selector)

    def screenshot(self) -> bytes:
        return base64.b64decode(self._send("TakeScreenshot"))

    def take_console(self) -> list[str]:
        return self._driver.take_console()

    def take_requests(self) -> list[str]:
        return [url for url in self._driver.take_requests() if not url.startswith("data:")]


@contextlib.contextmanager
def refusing_address() -> Iterator[str]:
    """One on loopback that no other program can have, and at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/"


def missing_programs(name: str) -> list[str]:
    return [program for program in DRIVERS[name].PROGRAMS if not shutil.which(program)]


@contextlib.contextmanager
def start(name: str) -> Iterator[Browser]:
    with (
        tempfile.TemporaryDirectory(prefix="pmbpf-page-", ignore_cleanup_errors=True) as folder,
        DRIVERS[name].start(Path(folder)) as driver,
    ):
        browser = Browser(name, driver)
        browser.emulate()
        yield browser
