"""A bash on a terminal of 100 columns, with a network of its own that has only loopback."""

import contextlib
import os
import re
import select
import signal
import subprocess
import termios
from pathlib import Path

DEADLINE_S = 120
ENDED = "the command ended with "


class Shell:
    def __init__(self, folder, pmbpf):
        self._terminal, line = os.openpty()
        termios.tcsetwinsize(line, (40, 100))
        commands, self._commands = os.pipe()
        environment = {
            "PATH": f"{Path(__file__).parent.resolve()}:{os.environ['PATH']}:/usr/sbin",
            "REAL_PMBPF": str(pmbpf),
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "NO_COLOR": "1",
        }
        self._bash = subprocess.Popen(
            ["setsid", "--ctty", "unshare", "--net", "bash", f"/dev/fd/{commands}"],
            cwd=folder,
            env=environment,
            stdin=line,
            stdout=line,
            stderr=line,
            pass_fds=[commands],
        )
        os.close(line)
        os.close(commands)

    def __enter__(self):
        # The tests are root already.
        status, output = self.run('set -o pipefail; sudo() { "$@"; }; ip link set lo up')
        assert status == 0, output
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._bash.pid, signal.SIGKILL)
        self._bash.wait()
        os.close(self._commands)
        os.close(self._terminal)

    def run(self, command, awaited=""):
        """Returns its status and output, once that also matches `awaited`."""
        os.write(self._commands, f"{command}\necho '{ENDED}'$?\n".encode())
        received = b""
        while True:
            is_ready = select.select([self._terminal], [], [], DEADLINE_S)[0]
            assert is_ready, f"{command} does not end\n{received.decode(errors='replace')}"
            received += os.read(self._terminal, 1 << 16)
            output = received.decode(errors="replace").replace("\r", "")
            ended = re.search(ENDED + r"(\d+)\n", output)
            if ended and re.search(awaited, output):
                return int(ended[1]), output.replace(ended[0], "")
