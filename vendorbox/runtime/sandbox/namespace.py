"""A box's own path list and module names.

The modules themselves live in `sys.modules`, each under its *home*: `vendorbox.boxes.BOX.utils`, or the
plain name where that is distinctive and nobody else has it. So importlib's locks, circular imports and
`reload` work as they always do, and pickle, `inspect` and torch find a module by its `__name__`.
"""

from __future__ import annotations

import _thread
import os
import sys
from importlib.machinery import PathFinder

from vendorbox.runtime import Upcalls, layout
from vendorbox.runtime.boxes import Box, identifier
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.sandbox import places
from vendorbox.runtime.sandbox.generic_names import GENERIC_NAMES
from vendorbox.runtime.state import current_lab, find_box, require_unmoved

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

PACKAGE = "vendorbox.boxes"
OUTSIDE = f"{PACKAGE}.__outside__"  # below it, a name means what it does outside every box
HUB_MARK = "__hub_"  # in the package of a repo from torch.hub, between the box and the repo's place
PLAIN_NAME_FUNCTION = "__plain_name__"  # in `Namespace.bound_imports`. Stored functions hold this name
OWN_METHOD_FUNCTION = "__has_own_method__"  # there too

# Python has these before it looks at a script's folder, so a repo's file of such a name never counted.
_NEVER_SHADOWED = frozenset(sys.builtin_module_names).union(
    "__main__ __mp_main__ abc codecs encodings genericpath io ntpath os posixpath site stat vendorbox".split()  # noqa: SIM905
)

# These take stock of `sys.path` as they load, so a box with private packages loads them for itself.
_READ_PATH_ONCE = ("pkg_resources",)

# torch.compile pastes attribute names into source code, so they must be identifiers.
_ESCAPES = (("_", "_0"), (".", "_1"), (" ", "_2"))

namespaces: dict[str, Namespace] = {}
plain_names: dict[str, Namespace] = {}  # top-level names that a box holds in sys.modules as they are
# What boxes have put below a library's name in sys.modules, where it looks for them, and what was there before.
planted: dict[str, ModuleType | None] = {}
lenders: dict[tuple[str, str], Namespace] = {}  # by a library's package, and the private one that it gets
with_finders: list[Namespace] = []  # the boxes that have looked at their import hooks
# A smoke check follows what runs. See `Namespace.tell_watchers`.
watchers: list[Callable[[Namespace, str, str, Sequence[str]], None]] = []
_claiming = _thread.RLock()


def namespace_of(box: Box) -> Namespace:
    """The one namespace of a box. It is made on first use."""
    return namespaces.get(box.name) or namespaces.setdefault(box.name, _new_namespace(box))


def _new_namespace(box: Box) -> Namespace:
    if box.python is None:
        return Namespace(box)
    if sys.platform == "win32":
        raise BoxError(f"box `{box.name}` is isolated, which needs Linux or macOS", hint="run it under WSL")
    namespace: Namespace = Upcalls.isolated_namespace(box)
    return namespace


