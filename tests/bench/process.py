"""Child processes with a deadline, whose peak memory and kernel maps can be read."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

DEADLINE_S = 120
POLL_S = 0.001
# The per-CPU kinds of enum bpf_map_type: hash, array, LRU hash and cgroup storage.
PER_CPU_MAP_TYPES = {5, 6, 10, 21}


class Failure(Exception):
    """A run that gives no figure; the text says why."""


class Ended(Failure):
    """The process ended by itself, too soon or with an error."""


@dataclass(frozen=True)
class KernelMemory:
    total_bytes: int = 0
    per_cpu_bytes: int = 0  # the part in maps that have a copy for every CPU


class Process:
    """Runs in a process group of its own, which is killed when the `with` block ends."""

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        env: Mapping[str, str] | None = None,
        deadline_s: float = DEADLINE_S,
    ) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="pmbpf-bench-")
        self._files = Path(self._scratch.name)
        self._timed_out = False
        # A direct child's peak would start at this interpreter's size, so GNU time forks it. The
        # shell between them tells the command's pid.
        peak = ["time", "-f", "%M", "-o", str(self._files / "peak")]
        tell_pid = ["sh", "-c", 'echo $$ >"$0"; exec "$@"', str(self._files / "pid")]
        with (self._files / "stderr").open("w") as stderr:
            self._child = subprocess.Popen(
                [*peak, *tell_pid, *command],
                cwd=folder,
                env={**os.environ, **(env or {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
                errors="replace",
                start_new_session=True,
            )
        assert self._child.stdin and self._child.stdout
        self._stdin: IO[str] = self._child.stdin
        self._stdout: IO[str] = self._child.stdout
        self._stderr = (self._files / "stderr").open(errors="replace")
        self._watchdog = threading.Timer(deadline_s, self._time_out)
        self._watchdog.start()

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *exception: object) -> None:
        self._watchdog.cancel()
        self._kill()
        self._child.wait()
        self._stdin.close()
        self._stdout.close()
        self._stderr.close()
        self._scratch.cleanup()

    def _kill(self) -> None:
        if self._child.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def _time_out(self) -> None:
        self._timed_out = True
        self._kill()

    def _failure(self, what: str) -> Failure:
        if self._timed_out:
            return Failure(f"no answer in {self._watchdog.interval} s")
        said = (self._files / "stderr").read_text(errors="replace").strip().splitlines()
        return Ended(f"{what}: {said[-1].strip()[:160]}" if said else what)

    @property
    def pid(self) -> int:
        """The command's own. Known once it has printed something."""
        return int((self._files / "pid").read_text())

    def expect(self, word: str) -> str:
        """Reads up to a line that starts with the word, and returns the rest of that line."""
        for line in self._stdout:
            if line.startswith(word):
                return line[len(word) :].strip()
        raise self._failure(f"ended before '{word}'")

    def await_message(self, words: str) -> None:
        """Reads standard error up to the next line that holds the words."""
        line = ""
        while not (line.endswith("\n") and words in line):
            has_ended = self._child.poll() is not None
            more = self._stderr.readline()
            line = more if line.endswith("\n") else line + more
            if not more and has_ended:
                raise self._failure(f"ended before '{words}'")
            if not more:
                time.sleep(POLL_S)

    def await_sleep(self) -> None:
        """Until no thread of it runs, or waits for the kernel to finish something."""
        while True:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                stats = [path.read_text() for path in Path(f"/proc/{self.pid}/task").glob("*/stat")]
                if not any(stat.rpartition(")")[2].split()[0] in "RD" for stat in stats):
                    return
            time.sleep(POLL_S)

    def proceed(self) -> None:
        """Lets a program go on that waits on its standard input."""
        try:
            os.write(self._stdin.fileno(), b"\n")
        except BrokenPipeError:
            raise self._failure("ended early") from None

    def send(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def interrupt(self) -> None:
        self.send(signal.SIGINT)

    def finish(self) -> str:
        """Waits for a successful end, and returns the rest of the output."""
        output = self._stdout.read()
        if self._child.wait() != 0:
            raise self._failure(f"exit status {self._child.returncode}")
        return output

    def peak_bytes(self) -> int:
        """The most that it, or a child of it, had resident. Known after finish()."""
        return int((self._files / "peak").read_text().split()[-1]) * 1024

    def kernel_memory(self) -> KernelMemory:
        """What the kernel charges for the BPF maps and programs that it holds now."""
        objects: dict[tuple[str | None, str | None], dict[str, str]] = {}
        for path in Path(f"/proc/{self.pid}/fdinfo").glob("*"):
            with contextlib.suppress(FileNotFoundError):
                pairs = (line.partition(":") for line in path.read_text().splitlines())
                fields = {key: value.strip() for key, _, value in pairs}
                if "memlock" in fields:
                    objects[fields.get("map_id"), fields.get("prog_id")] = fields
        sizes = [(int(o["memlock"]), int(o.get("map_type", 0))) for o in objects.values()]
        return KernelMemory(
            total_bytes=sum(size for size, _ in sizes),
            per_cpu_bytes=sum(size for size, kind in sizes if kind in PER_CPU_MAP_TYPES),
        )
