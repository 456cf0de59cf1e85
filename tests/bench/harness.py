"""Interleaved rounds, their medians, and the Markdown that reports them."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from process import Failure
from tools import UPROBE_PEERS, Job, Pmbpf, Span, Tool, Trial

# The figure of a run that failed. Arithmetic carries it into every ratio that rests on it.
FAILED = math.nan
MB = 1e6
Show = Callable[[float], str]


@dataclass
class Series:
    """The rounds of one job under one tool. One failure voids them all."""

    tool: Tool
    job: Job
    trials: list[Trial] = field(default_factory=list)
    failed: bool = False

    def values(self, figure: Callable[[Trial], float]) -> list[float]:
        return [FAILED] if self.failed else [figure(trial) for trial in self.trials]

    def median(self, figure: Callable[[Trial], float]) -> float:
        return statistics.median(self.values(figure))

    @property
    def result_ns(self) -> float:
        return self.median(lambda trial: trial.result_ns)

    @property
    def memory_bytes(self) -> float:
        return self.median(lambda trial: trial.peak_bytes + trial.kernel.total_bytes)


def show(value: float, unit: str = "") -> str:
    """With three significant digits, or all those before the point."""
    if math.isnan(value):
        return "failed"
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(digits, 0), 3)}f}{unit}"


def show_ns(value_ns: float) -> str:
    for scale, unit in ((1e9, " s"), (1e6, " ms"), (1e3, " µs")):
        if abs(value_ns) >= scale:
            return show(value_ns / scale, unit)
    return show(value_ns if math.isnan(value_ns) else round(value_ns, 1), " ns")


def show_s(value_s: float) -> str:
    return show_ns(value_s * 1e9)


def show_bytes(value: float) -> str:
    return show(value / MB, " MB")


def ratio(value: float, base: float) -> float:
    return value / base if base > 0 else FAILED


@dataclass(frozen=True)
class Best:
    """pmbpf's figure over the least of its peers' for the same job."""

    peer: str
    share: float

    def __str__(self) -> str:
        return f"{show(self.share, '×')} {self.peer}".strip()


def against_best(ours: float, peers: Mapping[str, float], unable: Collection[str] = ()) -> Best:
    """Unknown if a peer failed, for it might have been the best, unless it cannot do this job."""
    able = {name: each for name, each in peers.items() if not (name in unable and math.isnan(each))}
    if not able or any(map(math.isnan, able.values())):
        return Best("", FAILED)
    name = min(able, key=able.__getitem__)
    return Best(name, ratio(ours, able[name]))


BEST_COLUMNS = ["To the best peer", "To the best with uprobes"]


def against_peers(figures: Mapping[str, float], unable: Collection[str] = ()) -> tuple[Best, Best]:
    """For BEST_COLUMNS, from the figure of each tool."""
    peers = {name: figure for name, figure in figures.items() if name != "pmbpf"}
    with_uprobes = {peer.name: peers[peer.name] for peer in UPROBE_PEERS}
    ours = figures["pmbpf"]
    return against_best(ours, peers, unable), against_best(ours, with_uprobes, unable)


def spread(values: Sequence[float], bases: Sequence[float]) -> str:
    """The quartiles of the rounds' own ratios, which tell a difference from noise."""
    shares = [ratio(value, base) for value, base in zip(values, bases)]
    if len(shares) < 2 or any(map(math.isnan, shares)):
        return ""
    low, _, high = statistics.quantiles(shares, method="inclusive")
    return f"{show(low)} to {show(high, '×')}"


class Harness:
    def __init__(self, pmbpf: Path, folder: Path, rounds: int | None) -> None:
        self.pmbpf_path = pmbpf
        self.folder = folder
        self.verdicts: Counter[str] = Counter()
        self._rounds = rounds
        self._failures: dict[str, list[str]] = {}  # the runs that failed, by reason

    def pmbpf(self, *options: str) -> Pmbpf:
        return Pmbpf(self.pmbpf_path, *options)

    def rounds(self, default: int) -> int:
        return self._rounds or default

    def fail(self, what: str, why: object) -> None:
        self._failures.setdefault(str(why), []).append(what)

    def run(self, all_series: Iterable[Series], rounds: int) -> None:
        """Each round runs every series once, so that a slow spell of the machine hits all alike."""
        order = list(all_series)
        for _ in range(rounds):
            for series in order:
                if series.failed:
                    continue
                try:
                    series.trials.append(series.tool.measure(series.job))
                except Failure as failure:
                    series.failed = True
                    self.fail(f"{series.tool.name} on `{' '.join(series.job.command)}`", failure)
            order.reverse()

    def judge(self, value: float, most: float, also: bool = True) -> str:
        verdict = "met" if value <= most and also else "missed"
        if math.isnan(value):
            verdict = "unknown"
        return self._count(verdict)

    def judge_span(self, span: Span, allowed: Span) -> str:
        """For a figure that is known only to lie in a span. Unknown if that decides the result."""
        (low, high), (least, most) = span, allowed
        if least <= low and high <= most:
            return self._count("met")
        return self._count("missed" if high < least or low > most else "unknown")

    def _count(self, verdict: str) -> str:
        self.verdicts[verdict] += 1
        return verdict if verdict == "met" else f"**{verdict}**"

    def report(self, text: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Prints a paragraph, its table, and why any run since the last table failed."""
        lines = [header, *rows]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        print(f"{text}\n")
        for line in lines:
            print("| " + " | ".join(map(str.ljust, line, widths)) + " |")
        if self._failures:
            print()
        for why, (first, *others) in self._failures.items():
            print(f"- {first}{f' and {len(others)} more' if others else ''} failed: {why}")
        print(flush=True)
        self._failures.clear()
