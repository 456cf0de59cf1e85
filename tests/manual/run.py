"""Runs the example commands of the README, the manual and each --help, and prints TAP.

usage: run.py BUILD [PART-OF-A-NAME]

The commands of one page run in order, in one shell on a terminal. `./server` is examples/server.c,
`./server-new` a faster build of it, and `$PID` a running one. ./pmbpf, beside this file, shortens
the runs. A block that follows `<!-- not run: REASON -->` only has its options checked.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import traceback
from functools import partial
from pathlib import Path

import pages
from shell import Shell

COMMANDS = ["", "sample", "list", "report", "diff", "doctor"]
HAS_ATTACHED = "measuring; Ctrl-C|not counting yet"
# What an example must not come to, unless it is there to show that.
SURPRISES = "matches nothing|none was called|was (not|never) called|No samples"


def check(example, status, output):
    shown = "\n".join(example.shown)
    shows_this_error = status == 125 and shown.startswith("pmbpf: ") and shown[:40] in output
    fails_a_gate = status == 1 and "--fail-above" in example.command
    assert status == 0 or shows_this_error or fails_a_gate, f"exit status {status}"
    surprise = re.search(SURPRISES, output)
    assert not surprise or surprise[0] in shown, f"it says '{surprise[0]}'"
    # Which of the last columns fit depends on the figures, and on whether there is a PMU.
    for line in example.shown:
        if re.search(r"  (function|caller)\b", line):
            titles = {word for word in line.split() if "tsc" not in word}
            lacking = titles - set(output.split())
            assert 4 * len(lacking) <= len(titles), f"its table has no {', '.join(lacking)}"


def run_examples(examples, build, programs):
    assert examples, "it has no example"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(programs, folder, dirs_exist_ok=True)
        (folder / "build").symlink_to(build)
        for part in ("examples", "include"):
            (folder / part).symlink_to(pages.ROOT / part)
        with Shell(folder, build / "pmbpf") as shell:
            shell.run("./server --serve & PID=$!")
            for example in examples:
                run_example(example, shell)


def run_example(example, shell):
    if not example.is_run:
        options = re.search(r"(?:^| )pmbpf ((?:[^|<>&'\"]|'[^']*'|\"[^\"]*\")*)", example.command)
        if not options:
            return
        status, output = shell.run(f"ONLY_PARSE=1 pmbpf {options[1]}")
        example = pages.Example(example.command)
    elif re.search(r"pmbpf .*&\s*(#.*)?$", example.command):
        status, output = shell.run(f"UNTIL_KILLED=1 {example.command}", HAS_ATTACHED)
    else:
        status, output = shell.run(example.command)
    try:
        check(example, status, output)
    except AssertionError as error:
        raise AssertionError(f"{example.command}: {error}\n{output[-3000:]}") from None


def help_of(build, command):
    return subprocess.check_output([build / "pmbpf", *command.split(), "--help"], text=True)


def links_lead_somewhere():
    broken = [f"{page.name}: {link}" for page in pages.ALL for link in pages.broken_links(page)]
    assert not broken, "\n".join(broken)


def readme_lists_every_page():
    readme = pages.README.read_text()
    lacking = [page.name for page in pages.MANUAL if f"(docs/{page.name}" not in readme]
    assert not lacking, ", ".join(lacking)


def no_example_is_hidden():
    hiding = [page.name for page in pages.ALL if pages.hides_an_example(page)]
    assert not hiding, ", ".join(hiding)


def reference_has_every_option(build):
    helps = "".join(help_of(build, command) for command in COMMANDS)
    options = set(re.findall(r"^ {2,6}(?:-., )?(--[a-z-]+)", helps, re.M))
    lacking = options - set(re.findall(r"--[a-z-]+", (pages.ROOT / "docs/usage.md").read_text()))
    assert len(options) > 40 and not lacking, ", ".join(lacking)


def build_programs(folder):
    for name, flags in (("server", []), ("server-new", ["-DROUNDS=1000"])):
        source = pages.ROOT / "examples/server.c"
        subprocess.check_call(["cc", "-O2", "-g", "-pthread", *flags, "-o", folder / name, source])


def all_tests(build, programs):
    tests = {
        "every link leads to a file and a heading": links_lead_somewhere,
        "the README lists every page": readme_lists_every_page,
        "every example is in a block that is checked": no_example_is_hidden,
        "the reference has every option": partial(reference_has_every_option, build),
    }
    sources = {page.name: pages.examples_of_page(page) for page in pages.ALL}
    for command in COMMANDS:
        sources[f"pmbpf {command} --help"] = pages.examples_of_help(help_of(build, command))
    for name, examples in sources.items():
        if examples:
            title = f"the examples of {' '.join(name.split())} work"
            tests[title] = partial(run_examples, examples, build, programs)
    return tests


def passes(title, test):
    if title.startswith("the examples") and os.geteuid() != 0:
        print(f"ok manual: {title} # skip loading BPF programs needs root")
        return True
    try:
        test()
    except Exception:
        print(f"not ok manual: {title}", *traceback.format_exc().splitlines(), sep="\n# ")
        return False
    print(f"ok manual: {title}", flush=True)
    return True


def main(build, part=""):
    with tempfile.TemporaryDirectory() as programs:
        build_programs(Path(programs))
        tests = all_tests(Path(build).resolve(), programs)
        chosen = {title: test for title, test in tests.items() if part in title}
        print(f"1..{len(chosen)}")
        return 0 if all([passes(title, test) for title, test in chosen.items()]) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
