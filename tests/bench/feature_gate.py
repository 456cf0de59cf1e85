"""How often `pmbpf diff --fail-above 5%` is right about a function of 20 µs."""

from __future__ import annotations

import json
import statistics
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from harness import FAILED, Harness, show_ns
from process import DEADLINE_S, Failure

COMPARISONS = 20
CALLS = 2000
RUNS = 5
CALL_NS = 20_000
# Each profile of a round, and its build. `again` measures the base a second time.
BUILDS = {"base": "base", "again": "base", "more": "more", "stepped": "more-stepped"}


@dataclass
class Case:
    label: str
    old: str
    new: str
    is_regression: bool
    failures: int = 0
    rows: list[dict] = field(default_factory=list)


def execute(*command: object, statuses: tuple[int, ...] = (0,)) -> subprocess.CompletedProcess[str]:
    try:
        result = subprocess.run(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=DEADLINE_S,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"no answer in {DEADLINE_S} s") from None
    if result.returncode not in statuses:
        raise Failure(f"exit status {result.returncode}: {result.stderr.strip()[-160:]}")
    return result


def measure(harness: Harness, build: str, steps: int, path: Path) -> float:
    """Returns what was taken out of each call for its probes."""
    program = harness.folder / f"gate-{build}"
    execute(harness.pmbpf_path, "--repeat", RUNS, "-f", "work", "-o", path, program, CALLS, steps)
    (function,) = json.loads(path.read_text())["functions"]
    if function["returned"] != RUNS * CALLS:
        raise Failure(f"saw {function['returned']} calls of {RUNS * CALLS}")
    return float(function["counters"]["cpu-ns"]["subtracted"] / function["returned"])


def compare(harness: Harness, case: Case, folder: Path) -> None:
    profiles = (folder / f"{name}.json" for name in (case.old, case.new))
    options = ("--fail-above", "5%", "--format", "json")
    result = execute(harness.pmbpf_path, "diff", *options, *profiles, statuses=(0, 1))
    case.failures += result.returncode
    case.rows += json.loads(result.stdout)["functions"]


def cells(harness: Harness, case: Case, count: int) -> list[str]:
    allowed = count // COMPARISONS
    target = f"≥ {count - allowed}" if case.is_regression else f"≤ {allowed}"
    if len(case.rows) < count:
        return [case.label, "failed", "", "", target, harness.judge(FAILED, allowed)]
    verdicts = [row["verdict"] for row in case.rows]
    mistakes = count - case.failures if case.is_regression else case.failures
    return [
        case.label,
        f"{statistics.median(row['change'] for row in case.rows):+.1%}",
        " / ".join(str(verdicts.count(word)) for word in ("worse", "inconclusive", "better")),
        f"{case.failures} of {count}",
        target,
        harness.judge(mistakes, allowed),
    ]


def gate(harness: Harness) -> None:
    """The gate"""
    count = harness.rounds(COMPARISONS)
    cases = [
        Case("the same build", "base", "again", False),
        Case("20% more work", "base", "more", True),
        Case("20% more work, slower first instruction", "again", "stepped", True),
        Case("the reverse of that", "stepped", "base", False),
    ]
    probes_ns: dict[str, list[float]] = {name: [] for name in BUILDS}
    facts = ""
    try:
        trial_steps = 10_000
        trial_ns = float(execute(harness.folder / "gate-base", CALLS, trial_steps).stdout)
        steps = round(trial_steps * CALL_NS / trial_ns)
        with tempfile.TemporaryDirectory(prefix="pmbpf-bench-") as name:
            folder = Path(name)
            for _ in range(count):
                for profile, build in BUILDS.items():
                    path = folder / f"{profile}.json"
                    probes_ns[profile].append(measure(harness, build, steps, path))
                for case in cases:
                    compare(harness, case, folder)
        usual, slower = (show_ns(statistics.median(probes_ns[key])) for key in ("base", "stepped"))
        facts = f" The probes add {usual} to a call, or {slower} with the slower first instruction."
    except Failure as failure:
        harness.fail("pmbpf on the gate's builds", failure)
    harness.report(
        f"`pmbpf diff --fail-above 5%` on a function of about {show_ns(CALL_NS)}. Each comparison "
        f"has profiles of its own, made one after the other with `--repeat {RUNS}` and {CALLS:,} "
        f"calls a run.{facts}",
        ["New build", "Change", "Worse / inconclusive / better", "Gate failed", "Target", "Result"],
        [cells(harness, case, count) for case in cases],
    )


SECTIONS = {"gate": gate}
