"""One run of one program under one tool, with the proof that the tool counted its calls."""

from __future__ import annotations

import contextlib
import json
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from process import Ended, Failure, KernelMemory, Process

Span = tuple[float, float]  # the least and the greatest that a figure can be


@dataclass(frozen=True)
class Job:
    folder: Path
    command: Sequence[str]  # a program in the folder that follows programs/bench.h
    calls: Mapping[str, int]  # what it really makes, by function name or glob
    glob: str | None = None  # probe these functions, rather than those in `calls`
    library: str | None = None  # the file in the folder that has them, if not the program
    wants_median: bool = False  # of the first function in `calls`

    @property
    def probed(self) -> list[str]:
        return [self.glob] if self.glob else list(self.calls)

    @property
    def module(self) -> str:
        return f"./{self.library}" if self.library else self.command[0]


@dataclass
class Trial:
    result_ns: float = 0  # by the program's own clock
    start_s: float = 0  # until the program ran with the probes in place
    outside_s: float = 0  # all the time before and after the program's work, report included
    peak_bytes: int = 0
    kernel: KernelMemory = KernelMemory()
    calls: Counter[str] = field(default_factory=Counter)
    median_ns: Span = (0, 0)  # the tool's answer, where the job wants it
    exits: dict[str, str] = field(default_factory=dict)  # pmbpf's choice for each function


class Died(Failure):
    """The program was ready, and ended before its work did."""


def weighted_median(buckets: Iterable[tuple[Span, int]]) -> Span:
    ordered = sorted(buckets)
    left = sum(count for _, count in ordered) / 2
    for span, count in ordered:
        left -= count
        if count and left <= 0:
            return span
    raise Failure("it timed no call")


def run_work(program: Process, tool: Process, trial: Trial, started: float) -> float:
    """Lets a program that is ready do its work. Returns the time at which it was let go again."""
    trial.start_s = time.monotonic() - started
    program.proceed()
    try:
        trial.result_ns = float(program.expect("result"))
    except Ended as ended:
        raise Died(ended) from None
    trial.kernel = tool.kernel_memory()
    released = time.monotonic()
    program.proceed()
    return released


def launch(command: Sequence[str], job: Job, env: Mapping[str, str] | None = None) -> Trial:
    """For a tool that starts the program itself, and passes its standard streams through."""
    trial, started = Trial(), time.monotonic()
    with Process(command, job.folder, env) as process:
        process.expect("ready")
        released = run_work(process, process, trial, started)
        process.finish()
        trial.outside_s = trial.start_s + time.monotonic() - released
        trial.peak_bytes = process.peak_bytes()
    return trial


def func_options(names: Iterable[str]) -> list[str]:
    return [word for name in names for word in ("--func", name)]


class Tool:
    name = ""

    def run(self, job: Job, scratch: Path) -> Trial:
        raise NotImplementedError

    def measure(self, job: Job) -> Trial:
        with tempfile.TemporaryDirectory(prefix="pmbpf-bench-") as scratch:
            trial = self.run(job, Path(scratch))
        for pattern, expected in job.calls.items():
            seen = sum(n for name, n in trial.calls.items() if fnmatchcase(name, pattern))
            if seen != expected:
                raise Failure(f"counted {seen} of {expected} calls")
        return trial

    def kills(self, job: Job) -> bool:
        """Whether the program dies under this tool, whatever is counted."""
        with tempfile.TemporaryDirectory(prefix="pmbpf-bench-") as scratch:
            try:
                self.run(job, Path(scratch))
            except Died:
                return True
        return False


class Untraced(Tool):
    name = "untraced"

    def run(self, job: Job, scratch: Path) -> Trial:
        trial = launch(job.command, job)
        trial.calls.update(job.calls)
        return trial


class Pmbpf(Tool):
    def __init__(self, path: Path, *options: str) -> None:
        self.command = [str(path), *options]
        self.name = " ".join(["pmbpf", *options])

    def run(self, job: Job, scratch: Path) -> Trial:
        output = scratch / "profile.json"
        command = [*self.command, *func_options(job.probed), "-o", str(output), *job.command]
        return self.read(launch(command, job), job, output.read_text())

    @staticmethod
    def read(trial: Trial, job: Job, dumps: str) -> Trial:
        for function in json.loads(dumps.splitlines()[-1])["functions"]:
            wall = function["counters"]["wall-ns"]
            trial.calls[function["name"]] += wall["samples"]
            trial.exits[function["name"]] = function["exit"]
            if job.wants_median and function["name"] == job.probed[0]:
                trial.median_ns = (wall["p50"], wall["p50"])
        return trial


class PmbpfAttached(Pmbpf):
    """Attaches to the program with -p. Its first dump shows that the probes are in."""

    def run(self, job: Job, scratch: Path) -> Trial:
        command = [*self.command, *func_options(job.probed), "--format", "json", "-i", "10ms"]
        with Process(job.command, job.folder) as program:
            program.expect("ready")
            trial, started = Trial(), time.monotonic()
            with Process([*command, "-p", str(program.pid)], job.folder) as pmbpf:
                pmbpf.expect("{")
                released = run_work(program, pmbpf, trial, started)
                dumps = pmbpf.finish()
                trial.outside_s = trial.start_s + time.monotonic() - released
                trial.peak_bytes = pmbpf.peak_bytes()
        return self.read(trial, job, dumps)


def funclatency_buckets(output: str) -> list[tuple[Span, int]]:
    rows = re.findall(r"(\d+) -> (\d+) +: (\d+)", output)
    return [((float(low), float(high)), int(count)) for low, high, count in rows]


