"""Headless Chromium, driven through ChromeDriver."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from driver import DEADLINE_S, BrowserError, running

PROGRAMS = ["chromium", "chromedriver"]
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
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
ROUTES = {
    "Back": "POST /back",
    "DeleteSession": "DELETE ",
    "ElementClick": "POST /element/{id}/click",
    "ExecuteScript": "POST /execute/sync",
    "FindElement": "POST /element",
    "Forward": "POST /forward",
    "GetCurrentURL": "GET /url",
    "Navigate": "POST /url",
    "NewSession": "POST ",
    "PerformActions": "POST /actions",
    "Refresh": "POST /refresh",
    "TakeScreenshot": "GET /screenshot",
    # These two are ChromeDriver's own.
    "DevTools": "POST /goog/cdp/execute",
    "TakeLog": "POST /se/log",
}


class Chromium:
    def __init__(self, port: int, folder: Path) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE_S)
        self._root = "/session"
        # Chromium's sandbox refuses to start as root.
        flags = [*FLAGS, f"--user-data-dir={folder}", *["--no-sandbox"] * (os.geteuid() == 0)]
        wanted = {
            "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
            "timeouts": {"script": DEADLINE_S * 1000},
        }
        session = self.send("NewSession", capabilities={"alwaysMatch": wanted})
        self._root += "/" + session["sessionId"]

    def send(self, command: str, **parameters: Any) -> Any:
        method, path = ROUTES[command].format_map(parameters).split(" ")
        body = json.dumps(parameters) if method == "POST" else None
        self._connection.request(method, self._root + path, body)
        response = self._connection.getresponse()
        value = json.load(response)["value"]
        if response.status != 200:
            raise BrowserError(value["message"])
        return value

    def emulate(self, width: int, height: int, scheme: str, zone: str) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.send("DevTools", cmd="Emulation.setDeviceMetricsOverride", params=size)
        self.send("DevTools", cmd="Emulation.setEmulatedMedia", params=media)
        self.send("DevTools", cmd="Emulation.setTimezoneOverride", params={"timezoneId": zone})

    def take_console(self) -> list[str]:
        return [entry["message"] for entry in self.send("TakeLog", type="browser")]

    def take_requests(self) -> list[str]:
        log = self.send("TakeLog", type="performance")
        events = [json.loads(entry["message"])["message"] for entry in log]
        return [
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
            and event["params"]["documentURL"].startswith(("file:", "http:"))
        ]


def _port_of(chromedriver: subprocess.Popen[str]) -> int:
    for line in chromedriver.stdout or []:
        if started := re.search(r"started successfully on port (\d+)", line):
            return int(started[1])
    raise BrowserError("chromedriver did not start")


@contextlib.contextmanager
def start(folder: Path) -> Iterator[Chromium]:
    with running(["chromedriver", "--port=0"], stdout=subprocess.PIPE) as chromedriver:
        chromium = Chromium(_port_of(chromedriver), folder)
        yield chromium
        chromium.send("DeleteSession")
