"""A real server's throughput, and what a pmbpf that runs for long uses itself."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import FAILED, Harness, Series, against_best, ratio, show, show_bytes, show_ns
from loaded import LOOPBACK, Redis, free_port, on_cpu
from process import Failure, Process
from tools import Job, Tool, Trial, func_options, funclatency_buckets

REQUESTS = 100_000
WATCHED_FUNCTIONS = 280
WATCH_S = 15
THREADS_A_MINUTE = 1_000
CALLS_A_THREAD = 100


def cpu_ns(pid: int) -> int:
    """Of all its threads that are still there."""
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in tasks)


class OnRedis(Tool):
    """Redis alone. A subclass attaches a tool to it."""

    name = "untraced"

    @contextlib.contextmanager
    def attached(self, job: Job, pid: int, trial: Trial) -> Iterator[None]:
        yield
        trial.calls.update(job.calls)

    def run(self, job: Job, scratch: Path) -> Trial:
        trial, port = Trial(), str(free_port())
        server = [*on_cpu(0), *job.command, "--bind", LOOPBACK, "--port", port, "--save", ""]
        load = ["redis-benchmark", "-h", LOOPBACK, "-p", port, "-t", "set", "-n", str(REQUESTS)]
        with Process([*server, "--dir", str(scratch)], job.folder) as redis:
            while "Ready to accept" not in redis.expect(""):
                pass
            with self.attached(job, redis.pid, trial):
                with Process([*on_cpu(-1), *load, "--csv"], job.folder) as client:
                    trial.result_ns = 1e9 / float(client.expect('"SET","').partition('"')[0])
        return trial


class PmbpfOnRedis(OnRedis):
    def __init__(self, path: Path, *options: str) -> None:
        self.command = [str(path), *options, "--format", "json", "-i", "1"]
        self.name = " ".join(["pmbpf", *options])

    @contextlib.contextmanager
    def attached(self, job: Job, pid: int, trial: Trial) -> Iterator[None]:
        command = [*self.command, *func_options(Redis.functions), "-p", str(pid)]
        with Process(command, job.folder) as pmbpf:
            pmbpf.expect("{")
            yield
            pmbpf.interrupt()
            for function in json.loads(pmbpf.finish().splitlines()[-1])["functions"]:
                trial.calls[function["name"]] += function["returned"]
                trial.exits[function["name"]] = function["exit"]


class BpftraceOnRedis(OnRedis):
    name = "bpftrace"

    @contextlib.contextmanager
    def attached(self, job: Job, pid: int, trial: Trial) -> Iterator[None]:
        probes = [
            f"uprobe:{job.module}:{name} {{ @start_{name}[tid] = nsecs; }} "
            f"uretprobe:{job.module}:{name} /@start_{name}[tid]/ "
            f"{{ @{name} = hist(nsecs - @start_{name}[tid]); delete(@start_{name}[tid]); }}"
            for name in Redis.functions
        ]
        # It prints nothing from a probe until all of them are in place.
        script = " ".join([*probes, 'interval:s:1 { printf("ready"); }'])
        command = ["bpftrace", "-B", "none", "-f", "json", "-p", str(pid), "-e", script]
        with Process(command, job.folder) as bpftrace:
            bpftrace.expect('{"type": "printf"')
            yield
            bpftrace.interrupt()
            for record in map(json.loads, filter(str.strip, bpftrace.finish().splitlines())):
                for name, buckets in record["data"].items() if record["type"] == "hist" else ():
                    trial.calls[name[1:]] = sum(bucket["count"] for bucket in buckets)


class FunclatencyOnRedis(OnRedis):
    """One copy for each function."""

    name = "funclatency"

    @contextlib.contextmanager
    def attached(self, job: Job, pid: int, trial: Trial) -> Iterator[None]:
        command = ["stdbuf", "-oL", "funclatency", "-p", str(pid)]
        with contextlib.ExitStack() as stack:
            copies = {
                name: stack.enter_context(Process([*command, f":{name}"], job.folder))
                for name in Redis.functions
            }
            for copy in copies.values():
                copy.expect("Tracing")
            yield
            for name, copy in copies.items():
                copy.interrupt()
                trial.calls[name] = sum(count for _, count in funclatency_buckets(copy.finish()))


def redis(harness: Harness) -> None:
    """Redis, with five functions measured"""
    job = Job(harness.folder, ["./redis-server"], {"setCommand": REQUESTS})
    tools = (
        OnRedis(),
        PmbpfOnRedis(harness.pmbpf_path),
        PmbpfOnRedis(harness.pmbpf_path, "--exit", "return-site"),
        PmbpfOnRedis(harness.pmbpf_path, "--exit", "uretprobe"),
        FunclatencyOnRedis(),
        BpftraceOnRedis(),
    )
    untraced, auto, sites, forced, *peers = all_series = [Series(tool, job) for tool in tools]
    rounds = harness.rounds(3)
    harness.run(all_series, rounds)

    def added_ns(series: Series) -> float:
        return series.result_ns - untraced.result_ns

    def row(series: Series) -> list[str]:
        exits = Counter(series.trials[0].exits.values() if series.trials else ())
        best = against_best(added_ns(series), {peer.tool.name: added_ns(peer) for peer in peers})
        return [
            series.tool.name,
            ", ".join(f"{count} {kind}" for kind, count in sorted(exits.items())),
            show(1e9 / series.result_ns),
            show(ratio(untraced.result_ns, series.result_ns), "×"),
            show_ns(added_ns(series)) if series is not untraced else "",
            str(best) if series in (auto, sites, forced) else "",
            *(["≤ 1×", harness.judge(best.share, 1)] if series is auto else ["", ""]),
            "cuts a crash report's backtrace short" if series in (forced, *peers) else "",
        ]

    harness.report(
        f"`redis-benchmark -t set -n {REQUESTS}` on loopback, with server and client on a CPU "
        f"each; medians of {rounds} rounds. The functions are "
        f"{', '.join(f'`{name}`' for name in Redis.functions)}. The peers use uretprobes, and read "
        "only a clock. uftrace cannot attach to a running server.",
        ["Tool", "Exits", "Requests a second", "Of untraced", "Added to each", "To the best peer"]
        + ["Target", "Result", "Unsafe"],
        map(row, all_series),
    )


def scrape(port: int) -> str:
    try:
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, port, timeout=30)) as server:
            server.request("GET", "/metrics")
            return server.getresponse().read().decode()
    except OSError as error:
        raise Failure(f"a scrape failed: {error}") from None


def watching_share(harness: Harness, command: Sequence[str], port: int | None = None) -> float:
    """The tool's CPU time over the wall time, from the start of the program's work."""
    try:
        # bpftrace allows 512 probes, and takes a tenth of a second to remove each.
        with Process(command, harness.folder, {"BPFTRACE_MAX_PROBES": "1000"}, 300) as tool:
            tool.expect("ready")
            started_ns, used_ns = time.monotonic_ns(), cpu_ns(tool.pid)
            tool.proceed()
            for second in range(1, WATCH_S + 1):
                if port:
                    scrape(port)
                time.sleep(max(second - (time.monotonic_ns() - started_ns) / 1e9, 0))
            share = (cpu_ns(tool.pid) - used_ns) / (time.monotonic_ns() - started_ns)
            tool.expect("result")
            tool.proceed()
            tool.finish()
            return share
    except Failure as failure:
        harness.fail(" ".join([Path(command[0]).name, *command[1:5]]), failure)
        return FAILED


def histograms_script(module: str, names: Sequence[str]) -> str:
    """For bpftrace: it prints a histogram of each function's times every second."""
    entries, returns = (
        ",".join(f"{kind}:{module}:{name}" for name in names) for kind in ("uprobe", "uretprobe")
    )
    return (
        f"{entries} {{ $depth = @depth[tid] + 1; @depth[tid] = $depth; "
        "@name[tid, $depth] = probe; @start[tid, $depth] = nsecs; } "
        f"{returns} {{ $depth = @depth[tid]; @depth[tid] = $depth - 1; "
        "@ns[@name[tid, $depth]] = hist(nsecs - @start[tid, $depth]); } "
        "interval:s:1 { print(@ns); }"
    )


