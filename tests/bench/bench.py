"""Measures pmbpf beside funclatency, bpftrace and uftrace, and prints the result as Markdown.

Run it through `make bench`, as root, on an otherwise idle machine. A run counts only if the tool
saw exactly the calls that the program made. The exit status is 1 if a target could not be judged;
one that was missed is a result, and shows in its table.
"""

from __future__ import annotations

import argparse
import importlib
import os
import platform
import re
import shutil
import sys
import time
from pathlib import Path

import accuracy
import cost
import scale
from harness import Harness

# A section's docstring is its heading.
SECTIONS = {
    "calls": cost.calls,
    "threads": cost.threads,
    "languages": cost.languages,
    "sqlite": scale.sqlite,
    "start": scale.start,
    "memory": scale.memory,
    "list": scale.listing,
    "accuracy": accuracy.accuracy,
}
# Each further feature has a module of its own, with more sections.
for path in sorted(Path(__file__).parent.glob("feature_*.py")):
    SECTIONS |= importlib.import_module(path.stem).SECTIONS
PACKAGES = {
    "time": "time",
    "funclatency": "libbpf-tools",
    "bpftrace": "bpftrace",
    "uftrace": "uftrace",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pmbpf", type=Path)
    parser.add_argument("programs", type=Path, help="the folder with the built programs")
    parser.add_argument("--only", default=",".join(SECTIONS), help="default: %(default)s")
    parser.add_argument("--rounds", type=int, help="instead of each section's own number")
    arguments = parser.parse_args()
    for name in arguments.only.split(","):
        if name not in SECTIONS:
            parser.error(f"no section '{name}'; there are: {', '.join(SECTIONS)}")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds takes 1 or more")
    return arguments


def check_machine() -> None:
    if os.geteuid() != 0:
        sys.exit("bench: the tools that it compares need root")
    os.environ["PATH"] += os.pathsep + "/usr/sbin"
    missing = [package for command, package in PACKAGES.items() if not shutil.which(command)]
    if missing:
        sys.exit(f"bench: install these packages first: {' '.join(missing)}")


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    has_pmu = any(Path("/sys/bus/event_source/devices").glob("cpu*"))
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs, "
        f"{'with' if has_pmu else 'no'} hardware counters, Linux {platform.release()}, load "
        f"{os.getloadavg()[0]:.2f} at the start. pmbpf measures its default events."
    )


def main() -> int:
    arguments = parse_arguments()
    check_machine()
    harness = Harness(arguments.pmbpf.resolve(), arguments.programs.resolve(), arguments.rounds)
    started = time.monotonic()
    print(f"# Benchmark\n\n{describe_machine()}\n")
    for name in arguments.only.split(","):
        print(f"## {SECTIONS[name].__doc__} (`ONLY={name}`)\n", flush=True)
        SECTIONS[name](harness)
    verdicts = harness.verdicts
    print(
        f"Targets: {verdicts['met']} met, {verdicts['missed']} missed, {verdicts['unknown']} "
        f"unknown, in {time.monotonic() - started:.0f} s."
    )
    return 1 if verdicts["unknown"] else 0


if __name__ == "__main__":
    sys.exit(main())
