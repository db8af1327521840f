"""The addresses in a file, each with the words around it and with where a command there would save it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

_URL = re.compile(r"""(?:https?|hf)://[^\s'"`<>|\\)\]]+""")
_ASSIGNMENT = re.compile(r"""\s*(?:export\s+)?(\w+)\s*=\s*["']?([^\s"'`;(]+)["']?\s*(?:#.*)?$""")
_IN_SHELL = re.compile(r"\$\{?(\w+)\}?")
_IN_PYTHON = re.compile(r"""\{(\w+)\}|\b(\w+) *\+ *f?["']""")
_HEADING = re.compile(r"#{1,6} |\s*<h\d|\*\*[^*]+\*\*:?$")
_ITEM = re.compile(r"\s*([-*+]|\d+\.) ")
_LINK = re.compile(r"\[[^\[\]]*\]\(http[^)]*\)")
_TABLE_RULE = re.compile(r"\s*\|?\s*:?-+:?\s*\|")
_SAVED_AS = re.compile(r"""\b(?:(?:wget|gdown)\b.*\s(?:-\w*O|--output-document)|curl\b.*\s-\w*o)[ =]*["']?([^\s"']+)""")
_SAVED_IN = re.compile(r"""\bwget\b.*\s(?:-P|--directory-prefix)[ =]*["']?([^\s"']+)""")
_DRIVE_ID = re.compile(r"""\bgdown\s+(?:--id[ =])?["']?([\w-]{25,})""")
_FROM_PRETRAINED = re.compile(r"""\.from_pretrained\(\s*["'](\w[\w.-]*(?:/\w[\w.-]*)?)["']""")
_HUB_DOWNLOAD = re.compile(
    r"""\b(?:hf_hub|snapshot)_download\(\s*(?:repo_id\s*=\s*)?["']([\w.-]+/[\w.-]+)["']"""
    r"""(?:\s*,\s*(?:filename\s*=\s*)?["']([\w./-]+)["'])?([^()]*)"""
)
_LINES_ABOVE = 4
_LONGEST_LINE = 20_000


@dataclass(frozen=True)
class Link:
    """An address in a file."""

    url: str
    line: int
    around: tuple[str, ...] = ()  # what is written about it, the nearest first
    saved_as: str | None = None  # ends in `/` for a folder


def links_in(text: str, name: str) -> Iterator[Link]:
    """The addresses that a file spells out, or puts together from its own constants."""
    is_prose = not name.endswith((".py", ".sh", ".yaml", ".yml"))
    variables: dict[str, str] = {}
    above: list[str] = []
    heading = header = ""
    is_fenced = False
    for number, written in _joined_lines(text):
        line = _expanded(written, variables, is_python=name.endswith(".py")) if variables else written
        if "=" in line and (assigned := _ASSIGNMENT.match(line)) and (not name.endswith(".py") or "://" in line):
            variables[assigned[1]] = assigned[2]
        if is_prose:
            is_fenced ^= line.lstrip().startswith("```")
            if _HEADING.match(line) and not is_fenced:
                heading, above = line, []
            header = above[-1] if above and _TABLE_RULE.match(line) else header if "|" in line else ""
        if "://" in line or "gdown" in line:
            yield from _links_on(line, number, (header, *reversed(above[-_LINES_ABOVE:]), heading))
        is_sibling = "://" in line and (header or _ITEM.match(line))  # says nothing of the next row or item
        if line.strip() and not (is_prose and (is_sibling or line.lstrip().startswith("```"))):
            above.append(_LINK.sub("", line[:1000]) if is_prose else line)


def hub_calls_in(text: str) -> Iterator[Link]:
    """The models and files that code asks the Hugging Face Hub for by name."""
    for found in _FROM_PRETRAINED.finditer(text) if "from_pretrained" in text else ():
        yield Link(f"hf://{found[1]}", text.count("\n", 0, found.start()) + 1)
    for found in _HUB_DOWNLOAD.finditer(text) if "_download(" in text else ():
        if "dataset" not in found[3]:
            yield Link(f"hf://{found[1]}/{found[2] or ''}".rstrip("/"), text.count("\n", 0, found.start()) + 1)


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its number. One that ends in a backslash takes the next along."""
    held = ""
    first = 1
    for number, line in enumerate(text.split("\n"), 1):
        first = first if held else number
        held += line.removesuffix("\\")
        if not line.endswith("\\"):
            yield first, held[:_LONGEST_LINE]
            held = ""


def _expanded(line: str, variables: dict[str, str], *, is_python: bool) -> str:
    def value(found: re.Match[str]) -> str:
        return variables.get(found[found.lastindex or 0], found[0])[:500]

    return (_IN_PYTHON if is_python else _IN_SHELL).sub(value, line)


def _links_on(line: str, number: int, further: tuple[str, ...]) -> Iterator[Link]:
    saved_as = None
    if named := _SAVED_AS.search(line[:1000]):
        saved_as = named[1]
    elif folder := _SAVED_IN.search(line[:1000]):
        saved_as = posixpath.join(folder[1], "")
    if drive := _DRIVE_ID.search(line):
        yield Link(f"https://drive.google.com/uc?id={drive[1]}", number, (line, *further), saved_as)
    for found in _URL.finditer(line):
        before, after = line[max(0, found.start() - 500) : found.start()], line[found.end() : found.end() + 500]
        label = re.search(r"\[([^\[]*)\]\($", before) or re.match(r"""["'][^<>]*>([^<]*)</a""", after)
        words = (label[1] if label else "", _URL.sub("", before), _URL.sub("", after))
        url = found[0].rstrip(".,;:*").replace("&amp;", "&")
        yield Link(url, number, (*words, *(_URL.sub("", each) for each in further)), saved_as)
