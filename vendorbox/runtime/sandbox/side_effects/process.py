"""The settings and the libraries' attributes that an import of a box has changed, and putting them back."""

from __future__ import annotations

import _thread
import sys

from vendorbox.runtime.import_locks import is_loading
from vendorbox.runtime.sandbox import authors, settings
from vendorbox.runtime.sandbox.places import LAB
from vendorbox.runtime.sandbox.settings import Setting
from vendorbox.runtime.sandbox.side_effects.report import PERHAPS_A_THREADS, RESTORED, STAYS, Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import FrameType
    from typing import Any

    from vendorbox.runtime.sandbox.namespace import Namespace

# Libraries are known to replace these as they load.
_ALWAYS_WATCHED = ("torch.save", "torch.load", "PIL.Image.open", "cv2.imread", "cv2.imwrite", "cv2.imshow")
_THEIR_MODULES = frozenset(name.rpartition(".")[0] for name in _ALWAYS_WATCHED)

_ABSENT = object()
_displaced: list[object] = []  # a wrapper around stdout's buffer would close it if it were collected


class ProcessChanges:
    """Measures the process when a box's import begins, and tells the box's changes from its libraries'."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._restores = not namespace.box.keeps_side_effects
        self._changes: list[tuple[Setting, Any, Any]] = []
        self._kept: list[str] = []
        self._names = {*_ALWAYS_WATCHED, *namespace.assigned}
        self._attributes: dict[str, tuple[Any, Any]] = {}  # by dotted name: its owner, and its first value
        self._by_library: dict[str, Any] = {}
        self._argv = sys.argv
        self._real_path = sys.path[:]
        self._real_hooks = [*sys.meta_path, *sys.path_hooks]
        self._baseline = settings.read_all()
        self._had_company = _has_the_lab_other_threads()
        self._note_attributes()
        sys.argv = self._own_argv = self._argv[:1]

    def watch(self, assigned: Iterable[str]) -> None:
        """Also watches `assigned`, the dotted names that the box's source assigns to."""
        if not self._names.issuperset(assigned):
            self._names.update(assigned)
            self._note_attributes()

    def copy_path_edits(self, namespace: Namespace) -> None:
        """Puts the new entries of the real `sys.path` on the box's path."""
        if sys.path != self._real_path:
            namespace.path[:0] = [entry for entry in sys.path if entry not in self._real_path]
            self._real_path = sys.path[:]

    def before_library(self) -> None:
        """Notes what the box has changed so far, and gives the real `sys.argv` to a library that is to load."""
        self._collect()
        self._by_library = {name: _value(owner, name) for name, (owner, _) in self._attributes.items()}
        self._own_argv = sys.argv
        sys.argv = self._argv

    def inner_library_loaded(self, module: str) -> None:
        """Starts to watch the attributes of a module that one library has loaded for another."""
        if module in _THEIR_MODULES:
            self._note_attributes()

    def after_library(self, module: str) -> None:
        """Takes what a library has set up as the new baseline."""
        for name, (owner, first) in self._attributes.items():
            before = self._by_library.get(name, first)
            now = _value(owner, name)
            if now is not before:
                self._attributes[name] = (owner, now)
                if before is not _ABSENT and module.partition(".")[0] != name.partition(".")[0]:
                    self._kept.append(f"{name} (replaced by the library {module})")
        self._note_attributes()
        self._baseline = settings.read_all()
        self._real_path = sys.path[:]
        self._real_hooks = [*sys.meta_path, *sys.path_hooks]
        self._argv = sys.argv
        sys.argv = self._own_argv

    def finish(self, report: Report) -> None:
        """Takes back the box's changes, unless it keeps them, and notes them in the report."""
        sys.argv = self._argv
        self.copy_path_edits(self._namespace)
        self._collect()
        changed: dict[str, bool] = {}  # whether it is worth a warning
        for setting, before, after in reversed(self._changes):
            changed.update(dict.fromkeys(setting.describe(before, after), setting.box_may_need))
            if self._restores:
                _displaced.append(after)
                setting.revert(before, after)
        for name, (owner, first) in self._attributes.items():
            if _value(owner, name) is not first:
                if _is_new(owner, name, first):
                    self._kept.append(f"{name} (added)")
                    continue
                changed[name] = True
                if self._restores:
                    _put_back(owner, name, first)
        # Nothing shows which thread changed a setting.
        unsure = PERHAPS_A_THREADS if changed and (self._had_company or _has_the_lab_other_threads()) else None
        for what in sorted(changed):
            report.add(what, "restored" if self._restores else "kept", unsure or (RESTORED if changed[what] else None))
        for what in self._kept:
            report.add(what, "kept", STAYS)

    def _collect(self) -> None:
        self._changes += settings.changes_since(self._baseline)
        if [*sys.meta_path, *sys.path_hooks] != self._real_hooks:
            from vendorbox.runtime.sandbox import own_finders

            own_finders.take_from_process()
            if any(hook not in self._real_hooks for hook in (*sys.meta_path, *sys.path_hooks)):
                self._kept.append("Python's import hooks (a library's added)")

    def _note_attributes(self) -> None:
        for name in self._names.difference(self._attributes):
            top, *path, _ = name.split(".")
            owner = sys.modules.get(top)
            if owner is None or top in self._namespace.homes:
                continue
            for part in path:  # not by getattr, which could set off a lazy import
                owner = getattr(owner, "__dict__", {}).get(part)
            if owner is not None and not is_loading(owner):
                self._attributes[name] = (owner, _value(owner, name))
                if name.endswith(".*"):  # `setattr` with a name that is not written out
                    callables = {key: each for key, each in getattr(owner, "__dict__", {}).items() if callable(each)}
                    for key, each in callables.items():
                        self._attributes.setdefault(name[:-1] + key, (owner, each))


def _has_the_lab_other_threads() -> bool:
    """Whether another thread is in the lab's code, or is one that Python waits for. Libraries' daemons do not count."""
    others = sys._current_frames()
    others.pop(_thread.get_ident(), None)
    threads = sys.modules["threading"].enumerate() if others and "threading" in sys.modules else ()
    return any(map(_runs_for_lab, others.values())) or any(each.ident in others and not each.daemon for each in threads)


def _runs_for_lab(frame: FrameType | None) -> bool:
    while frame is not None and authors.author_of(frame.f_globals) is not LAB:
        frame = frame.f_back
    return frame is not None


def _value(owner: Any, name: str) -> Any:
    return getattr(owner, "__dict__", {}).get(name.rpartition(".")[2], _ABSENT)


def _is_new(owner: Any, name: str, first: Any) -> bool:
    """Whether an attribute was added: not replaced, and not laid over what a class inherits."""
    inherited = any(name.rpartition(".")[2] in vars(base) for base in getattr(owner, "__mro__", ())[1:])
    return first is _ABSENT and not inherited


def _put_back(owner: Any, name: str, first: Any) -> None:
    if first is _ABSENT:
        delattr(owner, name.rpartition(".")[2])
    else:
        setattr(owner, name.rpartition(".")[2], first)
