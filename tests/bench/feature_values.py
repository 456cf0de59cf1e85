"""What --key and --why add to a call."""

from __future__ import annotations

from pathlib import Path

from cost import Comparison, run
from harness import Harness, ratio, show, show_ns
from tools import Job, Tool, Trial, run_bpftrace

CALLS = 100_000
KEYS = 16
FUNCTION = "starts_push"


class KeyedBpftrace(Tool):
    """A start time and the argument by thread, and a histogram for each value at the return."""

    name = "bpftrace"

    def run(self, job: Job, scratch: Path) -> Trial:
        script = (
            f"uprobe:{job.module}:{FUNCTION} {{ @start[tid] = nsecs; @key[tid] = arg0; }} "
            f"uretprobe:{job.module}:{FUNCTION} /@start[tid]/ "
            "{ @ns[@key[tid]] = hist(nsecs - @start[tid]); delete(@start[tid]); delete(@key[tid]); }"
        )
        trial, maps = run_bpftrace(script, job, scratch)
        if isinstance(histograms := maps.get("@ns"), dict):
            trial.calls[FUNCTION] = sum(row["count"] for rows in histograms.values() for row in rows)
        return trial


def values(harness: Harness) -> None:
    """Keys, and the inside of slow calls"""
    exit_kind = ("--exit", "uretprobe")
    plain, keyed = harness.pmbpf(*exit_kind), harness.pmbpf(*exit_kind, "--key", "arg0")
    why = harness.pmbpf(*exit_kind, "--slower-than", "50ms", "--why")
    patch = harness.pmbpf("--engine", "patch")
    keyed_patch = harness.pmbpf("--engine", "patch", "--key", "arg0")
    peer = KeyedBpftrace()

    def comparison(calls: int, *tools: Tool) -> Comparison:
        command = ["./calls", FUNCTION, str(calls), "1", str(KEYS)]
        return Comparison(Job(harness.folder, command, {FUNCTION: calls}), tools)

    uprobes = comparison(CALLS, plain, keyed, why, peer)
    patches = comparison(50 * CALLS, patch, keyed_patch)
    rounds = harness.rounds(11)
    run(harness, (uprobes, patches), rounds)

    def row(label: str, each: Comparison, ours: Tool, base: Tool, most: float) -> list[str]:
        ours_ns, base_ns = each.added_ns(ours.name), each.added_ns(base.name)
        share = ratio(ours_ns, base_ns)
        against = f"{'bpftrace' if base is peer else 'without it'}: {show_ns(base_ns)}"
        verdict = harness.judge(share, most)
        return [label, show_ns(ours_ns), against, show(share, "×"), f"≤ {most}×", verdict]

    harness.report(
        f"Added time per call of an empty function, whose argument has {KEYS} values; medians of "
        f"{rounds} rounds. With uprobes, pmbpf and bpftrace both see the return by a uretprobe.",
        ["", "Figure", "Against", "Ratio", "Target", "Result"],
        [
            row("`--key arg0`", uprobes, keyed, plain, 1.15),
            row("`--key arg0`", uprobes, keyed, peer, 1),
            row("`--key arg0`, with patches", patches, keyed_patch, patch, 1.15),
            row("`--why`, under the threshold", uprobes, why, plain, 1.15),
        ],
    )


SECTIONS = {"values": values}
