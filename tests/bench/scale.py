"""Start-up, many functions, large files, and memory."""

from __future__ import annotations

import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import (
    BEST_COLUMNS,
    FAILED,
    MB,
    Harness,
    Series,
    Show,
    against_best,
    against_peers,
    ratio,
    show,
    show_bytes,
    show_ns,
    show_s,
)
from process import Failure, Process
from tools import PEERS, UFTRACE, UNTRACED, BpftraceEntries, Job, Trial

SQLITE_ROWS = 3_000
MANY_CPUS = 256
HEADERS = Path(__file__).parents[2] / "include"


def outside_s(series: Series) -> float:
    return series.median(lambda trial: trial.outside_s)


def counted_calls(series: Series) -> float:
    return series.median(lambda trial: trial.calls.total())


def llvm_library(harness: Harness) -> Path:
    return next(harness.folder.glob("libLLVM-*"))


def sqlite_job(harness: Harness, rows: int) -> Job:
    calls = {"sqlite3_bind_double": rows}
    return Job(harness.folder, ["./sqlite", str(rows)], calls, "sqlite3_*", "libsqlite3.so.0")


def trivial_job(harness: Harness) -> Job:
    return Job(harness.folder, ["./calls", "starts_push", "1", "1"], {"starts_push": 1})


def llvm_job(harness: Harness) -> Job:
    library = llvm_library(harness).name
    return Job(harness.folder, ["./llvm"], {"LLVMContextCreate": 1}, library=library)


def start(harness: Harness) -> None:
    """Start-up"""
    trivial, large = trivial_job(harness), llvm_job(harness)
    tools = (harness.pmbpf(), *PEERS)
    on_trivial, on_large = ([Series(tool, job) for tool in tools] for job in (trivial, large))
    rounds = harness.rounds(5)
    harness.run((*on_trivial, *on_large), rounds)
    whole_s = {series.tool.name: outside_s(series) for series in on_trivial}
    ready_s = {series.tool.name: series.median(lambda trial: trial.start_s) for series in on_large}

    def cells(figures_s: dict[str, float]) -> list[str]:
        return [*map(show_s, figures_s.values()), *map(str, against_peers(figures_s))]

    _, with_uprobes = against_peers(whole_s)
    harness.report(
        f"One function, called once; medians of {rounds} rounds. The target of 1× is for the "
        "ratio to the best peer with uprobes. No peer is unsafe for these functions.",
        ["", *whole_s, *BEST_COLUMNS, "Target", "Result"],
        [
            [
                "Start to report, trivial program",
                *cells(whole_s),
                "≤ 300 ms, ≤ 1×",
                harness.judge(with_uprobes.share, 1, also=whole_s["pmbpf"] <= 0.3),
            ],
            [
                f"Start to `main`, function in {large.library}",
                *cells(ready_s),
                "≤ 2 s",
                harness.judge(ready_s["pmbpf"], 2),
            ],
        ],
    )


def sqlite(harness: Harness) -> None:
    """SQLite, with every `sqlite3_*` function measured"""
    job = sqlite_job(harness, SQLITE_ROWS)
    tools = (UNTRACED, harness.pmbpf(), harness.pmbpf("--no-slide"), UFTRACE, BpftraceEntries())
    untraced, slid, first_bytes, uftrace, bpftrace = (Series(tool, job) for tool in tools)
    rounds = harness.rounds(5)
    harness.run((untraced, slid, first_bytes, uftrace), rounds)
    harness.run([bpftrace], 1)

    def added_ns(series: Series) -> float:
        return series.result_ns - untraced.result_ns

    shown = (slid, first_bytes, bpftrace, uftrace)

    def cells(figure: Callable[[Series], float], shows: Show) -> list[str]:
        peers = {series.tool.name: figure(series) for series in (bpftrace, uftrace)}
        return [*(shows(figure(each)) for each in shown), str(against_best(figure(slid), peers))]

    share = ratio(added_ns(slid), added_ns(first_bytes))
    same_calls = counted_calls(slid) == counted_calls(first_bytes)
    harness.report(
        f"{SQLITE_ROWS:,} rows are inserted, indexed and queried, in {show_ns(untraced.result_ns)} "
        f"untraced, with {show(slid.median(lambda trial: len(trial.exits)))} functions measured; "
        f"medians of {rounds} rounds. `--no-slide` puts the same probes at the functions' first "
        "bytes. bpftrace runs once, and without return probes, because it takes so long to detach. "
        "funclatency takes only one function.",
        ["", *(series.tool.name for series in shown), BEST_COLUMNS[0], "Target", "Result"],
        [
            ["Calls counted", *(show(counted_calls(series)) for series in shown), "", "", ""],
            [
                "Added run time",
                *cells(added_ns, show_ns),
                "≤ 0.25× `--no-slide`, same calls",
                f"{show(share, '×')}, {harness.judge(share, 0.25, also=same_calls)}",
            ],
            [
                "Attach, detach and report",
                *cells(outside_s, show_s),
                "≤ 1 s",
                harness.judge(outside_s(slid), 1),
            ],
            ["Memory", *cells(lambda series: series.memory_bytes, show_bytes), "", ""],
        ],
    )


def thousand_job(harness: Harness, cpus: int) -> Job:
    calls = 20_000
    command = ["./calls", "many", str(calls), str(cpus)]
    return Job(harness.folder, command, {"many_*": calls * cpus})


