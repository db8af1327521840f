"""The commands and the code that a repo's README and shell scripts tell people to run."""

import ast
import re
import shlex
import textwrap
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from vendorbox.runtime.privacy import is_secret_option
from vendorbox.survey.repo_files import RepoFiles, folder_of, join_within_repo

_MOST_FILES = 40  # of each kind
_LAUNCHER = re.compile(r"\b(?:python[\d.]*|torchrun|deepspeed|accelerate launch)\s")
_VARIABLE = re.compile(r"""(?m)^[ \t]*(?:export +)?(\w+)=("[^"]*"|'[^']*'|\S*)[ \t]*$""")
_PLACEHOLDER = re.compile(r"[<>${}]|\.\.\.|^\[.*[A-Za-z]|(^|=)[A-Z]+(_[A-Z]+)+$")
_FENCE = re.compile(r"(?ms)^[ \t]*```[ \t]*(\w*)[^\n]*\n(.*?)^[ \t]*```")
_INDENTED = re.compile(r"(?m)(?:^(?: {2,}|\t).*\n|^\n)+")


class Command(NamedTuple):
    """One command line that runs a script of the repo's."""

    script: str
    argv: tuple[str, ...]  # without the options whose values are secret, or left for the reader to fill in
    folder: str  # where it is run
    is_module: bool  # as with `python -m`
    source: str  # the file that has it


class Snippet(NamedTuple):
    """An example in Python."""

    code: str
    source: str


def documents(repo: RepoFiles) -> list[str]:
    """The README first, and then the other pages near the top."""
    pages = [path for path in repo.shallow if path.lower().endswith((".md", ".rst")) or path.lower() == "readme"]
    return sorted(pages, key=lambda path: (path.count("/"), not path.lower().startswith("readme")))[:_MOST_FILES]


def find_commands(repo: RepoFiles) -> list[Command]:
    """The commands in the README, then in the shell scripts that it names, and then in other pages and scripts."""
    pages = documents(repo)
    readme = repo.read(pages[0]) if pages else ""
    named = [each.removeprefix("./") for each in re.findall(r"[\w./-]+\.sh\b", readme)]
    scripts = [path for path in [*named, *repo.shallow] if path.endswith(".sh") and repo.holds(path)][:_MOST_FILES]
    files = dict.fromkeys([*pages[:1], *(path for path in scripts if path in named), *pages, *scripts])
    return [command for path in files for command in _commands_in(repo, path)]


def _commands_in(repo: RepoFiles, path: str) -> Iterator[Command]:
    variables: dict[str, str] = {}
    folder = folder_of(path)
    for line in re.sub(r"\\[ \t]*(?:#.*)?\n", " ", repo.read(path)).splitlines():
        line = re.sub(r"\$\{?(\w+)\}?", lambda each: variables.get(each[1], each[0]), line)
        if assigned := _VARIABLE.match(line):
            variables[assigned[1]] = assigned[2].strip("'\"")
        if moved := re.search(r"\bcd +([\w./-]+)", line):
            folder = moved[1]
        if launcher := _LAUNCHER.search(line):
            words = _words(re.split(r"`|&&|;|\s[|>#]|\s2>", line[launcher.end() :])[0])
            yield from _command_from(repo, words, [".", folder, folder_of(path)], path)


def _words(text: str) -> list[str]:
    text = re.sub(r"<[^<>]*>|(?<= )\([a-z]+ [a-z ]*\)", "<>", re.sub(r"\[--[^\]]*\]", "", text))
    try:
        return shlex.split(text)
    except ValueError:  # an apostrophe in prose
        return text.split()


def _command_from(repo: RepoFiles, words: list[str], folders: list[str], source: str) -> Iterator[Command]:
    for place, word in enumerate(words):
        is_module = words[place - 1 : place] == ["-m"]
        name = word.replace(".", "/") + ".py" if is_module else word
        for folder in folders if name.endswith(".py") else ():
            script = join_within_repo(folder, name)
            if script and repo.holds(script):
                yield Command(script, _filled_in(words[place + 1 :]), folder, is_module, source)
                return


def _filled_in(words: list[str]) -> tuple[str, ...]:
    options: list[list[str]] = [[]]
    for word in filter(str.strip, words):
        if re.match(r"--?[A-Za-z]|[\w.]+=", word):
            options.append([])
        options[-1].append(word)
    options = [
        each
        for each in options
        if each and not is_secret_option(each[0].partition("=")[0], each[-1].rpartition("=")[2])
    ]
    return tuple(word for option in options if not any(map(_PLACEHOLDER.search, option)) for word in option)


def find_snippets(repo: RepoFiles) -> list[Snippet]:
    """The examples in the README that import something."""
    found = []
    for path in documents(repo)[:1]:
        text = repo.read(path) + "\n"
        blocks = [
            code
            for language, code in _FENCE.findall(text)
            if language.lower() in ("", "py", "python", "python3", "pycon")
        ]
        for block in [*blocks, *_INDENTED.findall(_FENCE.sub("", text))]:
            if re.search(r"\bimport\b", code := as_code(block)):
                found.append(Snippet(code, path))
    return found


def as_code(example: str) -> str:
    """An example as Python can run it, without its prompts. Empty if it is not Python."""
    prompted = re.findall(r"(?m)^[ \t]*(?:>>>|\.\.\.) (.*)", example)  # doctest refuses the indentation of many
    code = "\n".join(prompted) if ">>> " in example else textwrap.dedent(example)
    try:
        with warnings.catch_warnings(action="ignore"):
            return code if ast.parse(code).body else ""
    except (SyntaxError, ValueError, RecursionError):
        return ""
