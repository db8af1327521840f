"""Lists the weights that a repo names, each with the command that pins it."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vendorbox.runtime.pinned.addresses import download_key, drive_id, hub_address, is_on_drive
from vendorbox.sources.archives import SUFFIXES
from vendorbox.sources.download import file_name
from vendorbox.support.text import one_line
from vendorbox.support.urls import holds_login
from vendorbox.survey.repo_files import RepoFiles, join_within_repo, list_repo_files
from vendorbox.survey.weights.judging import WEIGHT_SUFFIXES, is_weights
from vendorbox.survey.weights.links import Link, hub_calls_in, links_in

_PATH_TO_WEIGHTS = re.compile(
    r"""[\s"'`=](?:\./)?((?:\w[\w.-]*/)+\w[\w.-]*\.(?:pth\.tar|pth?|ckpt|safetensors))\b(?!>)"""
)
_IS_NO_REPO = re.compile(r"hf://((path|your|my|user|username|checkpoints?|models?|outputs?|weights)\b|[^/]*/to$)", re.I)
_PLACEHOLDER_WORD = re.compile(r"(?i)(^|[_-])(path(to)?|your\w*|x{3,})([_.-]|$)")
_MOST_CONFIGS = 300


@dataclass(frozen=True)
class NamedWeights:
    """Weights that a repo names. The fields are those of `inspect --json`."""

    url: str
    place: str  # FILE:LINE
    to: str | None  # where the repo keeps them, if it says
    unpack: bool

    def command(self, box: str) -> str:
        """The command that pins them; or, where none can, what to do."""
        if is_on_drive(self.url) and not drive_id(self.url):
            return f"# {self.url} is a folder; pin each file in it by its own link"
        words = [self.url, "--box", box, *(["--to", self.to] if self.to else []), *["--unpack"] * self.unpack]
        return shlex.join(["vendorbox", "files", "add", *words])


def find_weights(folder: Path, roots: Sequence[str] = ()) -> list[NamedWeights]:
    """The weights that the repo in a folder names, those of its README first."""
    repo = list_repo_files(folder, roots)
    found: dict[str, tuple[str, Link]] = {}
    saved_as: dict[str, str] = {}
    paths: dict[str, str] = {}  # those at which the repo reads weights, by the file's name
    for name in _worth_reading(repo):
        text = repo.read(name)
        for link in _weights_in(repo, name, text):
            key = download_key(link.url)
            found.setdefault(key, (name, link))
            if link.saved_as and not _is_placeholder(repo, link.saved_as):
                saved_as.setdefault(key, link.saved_as)
        if found and (".pt" in text or ".ckpt" in text or ".safetensors" in text):
            for path in _PATH_TO_WEIGHTS.findall(text):
                if not _is_placeholder(repo, path):
                    paths.setdefault(posixpath.basename(path), path)
    named = [_named(name, link, saved_as.get(key), paths) for key, (name, link) in found.items()]
    return sorted(named, key=_is_a_page)


def _is_placeholder(repo: RepoFiles, path: str) -> bool:
    """Whether a path stands for one of the reader's choice, as `path/to/net.pth` and `SAVE_DIR/net.pth` do."""
    parts = posixpath.normpath(path).split("/")
    for depth, part in enumerate(parts):
        # Further down, one word in capitals is mostly a name, as in `weights/KITTI`.
        is_in_capitals = re.fullmatch(r"[A-Z]+([_-][A-Z]+)+" if depth else r"[A-Z]+([_-][A-Z]+)*", part)
        if (is_in_capitals or _PLACEHOLDER_WORD.search(part)) and not os.path.isdir(
            repo.top.joinpath(*parts[: depth + 1])
        ):
            return True
    return False


def _is_a_page(weights: NamedWeights) -> bool:
    """A folder, or a model's page on the Hub, which is often somebody's port. Those are listed last."""
    address = hub_address(weights.url) if weights.url.startswith("http") else None
    return not address.path if address else is_on_drive(weights.url) and not drive_id(weights.url)


def _worth_reading(repo: RepoFiles) -> list[str]:
    prose = [name for name in repo.shallow if re.search(r"(?i)\.(md|rst)$|(^|/)readme(\.txt)?$", name)]
    prose.sort(key=lambda name: (name.count("/"), "readme" not in name.lower()))
    scripts = [name for name in repo.shallow if name.endswith(".sh")]
    configs = [name for name in repo.configs if not name.endswith(".json")][:_MOST_CONFIGS]
    names = (*prose, *scripts, *repo.python, *configs)
    return [name for name in names if not repo.is_in_submodule(name) and not re.match("tests?/", name)]


def _weights_in(repo: RepoFiles, name: str, text: str) -> Iterator[Link]:
    for link in links_in(text, name) if "://" in text or "gdown" in text else ():
        with suppress(ValueError):  # it only looks like an address
            if is_weights(link) and not holds_login(link.url):
                yield link
    for link in hub_calls_in(text):
        if not _IS_NO_REPO.match(link.url) and not (repo.top / link.url[5:].partition("/")[0]).is_dir():
            yield link


def _named(name: str, link: Link, saved_as: str | None, paths: dict[str, str]) -> NamedWeights:
    file = file_name(link.url)
    known = file if "." in file else saved_as or ""
    unpack = known.endswith(SUFFIXES) and not known.endswith(WEIGHT_SUFFIXES) and not name.endswith(".py")
    to = paths.get(file)
    if saved_as and re.fullmatch(r"[\w.][\w./-]*", saved_as) and join_within_repo(".", saved_as):
        to = posixpath.normpath(saved_as + file if saved_as.endswith("/") else saved_as)
        to = (posixpath.dirname(to) or ".") if unpack else to
    elif not name.endswith(".py") and to is None and unpack:
        to = "."
    return NamedWeights(link.url, one_line(f"{name}:{link.line}"), to, unpack)
