"""The manual's pages, and the blocks of code in them. docs/maintainers/writing-docs.md gives the directives."""

import re
from dataclasses import dataclass

from tests.helpers.lab import REPOSITORY

DOCS = REPOSITORY / "docs"
PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
GUIDES = [page for page in PAGES if page.parent.name in ("tutorial", "how-to")]

_HEADING_OR_BLOCK = re.compile(
    r"^## (?P<heading>[^\n]+)$"
    r"|^(?:<!-- (?P<directive>[a-z ]+?)(?:: (?P<argument>[^\n]+?))? -->\n)?"
    r"```(?P<language>\w*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    section: str  # "" before the first heading
    language: str
    text: str
    directive: str  # from the comment on the line above the block
    argument: str


def name_of(page):
    return str(page.relative_to(DOCS if DOCS in page.parents else REPOSITORY))


def blocks_of(page):
    blocks = []
    section = ""
    for found in _HEADING_OR_BLOCK.finditer(page.read_text("utf-8")):
        if found["heading"]:
            section = found["heading"]
        else:
            directive, argument = found["directive"] or "", found["argument"] or ""
            blocks.append(Block(section, found["language"], found["text"], directive, argument))
    return blocks


def exchanges_in(block):
    """The commands of a shell block, each with the lines of output that the page shows for it."""
    if block.language == "sh":
        return [(block.text, [])]
    exchanges = []
    for typed in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
        command, *shown = re.split(r"(?<!\\)\n", typed)
        exchanges.append((command, [line for line in shown if line.strip()]))
    return exchanges
