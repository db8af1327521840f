"""A box, as a lab's code sees it."""

from __future__ import annotations

import os

from vendorbox.runtime import layout
from vendorbox.runtime.errors import BoxError, nearest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from pathlib import Path
    from typing import Any

    from vendorbox.runtime.overlay_record import BuiltExtensions, OverlayRecord
    from vendorbox.runtime.pinned.copies import PinnedCopy, PinnedTree


class Overlay:
    """The copy of a box that has its patches and its built extensions, and that is imported in its place."""

    def __init__(
        self, root: str, folder: str, record: OverlayRecord | None, *, plan: str, is_built: bool, is_live: bool
    ) -> None:
        self.root = root
        self.folder = folder
        self.record = record  # what is there; the attributes below say what should be
        self.plan = plan  # a checksum of all in the manifest and the lock that goes into it
        self.is_built = is_built
        self.is_live = is_live  # after `vendorbox edit`: the checkout is imported, and links to the outputs here
        self.architectures: list[str] | None = None  # those that it must serve, where a target says
        # For `overlays.look_again`:
        self.source_folders: list[str] | None = None
        self.seen_until = 0
        self.next_look = 0.0

    @property
    def extensions(self) -> BuiltExtensions | None:
        """What the box's build gave, if it has one that succeeded."""
        return self.record.extensions if self.record else None


class Box:
    """One pinned repo, release or folder. `vendorbox.box(name)` gives it."""

    def __init__(self, name: str, folder: str, record: dict[str, Any], overlay: Overlay | None = None) -> None:
        self.name = name
        self.checkout = os.path.realpath(folder)
        self.overlay = overlay
        self.folder = os.path.realpath(overlay.folder) if overlay and not overlay.is_live else self.checkout
        self.home = self.folder  # which differ only where a copy of the box runs, as under `run --box`
        self.kind: str = record["kind"]
        self.source: str = record["source"]
        self.commit: str | None = record.get("commit")
        self.sha256: str | None = record.get("sha256")
        self.patches: dict[str, str] = record.get("patches", {})  # their hashes, by file and in order
        self.files: dict[str, str] = {}  # the paths of its pinned files, by name
        self.pinned_copies: dict[str, PinnedCopy | PinnedTree] = {}  # what vouches for each; none in a release
        self.data: dict[str, str] = record.get("data", {})  # by path in the box, as the manifest has it
        self.find_outputs: Callable[[str], str] | None = None  # by a box's name; none in a release
        self.stubs: list[str] = record.get("stubs", [])
        self.uncured: tuple[str, ...] = tuple(record.get("uncured", ()))
        chosen = record.get("cures", [])
        self.inferred_cures = tuple(cure for cure in record.get("inferred-cures", ()) if cure not in chosen)
        self.cures = cure_ids([*chosen, *self.inferred_cures], self.uncured, self.stubs)
        self.needs: list[str] = record.get("needs", [])
        self.targets: list[str] | None = record.get("targets")
        self.keeps_side_effects = record.get("side-effects") == "keep"
        self.side_effects: list[str] = []  # what its imports have changed in this process
        self.private: list[str] = record.get("private", [])
        self.private_folder: str | None = None
        self.python: str | None = None  # of its own environment, unless this process runs in that
        self.device: str | None = record.get("device")
        self.relative_roots: list[str] = record["roots"]
        if overlay and overlay.extensions:
            self.relative_roots = list(dict.fromkeys([*self.relative_roots, *overlay.extensions.roots]))
        self.is_in_place = False  # its files have been checked in this process
        self.commits = {"": self.commit} if self.commit else {}  # locked, for itself and its submodules by path
        self.state_file = ""
        self.synced_at = layout.NEVER  # the time of that file
        self.unmoved_until = layout.NEVER  # a file of the box that is older is of the version that this process has
        # What this process found when it first used the box:
        self.heads: dict[str, str] = {}  # as `commits`
        self.names_in_roots: set[str] = set()
        self.private_versions: str | None = None
        self.loaded: dict[str, str] = {}  # the hash of each source file that it has run since, by path

    def __repr__(self) -> str:
        return f"<vendorbox.Box {self.name!r} at {self.folder}>"

    @property
    def path(self) -> Path:
        """The folder that holds the box's files, with its patches and built extensions if it has any."""
        from pathlib import Path

        return Path(self.folder)

    @property
    def outputs(self) -> Path:
        """The folder in which `run --box` leaves what the box writes. It may not exist yet."""
        from pathlib import Path

        return Path(self.find_outputs(self.name) if self.find_outputs else self.folder)

    @property
    def roots(self) -> tuple[Path, ...]:
        """The folders that the box's authors had on `sys.path`."""
        return tuple(self.path / root for root in self.relative_roots)

    def file(self, name: str) -> Path:
        """The path of one of the box's pinned `files`. That of an unpacked archive is a folder."""
        from pathlib import Path

        if name not in self.files:
            hint = nearest(name, list(self.files), f"pin it under boxes.{self.name}.files in vendorbox.toml")
            raise BoxError(f"box `{self.name}` has no file `{name}`", hint=hint)
        if name in self.pinned_copies:
            self.pinned_copies[name].require_at(self.files[name], name, self.name)
        elif not os.path.exists(self.files[name]):
            raise BoxError(f"the file `{name}` of box `{self.name}` has not been fetched", hint="run `vendorbox sync`")
        return Path(self.files[name])

    def is_for(self, target: str | None) -> bool:
        """Whether the box is meant to run on a target. With no target, or no `targets`, it is."""
        return target is None or not self.targets or target in self.targets

    def version_word(self, root: str) -> str:
        """`NAME=CHECKSUM`, which differs between two processes if they would import other code for this box."""
        overlay = self.overlay and (self.overlay.plan, self.overlay.is_live)
        version = ascii((self.commit, self.sha256, overlay, self.private))
        return f"{self.name}@{layout.fingerprint_of(os.fsencode(root))}={layout.fingerprint_of(version.encode())}"

    def part_with(self, name: str) -> tuple[str, str]:
        """The path of the submodule that holds a file of a git box, or "" for the box itself, and its name there."""
        part = max((path for path in self.commits if not path or name.startswith(path + "/")), key=len)
        return part, name[len(part) :].lstrip("/")

    def cured(self, text: str, path: str, ids: Sequence[str]) -> tuple[str, tuple[str, ...]]:
        """A file that runs as the box's code, with those of these cures that are on for it, and which edited it."""
        from vendorbox.runtime import cures

        for each in (path, os.path.realpath(path)):
            top = next((top for top in (self.folder, self.checkout) if layout.is_inside(each, top)), None)
            if top and not (self.private_folder and layout.is_inside(each, self.private_folder)):
                return cures.apply_and_name(ids, text, os.path.relpath(each, top).replace(os.sep, "/"), self.uncured)
        # The age of a box says nothing of its private packages, or of a check's script.
        return cures.apply_and_name([id for id in ids if id not in self.inferred_cures], text, path, self.uncured)

    def root_folders(self) -> list[str]:
        """`roots` as strings, for code that cannot afford to load pathlib."""
        return [os.path.normpath(os.path.join(self.folder, root)) for root in self.relative_roots]


