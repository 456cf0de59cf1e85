"""Saved profiles with known contents, and the pages that pmbpf makes of them."""

from __future__ import annotations

import json
import random
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FIXTURES = Path(__file__).parents[1] / "fixtures"
PROGRAM, LIBRARY = "/opt/app", "/opt/libpack.so"
EVENTS = ["wall-ns", "cpu-ns", "off-cpu-ns", "context-switches"]
NO_PMU = "this machine exposes no hardware counters"
TASKS = [
    {"pid": 7, "tid": 7, "process": "app", "thread": "app"},
    {"pid": 7, "tid": 8, "process": "app", "thread": "worker"},
]


def frame(name: str) -> Json:
    """A name that starts with `pack` is in the library."""
    return {"name": name, "module": LIBRARY if name.startswith("pack") else PROGRAM}


def tree(metrics: list[str], stacks: Sequence[tuple[Sequence[str], int, list[int]]]) -> Json:
    """Each stack is its names from the outermost, its task, and its values."""
    frames: dict[str, int] = {}
    known: dict[tuple[int | None, int, int], int] = {}
    paths: list[list[Any]] = []
    for names, task, values in stacks:
        at = None
        for name in names:
            key = (at, frames.setdefault(name, len(frames)), task)
            at = known.setdefault(key, len(paths))
            if at == len(paths):
                paths.append([*key, *[0] * len(metrics)])
        assert at is not None
        paths[at][3:] = map(sum, zip(paths[at][3:], values, strict=True))
    return {"metrics": metrics, "frames": [*map(frame, frames)], "tasks": TASKS, "paths": paths}


def counter(values: Sequence[int], noise: float = 0) -> Json:
    if not values:
        return {"total": None, "samples": 0}
    total = sum(values)
    return {
        "total": total,
        "self": total,
        "sum": total,
        "sum_of_squares": str(sum(value * value for value in values)),
        "samples": len(values),
        "min": min(values),
        "max": max(values),
        "noise": noise,
        "histogram": [[value, value, calls] for value, calls in sorted(Counter(values).items())],
    }


def tally(times: Sequence[int], noise: float = 0) -> Json:
    """Calls that were on a CPU throughout, and of which every second one was switched out."""
    series = [times, times, [0] * len(times), [i % 2 for i in range(len(times))]]
    counters = {
        event: counter(values, noise if values is times else 0)
        for event, values in zip(EVENTS, series, strict=True)
    }
    return {"calls": len(times), "returned": len(times), "counters": counters | {"cycles": None}}


def function(name: str, times: Sequence[int], noise: float = 0, **fields: object) -> Json:
    return frame(name) | tally(times, noise) | fields


def sampling(stacks: Sequence[tuple[Sequence[str], int, list[int]]], **fields: int) -> Json:
    return {"event": "cpu-clock", "frequency_hz": 997, "tree": tree(["samples"], stacks)} | fields


def sampled(stacks: Sequence[Sequence[str]]) -> Json:
    """A profile in which each stack has ten samples."""
    return profile(sampling=sampling([(stack, 0, [10]) for stack in stacks]))


def profile(**fields: object) -> Json:
    events = {name: {"measured": True} for name in EVENTS}
    return {
        "format": "pmbpf",
        "version": 1,
        "final": True,
        "elapsed_ns": 2 * 10**9,
        "target": {"command": ["./app"], "pid": 7, "exit_status": 0},
        "events": events | {"cycles": {"measured": False, "reason": NO_PMU}},
        "functions": [],
        "warnings": [],
    } | fields


def tangled(names: Sequence[str], seed: int) -> Json:
    """Exact and sampled trees of random stacks, with recursion and several outermost functions."""
    chance = random.Random(seed)

    def stacks(metric_count: int) -> list[tuple[Sequence[str], int, list[int]]]:
        return [
            (
                chance.choices(names, k=chance.randint(1, 6)),
                chance.randrange(len(TASKS)),
                [chance.randint(1, 999) for _ in range(metric_count)],
            )
            for _ in range(60)
        ]

    return profile(
        functions=[function(name, [100]) for name in names],
        call_tree=tree(["calls", *EVENTS], stacks(1 + len(EVENTS))),
        sampling=sampling(stacks(1)),
    )


def wide(count: int, calls: int) -> Json:
    """Every function was called, and is in a tree in which each has up to eight callees."""
    chance = random.Random(count)
    functions, stacks = [], []
    for i in range(count):
        name = f"app::module_{i % 97}::function_{i}(std::string const&, int)"
        times = [int(chance.lognormvariate(8, 1)) for _ in range(calls)]
        callers = stacks[(i - 1) // 8][0] if i else []
        functions.append(function(name, times))
        stacks.append(([*callers, name], 0, [calls, sum(times), sum(times), 0, calls // 2]))
    return profile(functions=functions, call_tree=tree(["calls", *EVENTS], stacks))


def report(pmbpf: Path, saved: Path, *options: str) -> str:
    done = subprocess.run([pmbpf, "report", saved, *options], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"pmbpf report {' '.join(options)}: {done.stderr}")
    return done.stdout


def write_page(pmbpf: Path, content: Json, page: Path, *options: str) -> Path:
    """Leaves the saved profile beside the page."""
    page.with_suffix(".json").write_text(json.dumps(content) + "\n")
    report(pmbpf, page.with_suffix(".json"), "-o", str(page), *options)
    return page
