"""What a limit holds on servers at full load, by the requests that they answer.

A machine's speed drifts by more than the limit within seconds, so one pmbpf is started and stopped
many times. The budget keeps its credit or debt over a stop, and --hot counts its trials in samples,
so both go on where they were. Nothing is reset or left out as a warm-up: the first windows are the
costliest, and the quiet that pays for them would flatter the rest.
"""

from __future__ import annotations

import json
import math
import signal
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from feature_budget import Slowdown, read_slowdown
from harness import FAILED, Harness, show
from loaded import NGINX_WORKERS, Forking, Loaded, Nginx, Progress, Redis, Server, at_full_load
from process import DEADLINE_S, Failure, Process
from tools import Span, func_options

ROUNDS = 20
# It must earn more than a window costs, because every start begins with one.
TRACED_S = 1.5
UNTRACED_S = 0.25
FACTOR = 2
LIMITS = {"--max-overhead 2%": 0.02, "--hot": 0.05}
SERVERS: dict[str, tuple[Server, Sequence[str]]] = {
    "Redis": (Redis(), ()),
    "nginx": (Nginx(), ()),
    "Forking": (Forking(), ()),
    "Forking, `--children`": (Forking(), ("--children",)),
}


@dataclass(frozen=True)
class Round:
    untraced: Progress  # just before and just after, so that a steady drift cancels
    traced: Progress  # from the signal to start until pmbpf has stopped
    start: Progress  # the part of that until it was counting

    def lost_s(self, part: Progress) -> float:
        return part.seconds - part.requests / self.untraced.rate


@dataclass(frozen=True)
class Loss:
    """Shares of the untraced throughput."""

    share: float
    uncertainty: float
    in_starts: float

    @property
    def span(self) -> Span:
        """A run without a break starts only once, so it may lose that much less."""
        low = self.share - max(self.in_starts, 0) - self.uncertainty
        return low, self.share + self.uncertainty

    @property
    def slowdown_span(self) -> Span:
        low, high = (share / (1 - share) if share < 1 else math.inf for share in self.span)
        return low, high


def student_t(freedom: int) -> float:
    """For 95% on both sides. Past the table, the series in 1 / freedom is right to 1%."""
    if freedom <= 4:
        return (12.71, 4.30, 3.18, 2.78)[freedom - 1]
    return 1.96 + 2.37 / freedom + 2.82 / freedom**2


def loss_of(rounds: Sequence[Round]) -> Loss:
    """A mean, for the cost comes in bursts that a median would drop."""
    traced_s = statistics.fmean(each.traced.seconds for each in rounds)
    shares = [each.lost_s(each.traced) / traced_s for each in rounds]
    count = len(rounds)
    uncertainty = FAILED
    if count > 1:
        uncertainty = student_t(count - 1) * statistics.stdev(shares) / math.sqrt(count)
    in_starts = statistics.fmean(each.lost_s(each.start) for each in rounds) / traced_s
    return Loss(statistics.fmean(shares), uncertainty, in_starts)


def untraced_slice(server: Loaded) -> Progress:
    before = server.progress()
    time.sleep(UNTRACED_S)
    made = server.progress() - before
    if not made.requests:
        raise Failure("the untraced server answered no request")
    return made


def run_round(server: Loaded, pmbpf: Process) -> Round:
    untraced = untraced_slice(server)
    signalled = server.progress()
    pmbpf.send(signal.SIGUSR1)
    pmbpf.await_message("started counting")
    started = server.progress()
    time.sleep(TRACED_S)
    pmbpf.send(signal.SIGUSR1)
    pmbpf.await_message("stopped counting")
    stopped = server.progress()
    # Links are closed in the background, which must not slow an untraced slice.
    pmbpf.await_sleep()
    return Round(untraced + untraced_slice(server), stopped - signalled, started - signalled)


def alternate(
    harness: Harness, server: Server, options: Sequence[str]
) -> tuple[list[Round], dict[str, Any]]:
    """Returns the rounds, and pmbpf's profile of them all."""
    count = harness.rounds(ROUNDS)
    deadline_s = DEADLINE_S + 4 * count
    with at_full_load(server, harness.folder, deadline_s) as loaded:
        pids = ",".join(map(str, loaded.pids))
        command = [str(harness.pmbpf_path), *options, "--paused", "--format", "json", "-p", pids]
        with Process(command, harness.folder, deadline_s=deadline_s) as pmbpf:
            pmbpf.await_message("not counting yet")
            pmbpf.await_sleep()
            rounds = [run_round(loaded, pmbpf) for _ in range(count)]
            pmbpf.interrupt()
            return rounds, json.loads(pmbpf.finish().splitlines()[-1])


def tenths(share: float) -> str:
    return f"{100 * share:.1f}%"


def judge_report(harness: Harness, reported: Slowdown | None, loss: Loss) -> str:
    """A run that reports no slowdown misses the target."""
    if reported is None:
        return f"none, {harness.judge(math.inf, 0)}"
    allowed = (reported.share / FACTOR, reported.share * FACTOR)
    return f"{reported}, {harness.judge_span(loss.slowdown_span, allowed)}"


def measure(harness: Harness, label: str, flags: str) -> list[str]:
    """The cells of a row, after its labels."""
    server, scope = SERVERS[label]
    named = () if flags == "--hot" else server.functions
    try:
        rounds, profile = alternate(harness, server, [*flags.split(), *scope, *func_options(named)])
        observed = [function["observed"] for function in profile["functions"]]
        if named and min(observed) == 1:
            raise Failure("no function was throttled, so the limit was not put to the test")
    except Failure as failure:
        harness.fail(f"`{flags}` on {label}", failure)
        lost, reported = (f"failed, {harness.judge(FAILED, 0)}" for _ in range(2))
        return ["", "", "", lost, "", reported]
    loss = loss_of(rounds)
    uncertainty = "" if math.isnan(loss.uncertainty) else f" ± {tenths(loss.uncertainty)}"
    verdict = harness.judge_span(loss.span, (-math.inf, FACTOR * LIMITS[flags]))
    return [
        show(sum((each.untraced for each in rounds), Progress()).rate, "/s"),
        str(len(observed)),
        tenths(min(observed)) if observed else "",
        f"{tenths(loss.share)}{uncertainty}, {verdict}",
        tenths(loss.in_starts),
        judge_report(harness, read_slowdown(profile), loss),
    ]


def limit(harness: Harness) -> None:
    """The limit, on servers at full load"""
    rows = [
        [label, f"`{flags}`", *measure(harness, label, flags)]
        for flags in LIMITS
        for label in SERVERS
    ]
    harness.report(
        f"Redis, nginx with {NGINX_WORKERS} workers, and a server that forks for each request. "
        f"pmbpf attaches with `-p`, and counts for {TRACED_S} s in each of "
        f"{harness.rounds(ROUNDS)} rounds; the server is untraced just before and after. Targets: "
        "the throughput that is lost is at most twice the limit, which is 5% for `--hot`, and the "
        "reported slowdown is within a factor of two of the true one. A result is unknown if it "
        "depends on the loss's 95% confidence interval, or on the part that was lost in starts.",
        ["Server", "Option", "Untraced", "Functions", "Least observed"]
        + ["Lost", "In starts", "Reported"],
        rows,
    )


SECTIONS = {"limit": limit}
