"""Headless Firefox, driven through Marionette, the form of WebDriver that is built into it."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from driver import DEADLINE_S, BrowserError, running

PROGRAMS = ["firefox-esr"]
ENVIRONMENT = {
    # Firefox then aborts rather than connect to another host, and leaves remote settings alone.
    "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1",
    "MOZ_CRASHREPORTER_DISABLE": "1",
    "MOZ_REMOTE_ALLOW_SYSTEM_ACCESS": "1",
}
# Marionette itself turns off telemetry, updates, Safe Browsing and the captive portal's check.
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "devtools.console.stdout.chrome": False,
    "devtools.console.stdout.content": True,
    "general.smoothScroll": False,
    # The rest save CPU time.
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
    "dom.ipc.keepProcessesAlive.file": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "places.history.enabled": False,
    "ui.prefersReducedMotion": 1,
}

# WebDriver has no commands for the following, so they run in Firefox's own window.
WATCH = """
// Marionette lifts these two limits, which a reader's Firefox has.
Services.prefs.clearUserPref("dom.navigation.navigationRateLimit.count");
Services.prefs.clearUserPref("security.fileuri.strict_origin_policy");

const seen = (window.seen = { console: [], requests: [] });
Services.console.registerListener((entry) => {
  if (entry instanceof Ci.nsIScriptError && /^(file|http):/.test(entry.sourceName))
    seen.console.push(entry.message);
});
for (const topic of ["file-channel-opened", "http-on-modify-request"]) {
  Services.obs.addObserver((subject) => {
    const { loadInfo, URI } = subject.QueryInterface(Ci.nsIChannel);
    if (loadInfo.browsingContext?.isContent) seen.requests.push(URI.specIgnoringRef);
  }, topic);
}
"""
EMULATE = """
const [width, height, scheme, zone] = arguments;
const tab = window.gBrowser.selectedBrowser;
for (const bound of ["min", "max"])
  Object.assign(tab.style, { [bound + "Width"]: width + "px", [bound + "Height"]: height + "px" });
tab.getBoundingClientRect();
const schemeNumber = { dark: 0, light: 1 }[scheme];
Services.prefs.setIntPref("layout.css.prefers-color-scheme.content-override", schemeNumber);
tab.browsingContext.timezoneOverride = zone;
"""
AWAIT_EMULATION = """
const [width, height, scheme] = arguments;
const query = `(width: ${width}px) and (height: ${height}px) and (prefers-color-scheme: ${scheme})`;
return new Promise(function check(done) {
  requestAnimationFrame(() => (matchMedia(query).matches ? done() : check(done)));
});
"""


class Firefox:
    def __init__(self, connection: socket.socket, output: TextIO) -> None:
        self._connection, self._replies = connection, connection.makefile("rb")
        self._output = output
        self._numbers = itertools.count()
        self._receive()  # Its greeting.
        self.send("NewSession", timeouts={"script": DEADLINE_S * 1000})
        self._run_in_window(WATCH)

    def _receive(self) -> Any:
        """A message is its length in bytes, a colon, and JSON."""
        length = b""
        while (byte := self._replies.read(1)) != b":":
            if not byte:
                raise BrowserError(f"Firefox has ended: {self._output.read()}")
            length += byte
        return json.loads(self._replies.read(int(length)))

    def _call(self, command: str, **parameters: Any) -> Any:
        message = json.dumps([0, next(self._numbers), command, parameters]).encode()
        self._connection.sendall(b"%d:%s" % (len(message), message))
        _, _, error, result = self._receive()
        if error:
            raise BrowserError(f"{error['error']}: {error['message']}")
        return result.get("value") if isinstance(result, dict) else result

    def send(self, command: str, **parameters: Any) -> Any:
        if command == "TakeScreenshot":
            parameters["full"] = False
        return self._call(f"WebDriver:{command}", **parameters)

    def _run_in_window(self, script: str, *arguments: object) -> Any:
        self._call("Marionette:SetContext", value="chrome")
        try:
            return self.send("ExecuteScript", script=script, args=arguments)
        finally:
            self._call("Marionette:SetContext", value="content")

    def emulate(self, width: int, height: int, scheme: str, zone: str) -> None:
        self._run_in_window(EMULATE, width, height, scheme, zone)
        self.send("ExecuteScript", script=AWAIT_EMULATION, args=[width, height, scheme])

    def take_console(self) -> list[str]:
        logged = [line for line in self._output.readlines() if line.startswith("console.")]
        return logged + self._run_in_window("return window.seen.console.splice(0)")

    def take_requests(self) -> list[str]:
        return self._run_in_window("return window.seen.requests.splice(0)")


def _port_of(firefox: subprocess.Popen[str], folder: Path, output: TextIO) -> int:
    deadline = time.monotonic() + DEADLINE_S
    while firefox.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return int((folder / "MarionetteActivePort").read_text())
        time.sleep(0.05)
    raise BrowserError(f"Firefox did not start: {output.read()}")


@contextlib.contextmanager
def start(folder: Path) -> Iterator[Firefox]:
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items())
    (folder / "user.js").write_text("".join(lines))
    command = [*PROGRAMS, "--headless", "--marionette", "--no-remote", "--profile", str(folder)]
    # As root, Firefox refuses another user's home and session, which sudo may pass on.
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"} | ENVIRONMENT
    with (
        open(folder / "output", "w") as written,
        open(folder / "output", errors="replace") as output,
        running(command, env=environment, stdout=written, stderr=written) as firefox,
    ):
        address = "127.0.0.1", _port_of(firefox, folder, output)
        with socket.create_connection(address, DEADLINE_S) as connection:
            yield Firefox(connection, output)
