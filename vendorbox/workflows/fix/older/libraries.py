"""The installed libraries, as one box sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from vendorbox.environment.installed import Installed


@dataclass(frozen=True)
class Library:
    """One distribution that a box can import."""

    name: str
    version: Version
    is_private: bool = False
    is_a_box: bool = False  # that was brought along


class Libraries:
    """A box's private packages, the releases that it needs as boxes, and its environment's packages."""

    def __init__(self, private_folder: Path, environment_path: Sequence[str], boxed: Mapping[str, Library]) -> None:
        """`boxed` has those that are boxes, by their top-level names."""
        self._boxed = boxed
        self._folders = [private_folder, *map(Path, environment_path)]
        self._installed = Installed(self._folders)
        self._private = Installed([private_folder]).versions

    def named(self, name: str) -> Library | None:
        """The distribution with this normalised name."""
        if boxed := next((each for each in self._boxed.values() if each.name == name), None):
            return boxed
        try:
            return Library(name, Version(self._installed.versions[name]), name in self._private)
        except (KeyError, InvalidVersion):
            return None

    def of_module(self, module: str) -> Library | None:
        """The distribution that has a module, or else the nearest package above it."""
        if boxed := self._boxed.get(module.partition(".")[0]):
            return boxed
        while module and module not in self._owners:
            module = module.rpartition(".")[0]
        return self.named(self._owners[module]) if module else None

    def of_file(self, file: Path) -> Library | None:
        """The distribution that a file belongs to. A file of the environment's is never a private one's."""
        folders = [each for each in self._folders if file.is_relative_to(each)]
        if not folders:
            return None
        folder = max(folders, key=lambda each: len(each.parts))
        library = self.of_module(".".join(file.relative_to(folder).with_suffix("").parts))
        return (
            library if library and not library.is_a_box and library.is_private == (folder == self._folders[0]) else None
        )

    def required_by(self, library: Library) -> set[str]:
        """The names of the packages that a library requires, or may use."""
        return {canonicalize_name(each.name) for each in self._installed.requirements(library.name)}

    def size_of(self, library: Library) -> int:
        """How many bytes a library has installed."""
        files = {} if library.is_a_box else self._installed.files(library.name)
        return sum(file.stat().st_size for file in files.values() if file.is_file())

    @cached_property
    def _owners(self) -> dict[str, str]:
        """The distribution of each module and package. A namespace, such as `google`, has none."""
        owners: dict[str, str] = {}
        for name in self._installed.versions:
            for path in self._installed.files(name):
                stem, _, suffix = path.partition(".")
                if suffix.endswith(("py", "so", "pyd")) and (stem.endswith("/__init__") or "/" not in stem):
                    owners.setdefault(stem.removesuffix("/__init__").replace("/", "."), name)
        return owners