class Namespace:
    """What one box sees when it imports: its path list, and the home of each top-level name."""

    def __init__(self, box: Box) -> None:
        self.box = box
        self.package = f"{PACKAGE}.{identifier(box.name)}"
        self.needed = [find_box(name) for name in current_lab().needed_boxes(box.name)] if box.needs else []
        self.installed = places.installed_path()
        private = [box.private_folder] if box.private_folder else []
        self.path = [*box.root_folders(), *private, *self.installed]  # the box's `sys.path`
        self._literal = set(self.path)  # entries that mean what they say
        self.homes: dict[str, str] = {}  # by top-level name
        self.shared: set[str] = set()  # top-level names that the box has imported from a library
        self.assigned: set[str] = set()  # libraries' attributes that its source assigns to
        self.reported_by_parent: list[str] = []  # side effects that a spawned worker need not warn of again
        self.owns_process = False  # then there is no lab to keep names free for
        self.finders: Any = None  # its `OwnFinders`, once it has looked at them
        self.rewrite: Any = None  # a smoke check's function that changes each file's syntax tree, given its path
        self.hub_repos: dict[str, Namespace] = {}  # those that it has loaded through torch.hub
        self.hub_folder: str | None = None  # if it is itself such a repo
        self.module_table: Any = None  # its `ModuleTable`, once compiled code has asked for that
        self.sys_view: ModuleType | None = None
        self.bound_imports: ModuleType | None = None  # has an attribute for each of the imports in its functions
        self.bound_imports_name = f"__imports_of_{identifier(box.name)}__"  # that module, in the box's globals
        self._stubs, in_libraries = self._sort_stubs()
        self.source_cures = (*(cure for cure in box.cures if not cure.startswith("stub:")), *in_libraries)

    def _sort_stubs(self) -> tuple[list[str], list[str]]:
        """The stubs that are modules of the box's own, and the cures for those inside an installed library."""
        own = []
        cures = []
        for stub in self.box.stubs:
            top = stub.partition(".")[0]
            if top == stub or self.find_top_level(top):
                own.append(stub)
            elif top in sys.modules or find_outside_boxes(top):
                cures.append(f"stub:{stub}")
            else:
                own.append(top)
        return own, cures

    def is_stub(self, name: str) -> bool:
        """Whether the box gets a stub for this plain name."""
        return name in self._stubs

    def tell_watchers(self, file: str = "", *, module: str = "", cures: Sequence[str] = ()) -> None:
        """Says that a file is about to run with these cures, or that it has been imported as this module."""
        for watcher in watchers:
            watcher(self, file, module, cures)

    def real_name(self, name: str) -> str | None:
        """The name in `sys.modules` for a module of the box's, or of one that it needs. None if neither has it."""
        top, dot, rest = name.partition(".")
        home = self.homes.get(top) or (None if top in self.shared else self._find_home(top))
        return home and home + dot + rest

    def import_from_worker(self, name: str, fromlist: Sequence[str] | None, *, whole: bool, sees_lab: bool) -> object:
        """A proxy, if the box is isolated and the name is its worker's. Otherwise None."""
        return None

    def _find_home(self, top: str) -> str | None:
        if self.is_stub(top):
            return self.claim(top, unique=True)
        providers = [each for each in (self, *map(namespace_of, self.needed)) if each.finders] if with_finders else []
        if self.finders and self.ask_finders(top, None, ahead=True):
            return self.claim(top)
        own = self.find_top_level(top)
        if own is None or own.loader is None:  # a folder with no __init__.py yields to a real package
            if top in self.box.names_in_roots:  # it may have gone with a commit
                require_unmoved(self.box, max(map(layout.change_time, self.box.root_folders())))
            for other in map(namespace_of, self.needed):
                theirs = other.find_top_level(top)
                if theirs and (own is None or theirs.loader) and not other.is_private(theirs):
                    return self.homes.setdefault(top, other.homes.get(top) or other.claim(top))
        if own:
            return self.claim(top)
        for each in providers:
            found = each is not self and each.ask_finders(top, None, ahead=True)
            if found or (not self._is_installed(top) and each.ask_finders(top, None, ahead=False)):
                return self.homes.setdefault(top, each.homes.get(top) or each.claim(top))
        for repo in list(self.hub_repos.values()):  # alone, what such a repo has imported stays in `sys.modules`
            if repo.homes.get(top) in sys.modules and not self._is_installed(top):
                return self.homes.setdefault(top, repo.homes[top])
        if top in _READ_PATH_ONCE and self.box.private_folder and self.find_shadowed(top):
            return self.claim(top, unique=True)
        return None

    def ask_finders(self, name: str, path: Sequence[str] | None, *, ahead: bool) -> ModuleSpec | None:
        """What the box's own import hooks find for a plain name: those `ahead` of its folders, or those behind."""
        return self.finders.find(name, path, ahead=ahead) if self.finders and name not in _NEVER_SHADOWED else None

    def _is_installed(self, top: str) -> bool:
        outside = None if top in plain_names else find_outside_boxes(top)
        return outside is not None and (places.is_installed(outside) or self.find_shadowed(top) is not None)

    def name_for_entry(self, name: str) -> str:
        """Where a module goes that the box itself puts into `sys.modules`."""
        top, dot, rest = self.plain_name(name).partition(".")
        return (self.real_name(top) or self.claim(top, unique=True)) + dot + rest

    def is_private(self, spec: ModuleSpec) -> bool:
        """Whether a module is one of the box's private packages, which no other box may see."""
        place = spec.origin if spec.loader else next(iter(spec.submodule_search_locations or ()), "")
        return self.box.private_folder is not None and layout.is_inside(str(place), self.box.private_folder)

    def has_private(self, top: str) -> bool:
        """Whether a top-level name means one of the box's private packages."""
        found = self.find_top_level(top) if self.box.private_folder and top in top_level_names(self.box) else None
        return found is not None and self.is_private(found)

    def private_package_of(self, path: str) -> str | None:
        """The top-level name of the private package that holds a file, if one does."""
        folder = self.box.private_folder
        if folder is None or not path.startswith(folder + os.sep):
            return None
        return path[len(folder) + 1 :].partition(os.sep)[0].partition(".")[0]

    def plain_name(self, name: str) -> str:
        """What the box's code calls the module."""
        box, _, plain = name[len(PACKAGE) + 1 :].partition(".") if name.startswith(PACKAGE + ".") else ("", "", "")
        top = plain.partition(".")[0]
        is_known = f"{PACKAGE}.{box}" == self.package or self.homes.get(top) == f"{PACKAGE}.{box}.{top}"
        return plain if plain and is_known and not plain.startswith("__") else name  # those are the sandbox's own

    def add_script_folder(self, folder: str) -> None:
        """Puts a script's folder on the box's path.

        It goes in front, as Python does it. But a script from elsewhere must not put the lab's `utils` before the
        box's.
        """
        self.path.insert(0 if layout.is_inside(folder, self.box.folder) else len(self.path), folder)
        self._literal.add(folder)

    def forget_bound_imports(self) -> None:
        """Makes the imports in the box's functions run again, after the box has changed `sys.modules`."""
        holder = self.bound_imports
        for owner in (holder, type(holder)) if holder else ():
            for name in [name for name in list(vars(owner)) if not name.startswith("__")]:
                try:
                    delattr(owner, name)
                except AttributeError:
                    pass  # another thread was first

    def claim(self, top: str, *, unique: bool = False) -> str:
        """Settles the home of a top-level name."""
        contested = unique or self._is_contested(top)  # outside the lock: other finders may import
        with _claiming:
            if top not in self.homes:
                if contested or top in plain_names:
                    self.homes[top] = f"{self.package}.{top}"
                else:
                    self.homes[top] = top
                    plain_names[top] = self
                self.shared.discard(top)
            return self.homes[top]

    def _is_contested(self, top: str) -> bool:
        if top in sys.modules:
            return True
        is_common = top in GENERIC_NAMES or any(other.name != self.box.name for other in boxes_with(top))
        return (is_common and not self.owns_process) or find_outside_boxes(top) is not None

    def release_plain_name(self, top: str) -> None:
        """Moves a name to its unique home, since the lab has come to have a module of that name too."""
        with _claiming:
            if plain_names.pop(top, None) is None:
                return
            for namespace in namespaces.values():
                if namespace.homes.get(top) == top:
                    namespace.homes[top] = f"{self.package}.{top}"
            for name in [name for name in sys.modules if name.partition(".")[0] == top]:
                module = sys.modules[f"{self.package}.{name}"] = sys.modules.pop(name)
                rename(module, name, f"{self.package}.{name}")

    def own_folders(self) -> tuple[list[str], list[str]]:
        """The box's entries on its path: those ahead of the installed packages, and those behind."""
        # Code in a block, a library or PYTHONPATH may have put some of the box's folders on the real path.
        real = [entry for entry in sys.path if entry and isinstance(entry, str) and os.path.isabs(entry)]
        ahead = [entry for entry in real if places.owner_of_folder(entry) is self.box and entry not in self.path]
        behind: list[str] = []
        side = ahead
        for entry in self.path:
            if entry in self.installed:
                side = behind
            elif isinstance(entry, (str, os.PathLike)):
                side.append(self.as_meant(os.fspath(entry)))
        return ahead, behind

    def as_meant(self, entry: str) -> str:
        """A path entry as it was meant.

        The authors started Python in the repo, so the working directory means the box's folder.
        """
        if entry in self._literal:
            return entry
        folder = self.box.folder
        entry = os.path.normpath(os.path.join(folder, entry))
        if not layout.is_inside(entry, folder) and layout.is_inside(entry, os.getcwd()):
            in_box = os.path.normpath(os.path.join(folder, os.path.relpath(entry)))
            if os.path.isdir(in_box):
                return in_box
        return entry

    def find_top_level(self, top: str, home: str | None = None) -> ModuleSpec | None:
        """The box's module of that name, by Python's own order of precedence. `home` names the result."""
        if not top or top in _NEVER_SHADOWED:
            return None
        ahead, behind = self.own_folders()
        first = find_in(home or top, ahead)
        if first and first.loader:
            return first
        own = find_in(home or top, ahead + behind) if behind else first
        if own is None:
            return None
        installed = find_in(top, self.installed)
        if installed and installed.loader:
            return None
        if installed and own.submodule_search_locations and not own.loader and self.is_private(own):
            own.submodule_search_locations += installed.submodule_search_locations or ()  # many packages fill `google`
        return own

    def find_shadowed(self, top: str, home: str | None = None) -> ModuleSpec | None:
        """An installed module that the lab's own hides. The box loads it for itself."""
        return find_in(home or top, self.installed)


