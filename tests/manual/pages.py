"""The examples and the links in the README, the manual and --help."""

import re
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").glob("*.md"))
ALL = [README, *MANUAL]
BLOCK = re.compile(r"(<!-- not run: .+ -->\n+)?^```(\w*)\n((?s:.*?))^```$", re.M)


@dataclass
class Example:
    command: str
    is_run: bool = True
    shown: list[str] = field(default_factory=list)


def examples_of_page(page):
    examples = []
    for excuse, language, block in BLOCK.findall(page.read_text()):
        for line in re.sub(r"\\\n\s*", "", block).splitlines():
            if language == "sh" and line and not line.startswith("#"):
                examples.append(Example(line, not excuse))
            elif language == "console" and line.startswith("$ "):
                examples.append(Example(line[2:], not excuse))
            elif language == "console":
                examples[-1].shown.append(line)
    return examples


def hides_an_example(page):
    blocks = BLOCK.findall(page.read_text())
    return any("sudo pmbpf" in text and kind not in ("sh", "console") for _, kind, text in blocks)


def examples_of_help(text):
    return [Example(line) for line in re.findall(r"^    ((?:sudo )?pmbpf .*)", text, re.M)]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        name, _, anchor = link.partition("#")
        file = page.parent / name if name else page
        if not file.exists() or (anchor and anchor not in anchors(file)):
            yield link
