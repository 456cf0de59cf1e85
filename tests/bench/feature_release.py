"""What a call and a start cost, against the latest release."""

from __future__ import annotations

from cost import CALLS, shape_job
from harness import Harness, Series, ratio, show, show_ns, show_s
from scale import SQLITE_ROWS, counted_calls, outside_s, sqlite_job
from tools import UNTRACED, Job, Pmbpf

MOST = 1.1


def release(harness: Harness) -> None:
    """Against the latest release"""
    folder, push = harness.folder, {"starts_push": CALLS}
    jobs = {
        "`push`": shape_job(harness, "starts_push"),
        "`endbr64; push`": shape_job(harness, "starts_endbr"),
        "`mov`, with nothing emulated": shape_job(harness, "starts_mov"),
        "C++, calls code that can throw": Job(folder, ["./cxx", "caller", str(CALLS)], {"caller": CALLS}),
        "SQLite, all `sqlite3_*`": sqlite_job(harness, SQLITE_ROWS),
        "`push`, in a program that can fork and load code": Job(
            folder, ["./calls-forks", "starts_push", str(CALLS), "1"], push
        ),
    }
    tools = (UNTRACED, harness.pmbpf(), Pmbpf(folder / "release" / "build" / "pmbpf"))
    table = {label: [Series(tool, job) for tool in tools] for label, job in jobs.items()}
    rounds = harness.rounds(11)
    harness.run((series for row in table.values() for series in row), rounds)
    rows = []
    for label, (untraced, now, before) in table.items():
        # SQLite's result is the time of the whole run, and the others' that of one call.
        calls = counted_calls(now) if now.job.glob else 1
        now_ns, before_ns = ((each.result_ns - untraced.result_ns) / calls for each in (now, before))
        share = ratio(now_ns, before_ns)
        rows.append(
            [
                label,
                show_ns(now_ns),
                show_ns(before_ns),
                show(share, "×"),
                f"≤ {MOST}×",
                harness.judge(share, MOST),
                f"{show_s(outside_s(now))}, {show_s(outside_s(before))}",
            ]
        )
    harness.report(
        f"Added time per call; medians of {rounds} rounds. The last column is the time to attach, "
        "detach and report, now and in the release.",
        ["Function", "pmbpf", "The release", "Ratio", "Target", "Result", "Around the run"],
        rows,
    )


SECTIONS = {"release": release}
