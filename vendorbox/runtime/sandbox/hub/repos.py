"""The namespace of a repo that a box loads through `torch.hub`. In all but its names, its code is the box's."""

from __future__ import annotations

import os
import re
import sys

from vendorbox.runtime import layout
from vendorbox.runtime.import_locks import bootstrap
from vendorbox.runtime.sandbox.generic_names import GENERIC_NAMES
from vendorbox.runtime.sandbox.namespace import HUB_MARK, Namespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec

# A repo's package is named after its place, so a pickle leads to it in any process. Stored ones hold these names.
_IN_BOX = "box_"
_IN_CACHE = "cache_"
_ELSEWHERE = "at_"
_ONE_TO_A_PROCESS = ("torch", "torchvision", "torchaudio", "numpy")


class HubRepo(Namespace):
    """It sees its own modules first, and then whatever the box does."""

    def __init__(self, host: Namespace, label: str, folder: str) -> None:
        super().__init__(host.box)
        self.host = host
        self.hub_folder = folder
        self.package = host.package + HUB_MARK + label
        self.installed = host.installed
        self.path = [folder, *filter(None, [host.box.private_folder]), *host.installed]
        self._literal = set(self.path)
        self.rewrite = host.rewrite
        self.reported_by_parent = host.reported_by_parent
        self.owns_process = host.owns_process

    def tell_watchers(self, file: str = "", *, module: str = "", cures: Sequence[str] = ()) -> None:
        self.host.tell_watchers(file, cures=cures)  # the box itself could not import it by that name

    def claim(self, top: str, *, unique: bool = False) -> str:
        return super().claim(top, unique=True)

    def _find_home(self, top: str) -> str | None:
        own = None if self.is_stub(top) else self.find_top_level(top)
        if own is not None and not self._is_hosts(top, own):
            return self.claim(top)
        home = self.host.real_name(top)
        if home is not None:
            return self.homes.setdefault(top, home)
        return super()._find_home(top) if self.finders else None

    def _is_hosts(self, top: str, own: ModuleSpec) -> bool:
        """Whether the box's module of a name serves in place of the repo's."""
        theirs = self.host.find_top_level(top)
        if theirs is not None and _place_of(theirs) == _place_of(own):
            return True
        if top in _ONE_TO_A_PROCESS:
            return self.find_shadowed(top) is not None
        # Alone, a library that the box has imported would be in `sys.modules`, and the repo would get that.
        is_imported = top in self.host.shared or (
            self.host.has_private(top) and self.host.homes.get(top) in sys.modules
        )
        return is_imported and top not in GENERIC_NAMES


def _place_of(spec: ModuleSpec) -> str:
    return os.path.realpath(spec.origin or next(iter(spec.submodule_search_locations or ())))


def repo_in(folder: str, asker: Namespace) -> Namespace:
    """The namespace of the repo in a folder, for the box that asks."""
    host = asker.host if isinstance(asker, HubRepo) else asker
    folder = os.path.realpath(folder)
    if folder in host.box.root_folders():
        return host
    if layout.is_inside(folder, host.box.folder):
        label = _IN_BOX + _as_identifier(os.path.relpath(folder, host.box.folder))
    elif os.path.dirname(folder) == _cache_folder():
        label = _IN_CACHE + _as_identifier(os.path.basename(folder))
    else:
        label = _ELSEWHERE + _as_identifier(folder)
    return host.hub_repos.get(label) or host.hub_repos.setdefault(label, HubRepo(host, label, folder))


def repo_labelled(label: str, host: Namespace) -> Namespace:
    """The namespace whose package's name ends in this label."""
    if label not in host.hub_repos:
        kind, _, place = label.partition("_")
        top = _cache_folder() if f"{kind}_" == _IN_CACHE else host.box.folder
        folder = os.path.normpath(os.path.join(top, _from_identifier(place)))
        if not os.path.isdir(folder):
            hint = f"have box `{host.box.name}` load that repo through torch.hub first"
            raise ModuleNotFoundError(
                f"there is no repo in {folder}\nhint: {hint}", name=host.package + HUB_MARK + label
            )
        host.hub_repos.setdefault(label, HubRepo(host, label, folder))
    return host.hub_repos[label]


def _cache_folder() -> str:
    hub = bootstrap._gcd_import("torch.hub")
    return os.path.realpath(hub.get_dir()) if hasattr(hub, "get_dir") else ""  # since torch 1.6


def _as_identifier(path: str) -> str:
    """TorchScript and torch.fx paste a module's name into source code."""
    escaped = re.sub(b"[^A-Za-z0-9]", lambda found: b"_%02x" % found[0][0], os.fsencode(path))
    return escaped.decode()


def _from_identifier(text: str) -> str:
    return os.fsdecode(re.sub(b"_([0-9a-f]{2})", lambda found: bytes([int(found[1], 16)]), text.encode()))