class Funclatency(Tool):
    """It takes one function, and cannot launch: one copy for each attaches to the program."""

    name = "funclatency"

    def run(self, job: Job, scratch: Path) -> Trial:
        library = job.library.removeprefix("lib").partition(".so")[0] if job.library else ""
        trial, started = Trial(), time.monotonic()
        with contextlib.ExitStack() as stack:
            program = stack.enter_context(Process(job.command, job.folder))
            program.expect("ready")
            command = ["stdbuf", "-oL", "funclatency", "-p", str(program.pid)]
            copies = {
                name: stack.enter_context(Process([*command, f"{library}:{name}"], job.folder))
                for name in job.probed
            }
            for copy in copies.values():
                copy.expect("Tracing")
            released = run_work(program, copies[job.probed[0]], trial, started)
            program.finish()
            for name, copy in copies.items():
                copy.interrupt()
                buckets = funclatency_buckets(copy.finish())
                trial.calls[name] = sum(count for _, count in buckets)
                trial.peak_bytes += copy.peak_bytes()
                if job.wants_median and name == job.probed[0]:
                    trial.median_ns = weighted_median(buckets)
            trial.outside_s = trial.start_s + time.monotonic() - released
        return trial


def run_bpftrace(script: str, job: Job, scratch: Path) -> tuple[Trial, dict[str, object]]:
    output = scratch / "maps.json"
    command = ["bpftrace", "-f", "json", "-o", str(output), "-c", " ".join(job.command)]
    env = {"BPFTRACE_MAP_KEYS_MAX": "65536"} if job.wants_median else {}
    trial = launch([*command, "-e", script], job, env)
    maps: dict[str, object] = {}
    for record in map(json.loads, filter(str.strip, output.read_text().splitlines())):
        if record["type"] in ("map", "hist"):
            maps.update(record["data"])
    return trial, maps


class Bpftrace(Tool):
    """The usual script: a start time by thread, and a histogram at the return."""

    name = "bpftrace"

    def run(self, job: Job, scratch: Path) -> Trial:
        probes = []
        for index, name in enumerate(job.probed):
            start = f"@start{index}[tid]"
            # hist() has only powers of two, so a median comes from a count of each exact time.
            exact = job.wants_median and index == 0
            record = "@exact[$ns] = count()" if exact else f"@ns{index} = hist($ns)"
            probes.append(
                f'uprobe:{job.module}:"{name}" {{ {start} = nsecs; }} '
                f'uretprobe:{job.module}:"{name}" /{start}/ '
                f"{{ $ns = nsecs - {start}; {record}; delete({start}); }}"
            )
        trial, maps = run_bpftrace(" ".join(probes), job, scratch)
        for index, name in enumerate(job.probed):
            if isinstance(histogram := maps.get(f"@ns{index}"), list):
                trial.calls[name] = sum(bucket["count"] for bucket in histogram)
        if isinstance(times := maps.get("@exact"), dict):
            trial.calls[job.probed[0]] = sum(times.values())
            trial.median_ns = weighted_median(
                ((float(ns), float(ns)), count) for ns, count in times.items()
            )
        return trial


class BpftraceEntries(Tool):
    """Only counts, with half the probes: for globs, where each probe takes long to remove."""

    name = "bpftrace, entries only"

    def run(self, job: Job, scratch: Path) -> Trial:
        script = f"uprobe:{job.module}:{job.glob} {{ @calls[probe] = count(); }}"
        trial, maps = run_bpftrace(script, job, scratch)
        if isinstance(calls := maps.get("@calls"), dict):
            trial.calls.update({probe.rpartition(":")[2]: n for probe, n in calls.items()})
        return trial


class Uftrace(Tool):
    """Patches the functions inside the process, and records every call to a file."""

    name = "uftrace"

    def run(self, job: Job, scratch: Path) -> Trial:
        data = ["-d", str(scratch / "trace")]
        suffix = f"@{job.library}" if job.library else ""
        patches = [word for name in job.probed for word in ("-P", name + suffix)]
        record = ["uftrace", "record", *data, "--no-libcall", "--no-event", "--match=glob"]
        trial = launch([*record, *patches, *job.command], job)
        started = time.monotonic()
        report = self.read(["report", *data, "-f", "call"], job)
        trial.outside_s += time.monotonic() - started
        for count, name in re.findall(r"^ *(\d+) +(\S+)$", report, re.MULTILINE):
            trial.calls[name] += int(count)
        if job.wants_median and trial.calls:
            trial.median_ns = self.median(self.read(["dump", *data], job), job.probed[0])
        return trial

    @staticmethod
    def read(arguments: Sequence[str], job: Job) -> str:
        with Process(["uftrace", *arguments], job.folder) as process:
            return process.finish()

    @staticmethod
    def median(dump: str, function: str) -> Span:
        pattern = rf"(\d+)\.(\d{{9}}) +\d+: \[(?:entry|exit )\] {re.escape(function)}\("
        stamps = [int(seconds + nanos) for seconds, nanos in re.findall(pattern, dump)]
        times = (end - start for start, end in zip(stamps[::2], stamps[1::2]))
        return weighted_median(((ns, ns), 1) for ns in times)


UNTRACED = Untraced()
FUNCLATENCY, BPFTRACE, UFTRACE = Funclatency(), Bpftrace(), Uftrace()
UPROBE_PEERS = (FUNCLATENCY, BPFTRACE)
PEERS = (*UPROBE_PEERS, UFTRACE)
