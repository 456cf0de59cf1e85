"""Start-up, many functions, large files, and memory."""

from __future__ import annotations

import os
import re
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from harness import FAILED, MB, Harness, Series, least, ratio, show, show_bytes, show_ns, show_s
from process import Failure, Process
from tools import PEERS, UFTRACE, UNTRACED, BpftraceEntries, Job, Trial

SQLITE_ROWS = 3_000
MANY_CPUS = 256
MAPS_HEADER = Path(__file__).parents[2] / "include" / "maps.h"


def outside_s(series: Series) -> float:
    return series.median(lambda trial: trial.outside_s)


def counted_calls(series: Series) -> float:
    return series.median(lambda trial: trial.calls.total())


def llvm_library(harness: Harness) -> Path:
    return next(harness.folder.glob("libLLVM-*"))


def sqlite_job(harness: Harness, rows: int) -> Job:
    calls = {"sqlite3_bind_double": rows}
    return Job(harness.folder, ["./sqlite", str(rows)], calls, "sqlite3_*", "libsqlite3.so.0")


def start(harness: Harness) -> None:
    """Start-up"""
    trivial = Job(harness.folder, ["./calls", "starts_push", "1", "1"], {"starts_push": 1})
    library = llvm_library(harness).name
    large = Job(harness.folder, ["./llvm"], {"LLVMContextCreate": 1}, library=library)
    tools = (harness.pmbpf(), *PEERS)
    on_trivial, on_large = ([Series(tool, job) for tool in tools] for job in (trivial, large))
    rounds = harness.rounds(5)
    harness.run((*on_trivial, *on_large), rounds)
    whole_s = [outside_s(series) for series in on_trivial]
    ready_s = [series.median(lambda trial: trial.start_s) for series in on_large]
    share = ratio(whole_s[0], least(*whole_s[1:3]))
    harness.report(
        f"One function, called once; medians of {rounds} rounds. The ratio is to the faster of "
        "funclatency and bpftrace.",
        ["", *(tool.name for tool in tools), "Ratio", "Target", "Result"],
        [
            [
                "Start to report, trivial program",
                *map(show_s, whole_s),
                show(share, "×"),
                "≤ 300 ms, ≤ 1×",
                harness.judge(share, 1, also=whole_s[0] <= 0.3),
            ],
            [
                f"Start to `main`, function in {library}",
                *map(show_s, ready_s),
                show(ratio(ready_s[0], least(*ready_s[1:3])), "×"),
                "≤ 2 s",
                harness.judge(ready_s[0], 2),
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

    harness.report(
        f"{SQLITE_ROWS:,} rows are inserted, indexed and queried, in {show_ns(untraced.result_ns)} "
        f"untraced; medians of {rounds} rounds. bpftrace runs once, and without return probes, "
        "because it takes so long to detach. funclatency takes only one function.",
        ["Tool", "Calls counted", "Added run time", "Attach, detach and report", "Memory"],
        [
            [
                series.tool.name,
                show(counted_calls(series)),
                show_ns(added_ns(series)),
                show_s(outside_s(series)),
                show_bytes(series.memory_bytes),
            ]
            for series in (slid, first_bytes, bpftrace, uftrace)
        ],
    )
    share = ratio(added_ns(slid), added_ns(first_bytes))
    same_calls = counted_calls(slid) == counted_calls(first_bytes)
    probed = show(slid.median(lambda trial: len(trial.exits)))
    harness.report(
        "`--no-slide` puts the same probes at the functions' first bytes.",
        ["", "pmbpf", "Target", "Result"],
        [
            [
                "Added run time against `--no-slide`",
                show(share, "×"),
                "≤ 0.25×, same calls",
                harness.judge(share, 0.25, also=same_calls),
            ],
            [
                f"Attach plus detach, {probed} functions",
                show_s(outside_s(slid)),
                "≤ 1 s",
                harness.judge(outside_s(slid), 1),
            ],
        ],
    )


def thousand_job(harness: Harness, cpus: int) -> Job:
    calls = 20_000
    command = ["./calls", "many", str(calls), str(cpus)]
    return Job(harness.folder, command, {"many_*": calls * cpus})


def shard_limit() -> int:
    match = re.search(r"#define MAX_SHARDS (\d+)", MAPS_HEADER.read_text())
    return int(match[1]) if match else MANY_CPUS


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
    short, long, one, several = all_series = [Series(harness.pmbpf(), job) for job in jobs]
    harness.run(all_series, harness.rounds(1))

    def kernel_bytes(trial: Trial) -> float:
        return trial.kernel.total_bytes

    def row(label: str, series: Series, *verdict: str) -> list[str]:
        process_bytes = series.median(lambda trial: trial.peak_bytes)
        figures = (process_bytes, series.median(kernel_bytes), series.memory_bytes)
        return [label, *map(show_bytes, figures), *(verdict or ("", ""))]

    growth = ratio(long.memory_bytes, short.memory_bytes)
    estimate = estimate_on_many_cpus(one, several, cpus)
    harness.report(
        "pmbpf's peak resident size, and its BPF maps and programs when the work ends. The last "
        f"row is an estimate: the growth from one CPU to {cpus}, carried on to the "
        f"{shard_limit()} shards that CPUs share, and per-CPU maps times {MANY_CPUS}.",
        ["", "Process", "Kernel", "Together", "Target", "Result"],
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
                f"≤ {most_s} s" + (f", ≤ {most_mb:,} MB" if most_mb else ""),
                harness.judge(seconds, most_s, also=not most_mb or peak <= most_mb * MB),
            ]
        )
    harness.report(
        f"Time and peak resident size; medians of {rounds} rounds. pmbpf plans every function's "
        "probes, while bpftrace prints only names.",
        ["File", "`pmbpf list`", "`bpftrace -l`", "Target", "Result"],
        rows,
    )
