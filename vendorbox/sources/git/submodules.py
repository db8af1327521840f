"""A repository's submodules: what its .gitmodules declares, and the commits that its index or a commit links to."""

import itertools
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vendorbox.project.lock import Submodule
from vendorbox.sources.git.command import Git
from vendorbox.sources.git.errors import GitError

GITLINK = "160000"  # the mode of a submodule's entry

_KEYS = r"^submodule\..*\.(path|url)$"


class Declaration(NamedTuple):
    """A submodule's section in .gitmodules."""

    name: str
    url: str | None


def declarations(git: Git, *, staged: bool = False) -> dict[str, Declaration]:
    """The sections of a checkout's .gitmodules by path: of the file, or of its `staged` version."""
    source = "--blob=:.gitmodules" if staged else "--file=.gitmodules"
    return _parse_declarations(git.ask("config", "-z", source, "--get-regexp", _KEYS) or "")


def staged_links(git: Git, *patterns: str) -> dict[str, dict[str, str]]:
    """The commits that the index links to: by path, and then by stage, which is "0" unless there is a conflict."""
    links: dict[str, dict[str, str]] = {}
    for entry in git.entries("ls-files", "--stage", "-z", "--", *patterns):
        if entry.startswith(GITLINK):
            facts, _, path = entry.partition("\t")
            _, commit, stage = facts.split()
            links.setdefault(path, {})[stage] = commit
    return links


def linked_commits(git: Git) -> dict[str, str]:
    """One commit for each path that the index links. In a conflict it is the other side's."""
    return {path: stages[max(stages)] for path, stages in staged_links(git).items()}


def submodules_of_commit(git: Git, commit: str) -> list[Submodule]:
    """The submodules to pin with a commit, without their own. A URL may be relative."""
    declared = _read_declarations(git, blob=f"{commit}:.gitmodules")
    if not declared:
        return []
    links = {}
    for entry in git.reader.ls_tree(commit, r=True, z=True).split("\0"):
        if entry.startswith(GITLINK):
            facts, _, path = entry.partition("\t")
            links[path] = facts.split()[2]
    return _with_urls(links, declared)


def submodules_of_checkout(git: Git) -> list[Submodule]:
    """The submodules to pin with a checkout as it stands, without their own. A URL may be relative."""
    return _with_urls(linked_commits(git), _read_declarations(git, file=".gitmodules"))


def submodule_name(declared: dict[str, Declaration], path: str) -> str:
    """The name for the submodule at that path.

    It becomes a folder under .git/modules, so it must neither leave that nor be another submodule's.
    """
    name = declared[path].name if path in declared else None
    if name and ".." not in re.split(r"[/\\]", name) and not Path(name).anchor:
        return name
    taken = {each.name for each in declared.values()}  # `git mv` changes the path, and keeps the name
    candidates = itertools.chain([path], (f"{path}-{number}" for number in itertools.count(2)))
    return next(each for each in candidates if each not in taken)


def absolute_url(parent: str, url: str) -> str:
    """A submodule's URL in full, by git's rule for one that is relative to its parent's."""
    if not url.startswith(("./", "../")):
        return url
    base = parent.rstrip("/")
    separator = "/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        if step == "..":
            separator = "/" if "/" in base else ":"
            base = base.rpartition(separator)[0]
    return base + separator + url


def _read_declarations(git: Git, **source: str) -> dict[str, Declaration]:
    with suppress(GitError):
        return _parse_declarations(git.reader.config(_KEYS, null=True, **source, get_regexp=True))
    return {}


def _parse_declarations(listing: str) -> dict[str, Declaration]:
    sections: dict[str, dict[str, str]] = {}
    for entry in filter(None, listing.split("\0")):
        key, _, value = entry.partition("\n")
        name, _, field = key.removeprefix("submodule.").rpartition(".")
        sections.setdefault(name, {})[field] = value
    return {
        fields["path"].rstrip("/"): Declaration(name, fields.get("url"))
        for name, fields in sections.items()
        if "path" in fields
    }


def _with_urls(links: dict[str, str], declared: dict[str, Declaration]) -> list[Submodule]:
    """The links that have an address. One that .gitmodules does not list was committed by accident."""
    urls = {path: each.url for path, each in declared.items() if each.url is not None}
    return [Submodule(path, urls[path], commit) for path, commit in links.items() if path in urls]