def cure_ids(cures: Iterable[str], uncured: Sequence[str], stubs: Iterable[str]) -> tuple[str, ...]:
    """A box's cures as they are reported: those that are on anywhere, and each stub as `stub:MODULE`."""
    return (*(cure for cure in dict.fromkeys(cures) if cure not in uncured), *(f"stub:{module}" for module in stubs))


def needed_by(name: str, needs: Mapping[str, Sequence[str]]) -> list[str]:
    """The boxes that one needs, directly or not. Raises for a cycle, and for a box that `needs` lacks."""
    found: dict[str, None] = {}
    done: set[str] = set()

    def visit(*chain: str) -> None:
        found.update(dict.fromkeys(needs[chain[-1]]))
        for other in needs[chain[-1]]:
            if other in chain:
                cycle = " -> ".join([*chain[chain.index(other) :], other])
                raise BoxError(f"boxes need each other in a cycle: {cycle}", hint="take one of them out of `needs`")
            if other not in needs:
                hint = nearest(other, list(needs), f"add that box, or take it out of boxes.{chain[-1]}.needs")
                raise BoxError(f"box `{chain[-1]}` needs `{other}`, which is not a box", hint=hint)
            if other not in done:
                visit(*chain, other)
        done.add(chain[-1])

    visit(name)
    return list(found)


def require_known_cures(cures: Sequence[str]) -> None:
    """Raises for an id that is not in the catalogue of cures."""
    if not cures:
        return  # the catalogue is slow to load
    from vendorbox.runtime.cures import CURES

    for cure in cures:
        if cure not in CURES:
            otherwise = f"the cures are {', '.join(CURES)}; a newer vendorbox may have more"
            raise BoxError(f"there is no cure `{cure}`", hint=nearest(cure, list(CURES), otherwise))


def identifier(box_name: str) -> str:
    """A box's name as part of a module's. TorchScript and torch.fx paste those into source code."""
    import keyword

    name = box_name.replace("-", "_").replace(".", "_")
    return "_" + name if name[:1].isdigit() or keyword.iskeyword(name) else name
