"""The patch engine, beside uftrace and the uprobe engine."""

from __future__ import annotations

import json
import os
import re
import signal
import statistics
import subprocess
from pathlib import Path

from feature_servers import REQUESTS, OnRedis, PmbpfOnRedis
from harness import FAILED, Harness, Series, ratio, show, show_bytes, show_ns
from process import Failure, Process
from scale import counted_calls, sqlite_job
from tools import UFTRACE, UNTRACED, Job

PATCH = ("--engine", "patch")
SQLITE_ROWS = 50_000
LOOP_CALLS = 20_000_000
PAUSED_THREADS = 16
HEADER = ["", "Figure", "Against", "Ratio", "Target", "Result"]


def judged(harness: Harness, label: str, ours: str, base: str, share: float, most: float) -> list[str]:
    return [label, ours, base, show(share, "×"), f"≤ {most}×", harness.judge(share, most)]


def sqlite_rows(harness: Harness) -> list[list[str]]:
    job = sqlite_job(harness, SQLITE_ROWS)
    tools = (UNTRACED, harness.pmbpf(*PATCH), UFTRACE, harness.pmbpf())
    untraced, patch, uftrace, uprobe = all_series = [Series(tool, job) for tool in tools]
    harness.run(all_series[:3], harness.rounds(9))
    harness.run([uprobe], harness.rounds(3))

    def added_ns(series: Series) -> float:
        return (series.result_ns - untraced.result_ns) / counted_calls(series)

    label = f"SQLite, {show(counted_calls(patch))} calls: added to each"
    return [
        judged(
            harness,
            label,
            show_ns(added_ns(patch)),
            f"{name}: {show_ns(added_ns(peer))}",
            ratio(added_ns(patch), added_ns(peer)),
            most,
        )
        for name, peer, most in (("uftrace", uftrace, 0.4), ("uprobes", uprobe, 0.03))
    ]


def threads_row(harness: Harness) -> list[str]:
    def added_ns(untraced: Series, patch: Series) -> float:
        return patch.result_ns - untraced.result_ns

    pairs = []
    for threads in (1, 2):
        command = ["./calls", "starts_push", str(LOOP_CALLS), str(threads)]
        job = Job(harness.folder, command, {"starts_push": LOOP_CALLS * threads})
        pairs.append([Series(tool, job) for tool in (UNTRACED, harness.pmbpf(*PATCH))])
    if len(os.sched_getaffinity(0)) > 1:
        harness.run([series for pair in pairs for series in pair], harness.rounds(5))
        one, two = (added_ns(*pair) for pair in pairs)
    else:
        one = two = FAILED
    label = "2 threads in an empty function: added to a call"
    return judged(harness, label, show_ns(two), f"1 thread: {show_ns(one)}", ratio(two, one), 1.2)


def redis_row(harness: Harness) -> list[str]:
    job = Job(harness.folder, ["./redis-server"], {"setCommand": REQUESTS})
    untraced = Series(OnRedis(), job)
    patch = Series(PmbpfOnRedis(harness.pmbpf_path, *PATCH), job)
    harness.run((untraced, patch), harness.rounds(9))
    share = ratio(untraced.result_ns, patch.result_ns)
    return [
        "Redis, five functions: throughput",
        show(1e9 / patch.result_ns, "/s"),
        f"untraced: {show(1e9 / untraced.result_ns, '/s')}",
        show(share, "×"),
        "≥ 0.9×",
        harness.judge(-share, -0.9),
    ]