def attribute_for(statement: str) -> str:
    """The attribute of `Namespace.bound_imports` that stands for an import statement.

    For `import a.b` or `import a.b as x` it holds what is bound; for `from a import b`, something with a `b`.
    """
    for character, escape in _ESCAPES:
        statement = statement.replace(character, escape)
    return statement


def statement_for(attribute: str) -> str:
    """The import statement that an attribute of `Namespace.bound_imports` stands for."""
    for character, escape in reversed(_ESCAPES):
        attribute = attribute.replace(escape, character)
    return attribute


def find_in(name: str, folders: list[str]) -> ModuleSpec | None:
    """Finds a module in these folders, like PathFinder.

    But a folder with no `__init__.py` gets a fixed path that never merges with others.
    """
    found = PathFinder._get_spec(name, folders)  # type: ignore[attr-defined]
    spec: ModuleSpec | None = found if found and (found.loader or found.submodule_search_locations) else None
    return spec


def find_outside_boxes(name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
    """What `import name` would load if no box existed."""
    for finder in sys.meta_path:
        if hasattr(finder, "find_spec") and not hasattr(finder, "serves_boxes"):
            spec = finder.find_spec(name, path)
            if spec is not None:
                return spec
    return None


_listings: dict[str, frozenset[str]] = {}


def top_level_names(box: Box) -> frozenset[str]:
    """The names of whatever lies in a box's roots, or among its private packages."""
    if box.name not in _listings:
        roots = filter(os.path.isdir, [*box.root_folders(), box.private_folder or ""])
        _listings[box.name] = frozenset(name.partition(".")[0] for root in roots for name in os.listdir(root))
    return _listings[box.name]


def boxes_with(top: str) -> list[Box]:
    """The project's boxes that have something of this top-level name."""
    return [box for box in current_lab().boxes.values() if top in top_level_names(box)]


def rename(module: ModuleType, old: str, new: str) -> None:
    """Gives a module a new name, and its classes and functions too, so that pickle still finds them."""
    if getattr(module, "__name__", None) != old:
        return
    module.__name__ = new
    if module.__spec__ is not None:
        module.__spec__.name = new
        module.__package__ = module.__spec__.parent
    for value in list(vars(module).values()):
        if isinstance(value, (type, type(rename))) and value.__module__ == old:
            value.__module__ = new
