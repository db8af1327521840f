"""Sorts the changed files of a box into those that a patch takes, and the results and secrets that stay."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from vendorbox.runtime import trees
from vendorbox.runtime.edits import is_bytecode
from vendorbox.runtime.privacy import has_secret_name, holds_secret, is_secret_file
from vendorbox.sources.git.command import Git
from vendorbox.sources.git.repository import Repository
from vendorbox.support.moving import is_behind_link, is_file_or_link

SECRET = "may hold a secret"
IGNORED = "ignored by git"
OUTPUT = "taken for the output of a run"
OTHER = "not source"
LINKED = "behind a link"

_LARGEST_NEW_FILE = 1 << 20
_SOURCE = (*trees.CODE_SUFFIXES, ".pyi", ".sh", ".bash", ".sbatch", ".slurm", ".cmake", ".proto", ".mm", ".md", ".rst")
_SOURCE_NAME = re.compile(r"makefile|dockerfile|cmakelists\.txt|manifest\.in|py\.typed|requirements.*\.(txt|in)")
_SETTINGS = (".yaml", ".yml", ".toml", ".cfg", ".ini", ".gin", ".jsonnet", ".conf")
_SETTINGS_PLACE = re.compile(r"(^|[/_.-])(configs?|conf|cfgs?|options|settings)([/_.-]|$)")
_RESULTS = (".log", ".out", ".err", ".pt", ".pth", ".ckpt", ".safetensors")
_RESULT_NAME = re.compile(r"(hparams|args|opts?|metrics?|results?|scores?|stats|logs?|history)([_.-]|$)")
_OUTPUT_FOLDER = re.compile(
    r"(.*[_-])?(logs?|out|outputs?|runs?|results?|checkpoints?|ckpts?)([_-].*|\d+)?"
    r"|wandb|mlruns|multirun|tensorboard|tb|work_?dirs?|exps?|saved?|build|dist|\..*|.*\.egg-info|v?env"
)


def left_out(names: Collection[str], checkout: Path, base: Path, *, is_upstream: bool) -> dict[str, str]:
    """The changed files that a patch must not take, with the reason for each.

    `base` is the box before these changes. With `is_upstream` it is public, and so holds no secret of the user's.
    """
    reasons = {name: _reason(name, checkout, base) for name in names}
    for name, why in reasons.items():
        if why or is_upstream:
            continue
        # A patch shows what a file was, too.
        if is_secret_file(str(base / name)):
            reasons[name] = SECRET
        elif not os.path.lexists(checkout / name) and not _is_source(name):
            reasons[name] = OTHER
    # A run writes its settings beside its results.
    of_runs = {PurePosixPath(name).parent for name, why in reasons.items() if why in (OUTPUT, OTHER)}
    for name, why in reasons.items():
        if why or _is_source(name):
            continue
        if PurePosixPath(name).parent in of_runs and not (base / name).parent.is_dir():
            reasons[name] = OUTPUT
    return {name: why for name, why in reasons.items() if why}


def ignored_in(folders: Iterable[Path], top: Path) -> list[str]:
    """New files that git ignores in these folders, by their paths from `top`."""
    listing = ("ls-files", "--others", "--ignored", "--exclude-standard", "-z", "--", ":(exclude).vendorbox")
    found = []
    for folder in folders:
        repository = Repository.around(folder)
        if repository and (repository.top == folder.resolve() or not repository.ignores(folder.resolve())):
            names = Git(folder, exact=False).entries(*listing)
        else:  # a release, or a folder that is ignored as a whole: its own .gitignore files count
            with tempfile.TemporaryDirectory(prefix="vendorbox-") as store:
                Git(Path(store)).start_store()
                names = Git(folder, store=Path(store)).entries(*listing)
        found += [(folder.relative_to(top) / name).as_posix() for name in names if not is_bytecode(name)]
    return found


def _reason(name: str, checkout: Path, base: Path) -> str | None:
    """Why a patch must not take one changed file, going by that file alone. None if it may."""
    path = checkout / name
    before = base / name
    if is_behind_link(checkout, name):
        return LINKED
    if not is_file_or_link(path):
        return OTHER if path.exists() and not before.is_file() else None
    if _brings_a_secret(path, before):
        return SECRET
    is_among_outputs = any(_OUTPUT_FOLDER.fullmatch(part.lower()) for part in PurePosixPath(name).parts[:-1])
    if is_file_or_link(before):
        is_written_by_hand = _is_source(name) or name.endswith(_SETTINGS)
        return OUTPUT if name.endswith(_RESULTS) or (is_among_outputs and not is_written_by_hand) else None
    has_peers = before.parent.is_dir() and any(each.suffix == path.suffix for each in before.parent.iterdir())
    is_in_a_package = path.suffix == ".py" and (path.parent / "__init__.py").is_file() and _is_shallow(before)
    if name.endswith(_RESULTS) or (is_among_outputs and not has_peers and not is_in_a_package):
        return OUTPUT
    if not _is_text(path):
        return OTHER
    if _is_source(name):
        return None
    if _RESULT_NAME.match(path.name.lower()):
        return OUTPUT
    is_settings = name.endswith(_SETTINGS) or (name.endswith(".json") and _SETTINGS_PLACE.search(name.lower()))
    return None if is_settings else OTHER


def _is_shallow(before: Path) -> bool:
    """Whether a file's folder lies in one of the box's own, as a new package does and a run's copy of code does not."""
    return before.parent.parent.is_dir()


def _is_source(name: str) -> bool:
    return name.endswith(_SOURCE) or bool(_SOURCE_NAME.fullmatch(PurePosixPath(name).name.lower()))


def _brings_a_secret(path: Path, before: Path) -> bool:
    if path.is_symlink():
        return False
    if has_secret_name(path.name) or not before.is_file() or path.name.endswith(_RESULTS):
        return is_secret_file(str(path))
    known = set(before.read_bytes().splitlines())  # what upstream has published is no secret of the user's
    with path.open("rb") as lines:
        return holds_secret(b"".join(line for line in lines if line.rstrip(b"\r\n") not in known))


def _is_text(path: Path) -> bool:
    return not path.is_symlink() and path.stat().st_size <= _LARGEST_NEW_FILE and b"\0" not in path.read_bytes()
