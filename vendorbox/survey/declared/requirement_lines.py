"""One line that names a package: of pip's, of conda's, or as somebody thought it should be written."""

import re
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from vendorbox.survey import names
from vendorbox.survey.declared.declarations import Declarations, loose_specifier

NAME = r"[A-Za-z0-9_][\w.-]*"

_LONGEST_LINE = 2000
_URL = re.compile(r"(?:(?:git|hg|svn|bzr)\+)?[a-z]+://\S+|git\+git@\S+")
_LOOSE = re.compile(rf"({NAME})\s*(\[[^\]]*\])?\s*[:(]?\s*((?:[<>=!~]+\s*|(?<=[\s(:]))v?\d[^;()]*)\)?\s*(?:\(.*\))?")
_CONDA = re.compile(
    rf"(?:\S*::)?({NAME})\s*((?:[<>=!~]+|\s)\s*[\d*][^=\s]*(?:(?<=[<>!~,])=[^=\s]*)*)?(?:[=\s]\s*(\S+))?(?:\s+\S+)?"
)
_CONDA_FILE = re.compile(r"/([^/]+)-([^-/]+)-([^-/]+)\.(?:tar\.bz2|conda)(?:#\w+)?$")
_ARCHIVE = re.compile(r"([A-Za-z][\w.-]*?)-(\d[^-]*?)(?:-.*\.whl|\.tar\.gz|\.zip)$")
_SIGNS = str.maketrans({"≥": ">=", "≤": "<=", "\uff1d": "=", "\ufeff": "", "\u200b": ""})


def read_pip_line(line: str, found: Declarations) -> bool:
    """Reads one requirement, however loosely it is written. False if the line names no one package."""
    if len(line) > _LONGEST_LINE:
        return False
    line = " ".join(line.translate(_SIGNS).split()).strip("`,; ")
    line = line[1:-1] if line[:1] in "\"'" and line[-1:] == line[:1] else line
    if _URL.match(line) or (line.endswith(".whl") and "@" not in line):
        return _read_address(line.split()[0], found)
    if re.fullmatch(rf"\S*::.*|{NAME}(==?[\w.*+]+=|\s+[\w.+]+\s+)[\w.]*[_\d][\w.]*(\s+[\w/-]+)?", line):
        return read_conda_line(line, found)
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        loose = _LOOSE.fullmatch(line)
        if loose is None:
            return False
        return _add(loose[1], loose_specifier(loose[3]), found)
    if requirement.url and requirement.name in names.TORCH_FAMILY and _ARCHIVE.match(_file_in(requirement.url)):
        return _read_address(requirement.url, found)
    _note_torch_of(requirement.url or "", found)
    requirement.url = requirement.url and _fetchable(requirement.url)
    found.add(requirement)
    return True


def read_editable(target: str, found: Declarations) -> None:
    """Reads what follows `-e`. A folder is the repo's own, or on its author's machine."""
    if url := _URL.search(target):
        found.editable.update(filter(None, [_fetchable(url[0])]))
        read_pip_line(target, found)


def read_conda_line(line: str, found: Declarations) -> bool:
    """Reads one of conda's package specs. False if the line is not one."""
    spec = _CONDA.fullmatch(" ".join(line.split()))
    if spec is None:
        return False
    name, version, build = (part or "" for part in spec.groups())
    if "pytorch" in name or re.fullmatch(r"(magma-)?cuda\d+", name):
        found.state_cuda_tag(f"{name} {build}")
    if name in ("cuda", "cudatoolkit", "cudatoolkit-dev", "cuda-toolkit", "cuda-version", "pytorch-cuda"):
        found.state("cuda", version)
    if name == "python":
        found.state("python", version)
    return names.is_conda_system(name, build) or _add(name, loose_specifier(version), found)


def _add(name: str, specifier: SpecifierSet, found: Declarations, url: str | None = None) -> bool:
    try:
        requirement = Requirement(name)
    except InvalidRequirement:
        return False
    requirement.specifier = specifier
    requirement.url = url
    found.add(requirement)
    return True


def _read_address(url: str, found: Declarations) -> bool:
    if conda := _CONDA_FILE.search(url):
        return read_conda_line("=".join(conda.groups()), found)
    egg = re.search(r"[#&]egg=([A-Za-z][\w.-]*?)(?:-\d[\w.]*)?(?:[&\[=]|$)", url)
    archive = _ARCHIVE.match(_file_in(url))
    if archive and names.distribution_meant_by(archive[1]) in names.TORCH_FAMILY:
        found.state_cuda_tag(unquote(url))
        if python := re.search(r"-cp(\d)(\d+)-", url):
            found.state("python", f"{python[1]}.{python[2]}")
        return _add(archive[1], loose_specifier(archive[2]), found)
    if named := egg or archive:
        _note_torch_of(url, found)
        return _add(named[1], SpecifierSet(), found, _fetchable(url))
    if repo := _repo_at(url):
        return _add(repo, SpecifierSet(), found, _fetchable(url))
    found.note(f"an address is skipped, since it names no package. If the box needs it, add it to `requires`: {url}")
    return True


def torch_in_address(url: str) -> str | None:
    """The torch that a compiled wheel's address names, as `+cu122torch2.3`, `+pt113` and `/torch-2.1.0/` do."""
    if not _file_in(url).endswith(".whl") or _file_in(url).endswith("-none-any.whl"):
        return None
    # In `executorch-1.0.1-…` the number is the package's own.
    file = _file_in(url)
    address = unquote(url).replace(file, file.partition("-")[2])
    # Without dots, `pt113` is 1.13, and PyTorch3D's `pyt1131` is 1.13.1.
    found = re.findall(r"torch[-_]?([12])\.(\d+)|[+_.]pt([12])(\d\d?)|pyt([12])(\d\d?)\d\b", address)
    return ".".join(filter(None, found[-1])) if found else None


def _note_torch_of(url: str, found: Declarations) -> None:
    if torch := torch_in_address(url):
        package = _file_in(url).partition("-")[0]
        found.note(f"the link to a wheel of {package} is ignored, since that wheel was built for torch {torch}")


def _repo_at(url: str) -> str | None:
    """The name of a git repo, to stand for its package's. A known library is better taken from the index."""
    repo = re.fullmatch(r"git\+https?://[^/]+/[^@#]*/([A-Za-z][\w.-]*?)(?:\.git)?/?(?:[@#].*)?", _fetchable(url) or "")
    name = repo and names.distribution_meant_by(repo[1])
    return name if name not in (*names.known_distributions(), *names.TORCH_FAMILY) else None


def _file_in(url: str) -> str:
    return unquote(url.partition("#")[0].partition("?")[0].rpartition("/")[2])


def _fetchable(url: str) -> str | None:
    """A URL as anyone can fetch it.

    None for a path on its author's machine, for what needs their login, and for a wheel that was compiled for their
    Python and their torch.
    """
    if _file_in(url).endswith(".whl") and not _file_in(url).endswith("-none-any.whl"):
        return None
    url = re.sub(r"^(git\+)?git://", "git+https://", url)
    if not re.match(r"(git\+)?https?://[^@/\s$]+/[^\s$]*$", url):
        return None
    address, _, fragment = url.partition("#")
    kept = [part for part in fragment.split("&") if part.startswith("subdirectory=")]
    return "#".join([address, *kept[:1]])
