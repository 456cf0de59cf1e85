"""Source, inlined functions and waits, on the page."""

from __future__ import annotations

import os
import subprocess
from unittest import SkipTest

from page import FRAMES, Page, holds, same
from profiles import TASKS, profile, report, tree
from test_figures import check_table

MS = 10**6


def test_inlined_frames_can_be_switched_on_and_a_function_has_its_source(page: Page) -> None:
    if os.geteuid() != 0:
        raise SkipTest("sampling may need root")
    saved = page.file.with_suffix(".json")
    command = [page.pmbpf, "sample", "-F5000", "-o", saved, page.build / "targets/shares"]
    subprocess.run(command, capture_output=True, check=True)
    saved.write_text(saved.read_text().replace("// first call\"", "// </script><h6>\""))
    focus = "--focus=work::callees"
    report(page.pmbpf, saved, "-o", str(page.file), "--charge-system", focus)
    page.browser.open(page.file)
    check_table(page, page.folded("--charge-system", focus))

    def hot_lines(*options: str) -> None:
        """They are the command's, figure for figure."""
        text = report(page.pmbpf, saved, "--charge-system", focus, *options)
        rows = [line.split() for line in text.splitlines() if " > " in line]
        expected = [row[: row.index(">") - 1] + row[row.index(">") + 1 :] for row in rows]
        same([row.split() for row in page.browser.each("#source .hot", "it.innerText")], expected)
        assert expected

    same(page.text("#name"), "work::callees(long)")
    hot_lines("--annotate=work::callees")
    holds(page.text("#source"), "shares.cpp", "// </script><h6>")
    same(page.browser.each("h6"), [])
    page.browser.press("f")
    holds(page.text("#figures"), "These lines are of all its samples, regardless of")
    page.browser.press("u")
    page.browser.press("i")
    hot_lines("--annotate=work::callees", "--inline")
    first = next(name for name in page.names() if name.startswith("work::first"))
    holds(page.row(first)["Function"], "(inlined)")
    assert page.widths()[f"{first} (inlined)"] > 50
    page.select(first)
    hot_lines("--annotate=work::first", "--inline")
    page.browser.click("#inlined")
    assert not any(first in name for name in page.widths())


def test_waits_have_their_reason_their_function_and_a_colour_and_no_idle_pool(page: Page) -> None:
    stacks = [
        (["main", "parse"], 0, [200, 200 * MS, 0]),
        (["main", "take", "pthread_mutex_lock", "[lock]"], 0, [0, 0, 500 * MS]),
        (["main", "fetch", "read", "[pipe]"], 0, [0, 0, 300 * MS]),
        *((["worker", "[lock]"], task, [0, 0, 1000 * MS]) for task in range(1, 21)),
        (["worker"], 1, [1, MS // 100, 0]),
    ]
    paths = tree(["samples", "cpu-ns", "off-cpu-ns"], stacks)
    paths["tasks"] = [TASKS[0] | {"tid": 7 + i} for i in range(21)]
    for frame in paths["frames"]:
        frame["module"] = "[off-cpu]" if frame["name"][0] == "[" else frame["module"]
    content = profile(sampling={"event": "cpu-clock", "frequency_hz": 1000, "tree": paths})
    page.show(content)
    same(
        page.browser.each("#states li", "it.innerText.split('\\n')"),
        [["50.0% [lock]", "take"], ["30.0% [pipe]", "fetch"], ["20.0% on the CPU", "parse"]],
    )
    holds(page.text("#notes"), "20 idle threads are set aside")
    colour = "getComputedStyle(it).backgroundColor"
    colours = dict(page.browser.each(FRAMES, f"[it.textContent, {colour}]"))
    same({name for name in colours if colours[name] == colours["[lock]"]}, {"[lock]", "[pipe]"})
    page.choose("thread", "1")
    same(page.browser.each("#thread option"), ["all", "app 7", "app 8, without 1.00 s idle"])
    holds(page.text("#states"), "1.00 s idle", "--idle shows it", "100.0% of the rest on the CPU")
    by_thread = report(page.pmbpf, page.file.with_suffix(".json"), "--by=thread")
    holds(by_thread, "tid 8 app, without 1.00s idle")
    page.choose("counter", "off-cpu-ns")
    holds(page.text("#no-graph"), "1.00 s of waiting is set aside")
    page.choose("thread", "0")
    page.choose("counter", "samples")
    same((page.text("#states"), page.names()), ("", ["parse", "main"]))
    page.show(content, "--idle")
    same(page.widths()["worker"], 95)