def own_cpu(harness: Harness) -> None:
    """pmbpf's own CPU time"""
    symbols = subprocess.check_output(["nm", harness.folder / "calls"], text=True)
    many = re.findall(r"\bmany_\d+$", symbols, re.MULTILINE)[:WATCHED_FUNCTIONS]
    calls = ["./calls", "many", "1000000", str(len(os.sched_getaffinity(0)))]
    jobs = {
        "All `sqlite3_*`": (["./sqlite", "30000"], "./libsqlite3.so.0", ["sqlite3_*"]),
        f"{WATCHED_FUNCTIONS} functions, all called": (calls, calls[0], many),
    }
    rows = []

    def add_row(label: str, share: float, peer_share: float | None = None) -> None:
        peer = ["", ""]
        if peer_share is not None:
            peer = [show(100 * peer_share, "%"), show(ratio(share, peer_share), "×")]
        rows.append([label, show(100 * share, "%"), *peer, "≤ 1%", harness.judge(share, 0.01)])

    for label, (program, module, names) in jobs.items():
        common = ["-o", os.devnull, *func_options(names), *program]
        script = ["-o", os.devnull, "-c", " ".join(program), "-e", histograms_script(module, names)]
        for output, ours, theirs in (("a table", "table", "text"), ("JSON", "json", "json")):
            pmbpf = [str(harness.pmbpf_path), "-i", "1", "--format", ours, *common]
            commands = (pmbpf, ["bpftrace", "-f", theirs, *script])
            add_row(f"{label}: {output}", *(watching_share(harness, each) for each in commands))
        port = free_port()
        listening = [str(harness.pmbpf_path), "--listen", f":{port}", *common]
        add_row(f"{label}: a scrape", watching_share(harness, listening, port))
    harness.report(
        f"As a share of one CPU, over {WATCH_S} s, with one dump or one scrape every second. "
        "bpftrace prints a histogram of each function's wall time, by powers of two, and is safe "
        "in these programs. funclatency takes only one function, and no peer serves metrics.",
        ["", "pmbpf", "bpftrace", "Ratio", "Target", "Result"],
        rows,
    )


