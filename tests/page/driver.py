"""What `Browser` needs of the program that it drives."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator
from typing import Any, Protocol

DEADLINE_S = 120


class BrowserError(Exception):
    pass


class Driver(Protocol):
    def send(self, command: str, **parameters: Any) -> Any:
        """Runs one of WebDriver's commands, by Marionette's name for it, and returns its value."""

    def emulate(self, width: int, height: int, scheme: str, zone: str) -> None: ...

    def take_console(self) -> list[str]:
        """What pages have logged or thrown, and the browser's warnings about them."""

    def take_requests(self) -> list[str]:
        """The addresses that pages have asked for, their own included, without fragments."""


@contextlib.contextmanager
def running(command: list[str], **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Ends the program afterwards, with every process that it started."""
    with subprocess.Popen(command, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
