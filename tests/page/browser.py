"""Headless Chromium, driven through ChromeDriver's WebDriver protocol."""

from __future__ import annotations

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

DEADLINE_S = 120
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-smooth-scrolling",
]
# WebDriver's codes for keys.
TAB, ENTER, ESCAPE, END, HOME = "\ue004", "\ue007", "\ue00c", "\ue010", "\ue011"
LEFT, UP, RIGHT, DOWN = "\ue012", "\ue013", "\ue014", "\ue015"


class BrowserError(Exception):
    pass


def is_installed() -> bool:
    return all(map(shutil.which, ("chromium", "chromedriver")))


class Browser:
    def __init__(self, port: int, folder: str) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE_S)
        self._root = "/session"
        # Chromium's sandbox refuses to start as root.
        flags = [*FLAGS, f"--user-data-dir={folder}", *["--no-sandbox"] * (os.geteuid() == 0)]
        wanted = {
            "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
            "timeouts": {"script": DEADLINE_S * 1000},
        }
        self._root += "/" + self._post("", capabilities={"alwaysMatch": wanted})["sessionId"]

    def _send(self, method: str, path: str, body: str | None = None) -> Any:
        self._connection.request(method, self._root + path, body)
        response = self._connection.getresponse()
        value = json.load(response)["value"]
        if response.status != 200:
            raise BrowserError(value["message"])
        return value

    def _post(self, path: str, **body: Any) -> Any:
        return self._send("POST", path, json.dumps(body))

    def quit(self) -> None:
        self._send("DELETE", "")

    def emulate(
        self, width: int = 1400, height: int = 900, scheme: str = "light", zone: str = "UTC"
    ) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self._post("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=size)
        self._post("/goog/cdp/execute", cmd="Emulation.setEmulatedMedia", params=media)
        self._post(
            "/goog/cdp/execute", cmd="Emulation.setTimezoneOverride", params={"timezoneId": zone}
        )

    def open(self, page: Path) -> float:
        """Returns the seconds from the start of the navigation until the page was painted."""
        return self.visit(page.resolve().as_uri())

    def visit(self, url: str) -> float:
        """As from the address bar: if only the fragment differs, the page is not loaded again."""
        self._post("/url", url=url)
        return self.settle()

    def back(self) -> None:
        self._post("/back")
        self.settle()

    def forward(self) -> None:
        self._post("/forward")
        self.settle()

    def reload(self) -> None:
        self._post("/refresh")
        self.settle()

    def address(self) -> str:
        return self._send("GET", "/url")

    def leave(self) -> None:
        self.visit("about:blank")

    def settle(self) -> float:
        """Waits until what has happened so far is painted."""
        return self.run(
            "return new Promise((done) => requestAnimationFrame(() =>"
            " setTimeout(() => done(performance.now() / 1000))))"
        )

    def run(self, script: str, *arguments: object) -> Any:
        return self._post("/execute/sync", script=script, args=arguments)

    def _find(self, selector: str) -> str:
        return "/element/" + self._post("/element", using="css selector", value=selector)[ELEMENT]

    def click(self, selector: str) -> None:
        self._post(self._find(selector) + "/click")

    def click_at(self, x: float, y: float) -> None:
        """Clicks whatever is at that point of the window, and scrolls nothing into view."""
        steps: list[dict[str, object]] = [{"type": "pointerMove", "x": round(x), "y": round(y)}]
        steps += [{"type": t, "button": 0} for t in ("pointerDown", "pointerUp")]
        self._post("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def press(self, *keys: str) -> None:
        """Each character is one key, which goes to whatever has the focus."""
        strokes = [{"type": t, "value": key} for key in "".join(keys) for t in ("keyDown", "keyUp")]
        self._post("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def each(self, selector: str, expression: str = "it.textContent") -> list[Any]:
        """The expression's value for each element `it` that matches."""
        script = f"return [...document.querySelectorAll(arguments[0])].map((it) => {expression})"
        return self.run(script, selector)

    def screenshot(self) -> bytes:
        return base64.b64decode(self._send("GET", "/screenshot"))

    def take_console(self) -> list[str]:
        return [entry["message"] for entry in self._post("/se/log", type="browser")]

    def take_requests(self) -> list[str]:
        """The addresses that pages in files have asked for, their own included."""
        log = self._post("/se/log", type="performance")
        events = [json.loads(entry["message"])["message"] for entry in log]
        return [
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
            and event["params"]["documentURL"].startswith("file:")
        ]


def _port_of(driver: subprocess.Popen[str]) -> int:
    for line in driver.stdout or []:
        if started := re.search(r"started successfully on port (\d+)", line):
            return int(started[1])
    raise BrowserError("chromedriver did not start")


@contextlib.contextmanager
def start() -> Iterator[Browser]:
    with (
        tempfile.TemporaryDirectory(prefix="pmbpf-page-", ignore_cleanup_errors=True) as folder,
        subprocess.Popen(
            ["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True, start_new_session=True
        ) as driver,
    ):
        try:
            browser = Browser(_port_of(driver), folder)
            browser.emulate()
            yield browser
            browser.quit()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(driver.pid, signal.SIGKILL)