def shard_limit() -> int:
    text = "".join(header.read_text() for header in HEADERS.glob("*.h"))
    (limit,) = re.findall(r"#define MAX_SHARDS (\d+)", text)
    return int(limit)


def estimate_on_many_cpus(one: Series, several: Series, cpus: int) -> float:
    """Totals grow with each CPU in use up to the shard limit, and per-CPU maps with every CPU."""
    shard_bytes = ratio(several.memory_bytes - one.memory_bytes, min(cpus, shard_limit()) - 1)
    per_cpu_bytes = one.median(lambda trial: trial.kernel.per_cpu_bytes) / (os.cpu_count() or 1)
    return one.memory_bytes + max(shard_bytes, 0) * (shard_limit() - 1) + per_cpu_bytes * MANY_CPUS


def memory(harness: Harness) -> None:
    """Memory"""
    cpus = len(os.sched_getaffinity(0))
    jobs = (
        sqlite_job(harness, SQLITE_ROWS),
        sqlite_job(harness, 10 * SQLITE_ROWS),
        thousand_job(harness, 1),
        thousand_job(harness, cpus),
    )
    short, long, one, several = ours = [Series(harness.pmbpf(), job) for job in jobs]
    peers = [Series(UFTRACE, job) for job in jobs]
    harness.run(ours + peers, harness.rounds(1))

    def kernel_bytes(trial: Trial) -> float:
        return trial.kernel.total_bytes

    def row(label: str, series: Series, *verdict: str) -> list[str]:
        process_bytes = series.median(lambda trial: trial.peak_bytes)
        peer_bytes = next(peer for peer in peers if peer.job is series.job).memory_bytes
        figures = (process_bytes, series.median(kernel_bytes), series.memory_bytes, peer_bytes)
        share = show(ratio(series.memory_bytes, peer_bytes), "×")
        return [label, *map(show_bytes, figures), share, *(verdict or ("", ""))]

    growth = ratio(long.memory_bytes, short.memory_bytes)
    estimate = estimate_on_many_cpus(one, several, cpus)
    harness.report(
        "pmbpf's peak resident size, and its BPF maps and programs when the work ends. The last "
        f"row is an estimate: the growth from one CPU to {cpus}, carried on to the "
        f"{shard_limit()} shards that CPUs share, and per-CPU maps times {MANY_CPUS}. uftrace is "
        "the peer that needs least; its figure leaves out the file to which it writes every call.",
        ["", "Process", "Kernel", "Together", "uftrace", "Ratio", "Target", "Result"],
        [
            row(
                f"All `sqlite3_*`, {show(counted_calls(short))} calls",
                short,
                "≤ 50 MB",
                harness.judge(short.memory_bytes, 50 * MB),
            ),
            row(
                f"The same, {show(counted_calls(long))} calls: {show(growth, '×')}",
                long,
                "≤ 1.05×",
                harness.judge(growth, 1.05),
            ),
            row("1,000 functions, called on 1 CPU", one),
            row(f"The same on {cpus} CPUs", several),
            [
                f"The same on {MANY_CPUS} CPUs, estimated",
                "",
                "",
                show_bytes(estimate),
                "",
                "",
                "≤ 1,000 MB",
                harness.judge(estimate, 1000 * MB),
            ],
        ],
    )


def time_listing(harness: Harness, command: Sequence[str], function: str) -> tuple[float, float]:
    """The seconds and the peak bytes of a command that must name the function."""
    started = time.monotonic()
    try:
        with Process(command, harness.folder) as process:
            if function not in process.finish():
                raise Failure(f"{function} is not in its list")
            return time.monotonic() - started, process.peak_bytes()
    except Failure as failure:
        harness.fail(f"`{' '.join(command)}`", failure)
        return FAILED, FAILED


def median_listing(runs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    if (FAILED, FAILED) in runs:
        return FAILED, FAILED
    return statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs)


def listing(harness: Harness) -> None:
    """Listing what can be probed"""
    found = subprocess.check_output(["cc", "-print-file-name=libc.so.6"], text=True)
    files = [
        (Path(found.strip()).resolve(), "getaddrinfo", 1, None),
        (llvm_library(harness), "LLVMContextCreate", 10, 1000),
    ]
    rounds = harness.rounds(3)
    rows = []
    for path, function, most_s, most_mb in files:
        commands = (
            [str(harness.pmbpf_path), "list", str(path)],
            ["bpftrace", "-l", f"uprobe:{path}:*"],
        )
        runs = [[time_listing(harness, each, function) for each in commands] for _ in range(rounds)]
        (seconds, peak), (peer_seconds, peer_peak) = map(median_listing, zip(*runs))
        rows.append(
            [
                path.name,
                f"{show_s(seconds)}, {show_bytes(peak)}",
                f"{show_s(peer_seconds)}, {show_bytes(peer_peak)}",
                f"{show(ratio(seconds, peer_seconds), '×')}, {show(ratio(peak, peer_peak), '×')}",
                f"≤ {most_s} s" + (f", ≤ {most_mb:,} MB" if most_mb else ""),
                harness.judge(seconds, most_s, also=not most_mb or peak <= most_mb * MB),
            ]
        )
    harness.report(
        f"Time and peak resident size; medians of {rounds} rounds. pmbpf plans every function's "
        "probes, while bpftrace prints only names.",
        ["File", "`pmbpf list`", "`bpftrace -l`", "Ratios", "Target", "Result"],
        rows,
    )
