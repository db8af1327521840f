"""Where uv keeps the files of a lab's project, and running uv's project commands on it."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from vendorbox.environment.programs import uv
from vendorbox.errors import VendorboxError
from vendorbox.process import Variables
from vendorbox.project.manifest.pyproject import PYPROJECT
from vendorbox.project.selection import DEV, Selection
from vendorbox.runtime import layout
from vendorbox.support.files import parse_toml, read_text
from vendorbox.support.urls import is_url, without_credentials

GROUP = "vendorbox"

_UV_TOML = "uv.toml"

# The user's own `uv run` goes by these, and the two must agree.
_HONOURED = ("UV_PYTHON", "UV_NO_SOURCES")


@dataclass(frozen=True)
class Workspace:
    """The uv project beside a manifest. `top` has its uv.lock, and is the same folder unless it is a member."""

    folder: Path
    top: Path

    @classmethod
    def of(cls, folder: Path) -> "Workspace":
        """The workspace of a project that has joined uv's."""
        if not (folder / PYPROJECT).is_file():
            raise VendorboxError(
                f'{layout.MANIFEST} says environment = "uv", and there is no {PYPROJECT} beside it',
                hint="restore that file; or take the key out, and vendorbox locks the packages itself",
            )
        # A member may still have the uv.lock from before it was one, which uv ignores.
        has_only_lock = [each for each in (folder, *folder.parents) if (each / layout.UV_LOCK).is_file()] == [folder]
        return cls(folder, folder if has_only_lock else _top_of(folder))

    @classmethod
    def if_locked(cls, folder: Path) -> "Workspace | None":
        """The workspace, if the folder is a project that uv manages, in one that has a uv.lock."""
        has_lock_above = any((each / layout.UV_LOCK).is_file() for each in (folder, *folder.parents))
        if not (has_lock_above and (folder / PYPROJECT).is_file()):
            return None
        settings = cls(folder, folder).settings()
        of_uv = settings.get("tool", {}).get("uv", {})
        is_project = "project" in settings or "dependency-groups" in settings or "workspace" in of_uv
        if not is_project or of_uv.get("managed") is False:
            return None
        found = cls.of(folder)
        return found if found.lock_path.is_file() else None

    @property
    def lock_path(self) -> Path:
        return self.top / layout.UV_LOCK

    @property
    def pyproject_path(self) -> Path:
        return self.folder / PYPROJECT

    @property
    def files(self) -> list[Path]:
        """The files that locking may write."""
        return list(dict.fromkeys([self.pyproject_path, self.top / PYPROJECT, self.lock_path]))

    def fingerprints(self) -> list[str | None]:
        """A checksum of each of those files, to tell later that one has changed."""
        return [layout.fingerprint(str(path)) for path in self.files]

    @property
    def prefix(self) -> Path:
        """The folder of the environment."""
        return Path(layout.uv_environment(str(self.top)))

    def settings(self, folder: Path | None = None) -> dict[str, Any]:
        """What a pyproject.toml says: the project's own, or that in another folder of the workspace."""
        return parse_toml(read_text((folder or self.folder) / PYPROJECT), PYPROJECT)

    def sources(self) -> dict[str, Any]:
        """The `tool.uv.sources` that hold for the project."""
        tables = (self.settings(each).get("tool", {}).get("uv", {}) for each in (self.top, self.folder))
        return {
            canonicalize_name(name): source for table in tables for name, source in table.get("sources", {}).items()
        }

    def indexes(self) -> list[dict[str, Any]]:
        """The `tool.uv.index` entries that hold for the project."""
        tables = (self.settings(each).get("tool", {}).get("uv", {}) for each in (self.folder, self.top))
        return [index for table in tables for index in table.get("index", ())]

    def other_indexes(self) -> dict[str, str]:
        """The indexes beside the default one, by their addresses as uv gives them, each with its name if it has one."""
        tables = [(each, self.settings(each).get("tool", {}).get("uv", {})) for each in (self.top, self.folder)]
        if (self.top / _UV_TOML).is_file():
            tables.insert(0, (self.top, parse_toml(read_text(self.top / _UV_TOML), _UV_TOML)))
        found = {}
        for folder, table in tables:
            nameless = [{"url": url} for key in ("extra-index-url", "find-links") for url in table.get(key, ())]
            for index in (each for each in (*nameless, *table.get("index", ())) if not each.get("default")):
                found[plain_address(index["url"], folder)] = index.get("name", "")
        return found

    def optional_lists(self) -> dict[str, list[Any]]:
        """The entries of each extra and each group, under the option that chooses it, such as `--extra=cpu`."""
        settings = self.settings()
        extras = settings.get("project", {}).get("optional-dependencies", {})
        groups = dict(settings.get("dependency-groups", {}))
        if old_style := settings.get("tool", {}).get("uv", {}).get("dev-dependencies"):
            groups[DEV] = [*groups.get(DEV, ()), *old_style]
        lists = {"--extra": extras, "--group": groups}
        return {f"{option}={canonicalize_name(name)}": each[name] for option, each in lists.items() for name in each}

    def default_groups(self) -> list[str]:
        """The groups that a plain `uv sync` installs."""
        names = self.settings().get("tool", {}).get("uv", {}).get("default-groups", [DEV])
        return list(map(canonicalize_name, self.settings().get("dependency-groups", ()) if names == "all" else names))

    def choices_of_torch(self) -> list[str]:
        """The options for the extras and the groups that have a torch of their own, as in uv's guide to PyTorch."""
        sources = self.sources().get("torch", [])
        scopes = [(key, each[key]) for each in as_list(sources) for key in ("extra", "group") if key in each]
        return list(dict.fromkeys(f"--{key}={canonicalize_name(name)}" for key, name in scopes))

    def always_has_torch(self) -> bool:
        """Whether torch is among the project's own dependencies."""
        return "torch" in map(package_in, self.settings().get("project", {}).get("dependencies", ()))

    def arguments_for(self, selection: Selection) -> list[str]:
        """uv's options for a selection, with the boxes' group whatever else it leaves out."""
        group = f"--group={GROUP}"
        return [*selection.arguments(), *([group] if group in self.optional_lists() else [])]

    def run(self, *arguments: str, doing: str, offline: bool = False, env: Variables | None = None) -> str:
        """Runs one of uv's project commands, with the settings that the user's own would have."""
        variables = {name: os.environ.get(name) for name in _HONOURED}
        variables["UV_PROJECT_ENVIRONMENT"] = str(self.prefix)
        return uv.run(arguments, cwd=self.folder, doing=doing, offline=offline, env={**variables, **(env or {})})


def package_in(entry: object) -> str:
    """The package that an entry of a list names. Empty for an included group, and for what uv is yet to refuse."""
    try:
        return canonicalize_name(Requirement(entry).name) if isinstance(entry, str) else ""
    except InvalidRequirement:
        return ""


def plain_address(index: str, folder: Path) -> str:
    """One spelling for an index's URL or path, with no login, which uv.lock leaves out too."""
    url = index if is_url(index) else Path(os.path.normpath(folder / index)).as_uri()
    return unquote(without_credentials(url)).rstrip("/")


def as_list(source: Any) -> list[dict[str, Any]]:
    """A package's sources. One may stand alone."""
    return source if isinstance(source, list) else [source]


@cache
def _top_of(folder: Path) -> Path:
    return Path(uv.run(["workspace", "dir"], cwd=folder, doing="finding the workspace").rstrip("\r\n"))
