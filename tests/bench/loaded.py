"""Servers at full load on loopback, whose progress can be read without disturbing them."""

from __future__ import annotations

import contextlib
import os
import socket
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from process import Failure, Process

LOOPBACK = "127.0.0.1"
START_S = 10
WARM_UP_S = 0.5
NGINX_WORKERS = 4


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind((LOOPBACK, 0))
        return int(listener.getsockname()[1])


def on_cpu(*indexes: int) -> list[str]:
    cpus = sorted(os.sched_getaffinity(0))
    return ["taskset", "-c", ",".join(str(cpus[index]) for index in indexes)]


class Server:
    """It writes nothing but its replies, which are all of one length. This one speaks HTTP."""

    functions: Sequence[str] = ()  # that each request calls
    cpus: Sequence[int] = (0,)  # the client has the last
    request = b"GET / HTTP/1.1\r\nHost: bench\r\n\r\n"
    reply = b"HTTP/1.1 200 OK"

    def command(self, port: int, scratch: Path) -> list[str]:
        raise NotImplementedError

    def client(self, port: int, seconds: int) -> list[str]:
        return ["wrk", "-t", "1", "-c", "32", "-d", str(seconds), f"http://{LOOPBACK}:{port}/"]

    def pids(self, first: int) -> list[int]:
        """Its processes that last."""
        return [first]


class Redis(Server):
    functions = ("readQueryFromClient", "processCommand", "call", "setCommand", "lookupKey")
    request = b"SET key value\r\n"
    reply = b"+OK"

    def command(self, port: int, scratch: Path) -> list[str]:
        address = ["--bind", LOOPBACK, "--port", str(port)]
        return ["./redis-server", *address, "--save", "", "--dir", str(scratch)]

    def client(self, port: int, seconds: int) -> list[str]:
        """Without a pipeline the client is as busy as the server, and would hide its slowdown."""
        address = ["-h", LOOPBACK, "-p", str(port)]
        return ["redis-benchmark", *address, "-t", "set", "-P", "16", "-n", "2000000000", "-q"]


class Nginx(Server):
    functions = (
        "ngx_http_parse_request_line",
        "ngx_http_process_request",
        "ngx_http_output_filter",
        "ngx_http_finalize_request",
        "ngx_palloc",
    )
    cpus = (0, -1)

    def command(self, port: int, scratch: Path) -> list[str]:
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (scratch / "nginx.conf").write_text(
            f"""
            daemon off;
            pid nginx.pid;
            worker_processes {NGINX_WORKERS};
            events {{}}
            http {{
                access_log off;
                keepalive_requests 1000000000;
                {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                server {{
                    listen {LOOPBACK}:{port} reuseport;
                    location / {{ return 200 "hello"; }}
                }}
            }}
            """
        )
        return ["./nginx", "-e", "stderr", "-p", str(scratch), "-c", "nginx.conf"]

    def pids(self, first: int) -> list[int]:
        workers = Path(f"/proc/{first}/task/{first}/children").read_text().split()
        if len(workers) != NGINX_WORKERS:
            raise Failure(f"nginx has {len(workers)} of {NGINX_WORKERS} workers")
        return [first, *map(int, workers)]


class Forking(Server):
    functions = ("hash",)

    def command(self, port: int, scratch: Path) -> list[str]:
        return ["./forking", str(port)]


@dataclass(frozen=True)
class Progress:
    seconds: float = 0
    requests: float = 0

    def __add__(self, other: Progress) -> Progress:
        return Progress(self.seconds + other.seconds, self.requests + other.requests)

    def __sub__(self, other: Progress) -> Progress:
        return Progress(self.seconds - other.seconds, self.requests - other.requests)

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


@dataclass(frozen=True)
class Loaded:
    pids: Sequence[int]
    reply_bytes: int

    def progress(self) -> Progress:
        """The kernel counts the bytes that a process writes, and adds those of a reaped child."""
        try:
            texts = [Path(f"/proc/{pid}/io").read_text() for pid in self.pids]
        except OSError as error:
            raise Failure(f"cannot count the server's replies: {error}") from None
        written = sum(int(text.partition("wchar:")[2].split()[0]) for text in texts)
        return Progress(time.monotonic(), written / self.reply_bytes)


def first_reply(server: Server, port: int) -> bytes:
    deadline = time.monotonic() + START_S
    while True:
        try:
            with socket.create_connection((LOOPBACK, port), START_S) as connection:
                connection.sendall(server.request)
                return connection.recv(4096)
        except OSError as error:
            if time.monotonic() > deadline:
                raise Failure(f"the server does not answer: {error}") from None
        time.sleep(0.05)


@contextlib.contextmanager
def at_full_load(server: Server, folder: Path, deadline_s: int) -> Iterator[Loaded]:
    port = free_port()
    with contextlib.ExitStack() as stack:

        def start(command: Sequence[str]) -> Process:
            return stack.enter_context(Process(command, folder, deadline_s=deadline_s))

        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pmbpf-bench-")))
        process = start([*on_cpu(*server.cpus), *server.command(port, scratch)])
        reply = first_reply(server, port)
        if not reply.startswith(server.reply):
            raise Failure(f"the server answered {reply[:80]!r}")
        time.sleep(WARM_UP_S)
        pids = server.pids(process.pid)
        start([*on_cpu(-1), *server.client(port, deadline_s)])
        time.sleep(WARM_UP_S)
        yield Loaded(pids, len(reply))