def memory_now(pmbpf: Process) -> tuple[float, float]:
    status = Path(f"/proc/{pmbpf.pid}/status").read_text()
    resident_kib = int(status.partition("VmRSS:")[2].split()[0])
    return resident_kib * 1024, pmbpf.kernel_memory().total_bytes


def soak_memory(harness: Harness, minutes: int) -> list[tuple[float, float]]:
    """The process's and the kernel's bytes at the end of each minute."""
    port, sizes = free_port(), []
    options = ["--func", "serve", "--slowest", "10", "-i", "1", "--format", "json"]
    program = ["./churn", str(THREADS_A_MINUTE), "60000"]
    command = [str(harness.pmbpf_path), *options, "-o", os.devnull, "--listen", f":{port}"]
    with Process([*command, *program], harness.folder, deadline_s=120 * minutes) as pmbpf:
        pmbpf.expect("ready")
        for _ in range(minutes):
            pmbpf.proceed()
            for _ in range(11):
                scrape(port)
                time.sleep(5)
            calls = CALLS_A_THREAD * int(float(pmbpf.expect("result")))
            if not re.search(rf"^pmbpf_returned_calls_total\S* {calls}$", scrape(port), re.M):
                raise Failure(f"it did not count {calls} calls")
            sizes.append(memory_now(pmbpf))
    return sizes


def soak(harness: Harness) -> None:
    """Memory over a long run"""
    minutes = harness.rounds(10)
    try:
        sizes = soak_memory(harness, minutes)
    except Failure as failure:
        harness.fail("pmbpf on `./churn`", failure)
        sizes = [(FAILED, FAILED)]
    rows = []
    for label, series in zip(("Process", "Kernel"), zip(*sizes)):
        growth = ratio(max(series), series[0])
        figures = map(show_bytes, (series[0], series[-1], max(series)))
        rows.append([label, *figures, show(growth, "×"), "≤ 1.05×", harness.judge(growth, 1.05)])
    harness.report(
        f"{minutes * THREADS_A_MINUTE:,} short-lived threads in {minutes} minutes, with "
        "`--slowest 10`, a JSON dump every second and a scrape every five. pmbpf's resident size, "
        "and its BPF maps and programs, are read every minute.",
        ["", "First minute", "Last", "Most", "Growth", "Target", "Result"],
        rows,
    )


SECTIONS = {"redis": redis, "own-cpu": own_cpu, "soak": soak}