def longest_pause_ns(harness: Harness) -> tuple[float, float]:
    """The longest gap that a thread sees while the patches go in, and the patched functions."""
    command = [str(harness.pmbpf_path), *PATCH, "--func", "sqlite3_*", "--format", "json"]
    with Process(["./pauses", str(PAUSED_THREADS)], harness.folder) as program:
        program.expect("ready")
        with Process([*command, "--paused", "-p", str(program.pid)], harness.folder) as pmbpf:
            pmbpf.await_message("not counting yet")
            program.proceed()
            program.expect("result")
            pmbpf.send(signal.SIGUSR1)
            pmbpf.await_message("started counting")
            program.proceed()
            pause_ns = float(program.expect("result"))
            pmbpf.interrupt()
            functions = json.loads(pmbpf.finish().splitlines()[-1])["functions"]
    return pause_ns, sum(function["engine"] == "patch" for function in functions)


def pause_row(harness: Harness) -> list[str]:
    try:
        pauses = [longest_pause_ns(harness) for _ in range(harness.rounds(9))]
        pause_ns, count = map(statistics.median, zip(*pauses))
    except Failure as failure:
        harness.fail("the pause", failure)
        pause_ns = count = FAILED
    label = f"Pause at an attach: {show(count)} functions, {PAUSED_THREADS} threads"
    return [label, show_ns(pause_ns), "", "", "≤ 10 ms", harness.judge(pause_ns, 1e7)]


def library(name: str) -> Path:
    found = subprocess.run(["cc", f"-print-file-name={name}"], capture_output=True, text=True)
    return Path(found.stdout.strip())


def coverage_row(harness: Harness, file: Path) -> list[str]:
    with Process([str(harness.pmbpf_path), "list", *PATCH, str(file)], harness.folder) as pmbpf:
        total = re.search(r"^(\d+) of (\d+) can be patched", pmbpf.finish(), re.MULTILINE)
    patched, count = map(int, total.groups()) if total else (FAILED, FAILED)
    return [
        f"Functions of {file.name} that can be patched",
        show(patched),
        f"all: {show(count)}",
        f"{ratio(patched, count):.1%}",
        "≥ 97%",
        harness.judge(-ratio(patched, count), -0.97),
    ]


def memory(harness: Harness, threads: int, at_once: int, calls: int) -> tuple[float, float]:
    """What the target has resident beyond an untraced run, and pmbpf's own peak."""
    command = ["./resident", str(threads), str(at_once), str(calls)]
    job = Job(harness.folder, command, {"work": threads * calls})
    untraced, patch = (Series(tool, job) for tool in (UNTRACED, harness.pmbpf(*PATCH)))
    harness.run((untraced, patch), harness.rounds(3))
    return patch.result_ns - untraced.result_ns, patch.median(lambda trial: trial.peak_bytes)


def memory_rows(harness: Harness) -> list[list[str]]:
    base = memory(harness, 1_000, 1, 1_000)
    longer = {
        "10 times the calls": memory(harness, 1_000, 1, 10_000),
        "10 times the threads, one at a time": memory(harness, 10_000, 1, 100),
    }
    live_bytes = (memory(harness, 1_000, 1_000, 1_000)[0] - memory(harness, 100, 100, 1_000)[0]) / 900
    return [
        *(
            judged(
                harness,
                f"Memory of pmbpf and in the target: {label}",
                show_bytes(sum(figures)),
                show_bytes(sum(base)),
                ratio(sum(figures), sum(base)),
                1.05,
            )
            for label, figures in longer.items()
        ),
        ["Memory for a live thread", show(live_bytes / 1000, " kB"), "", "", "", ""],
    ]


def patch(harness: Harness) -> None:
    """The patch engine"""
    files = [*map(library, ("libsqlite3.so.0", "libc.so.6", "libstdc++.so.6"))]
    rows = [
        *sqlite_rows(harness),
        threads_row(harness),
        redis_row(harness),
        pause_row(harness),
        *(coverage_row(harness, file) for file in (*files, harness.folder / "redis-server")),
        *memory_rows(harness),
    ]
    harness.report(
        "Medians. SQLite has every `sqlite3_*` function measured, and each tool's added time is "
        "divided by the calls that it timed. The pause is the longest gap that one of the target's "
        "threads sees on its clock.",
        HEADER,
        rows,
    )


SECTIONS = {"patch": patch}
