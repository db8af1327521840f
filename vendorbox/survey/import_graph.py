"""Which of a repo's files an import leads to, and all that importing a file brings with it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from vendorbox.runtime.sandbox.generic_names import GENERIC_NAMES
from vendorbox.survey import names
from vendorbox.survey.import_layout import ImportLayout
from vendorbox.survey.modules import ImportUse, Module
from vendorbox.survey.repo_files import folder_of, folders_above, join_within_repo


class Destination(NamedTuple):
    """Where a dotted name leads inside a repo."""

    start: str | None  # the folder that must be on the path for it. None for a relative import
    stem: str  # the path of the module or package that it reaches, without `.py`
    files: tuple[str, ...]  # those that run on the way
    rest: tuple[str, ...]  # the names that are left: attributes of that module, or something that is built


class OutsideImport(NamedTuple):
    """An import that no file of the repo answers."""

    module: str
    place: str  # FILE:LINE


class Closure(NamedTuple):
    """All that is imported when some files are."""

    files: tuple[str, ...]
    outside: tuple[OutsideImport, ...]  # but for the standard library
    unbuilt: tuple[str, ...]  # paths in the repo, with no suffix, where an import expects a module that is not there
    starts: tuple[str, ...]  # the folders from which its absolute imports resolve


class ImportGraph:
    """Follows imports through a repo's files."""

    def __init__(self, modules: Sequence[Module], layout: ImportLayout, roots: Sequence[str]) -> None:
        self.modules = {module.path: module for module in modules}
        self._layout = layout
        self._roots = roots

    def locate(self, importer: str, dotted: str) -> Destination | None:
        """Where a name that a file imports leads. None if it is not the repo's."""
        parts = dotted.lstrip(".").split(".")
        if level := len(dotted) - len(dotted.lstrip(".")):
            package = join_within_repo(folder_of(importer), "../" * (level - 1)) if level > 1 else folder_of(importer)
            return self._descend(None, package, parts) if package else None
        holders = self._layout.holders.get(parts[0])
        if not holders or names.is_standard(parts[0]):
            return None
        found = [self._descend(each, each, parts) for each in self._search_path(importer, parts[0]) if each in holders]
        # Folders with no `__init__.py` merge, so the one that has the module counts.
        return next((each for each in found if each.files), found[0] if found else None)

    def file_of(self, stem: str) -> str | None:
        """The file that holds the code of a module or a package."""
        package = "__init__.py" if stem == "." else f"{stem}/__init__.py"
        return next((path for path in (package, f"{stem}.py") if path in self.modules), None)

    def closure(self, paths: Iterable[str], *, lazy_too: bool = False) -> Closure:
        """What these files import as they load. With `lazy_too`, also what they import in functions and branches."""
        files = list(dict.fromkeys(each for path in paths for each in (*self._packages_around(path), path)))
        seen = set(files)
        outside, unbuilt, starts = [], [], []
        for path in files:  # which grows
            for use in self._uses(path, lazy_too):
                found = self.locate(path, use.module)
                if found is None:
                    if not use.module.startswith(".") and not names.is_standard(use.module.partition(".")[0]):
                        outside.append(OutsideImport(use.module, f"{path}:{use.line}"))
                    continue
                if found.start:
                    starts.append(found.start)
                if found.rest and self._lacks(found):
                    unbuilt.append(f"{found.stem}/{found.rest[0]}".removeprefix("./"))
                files += [each for each in found.files if each not in seen]
                seen.update(found.files)
        return Closure(tuple(files), tuple(outside), tuple(dict.fromkeys(unbuilt)), tuple(dict.fromkeys(starts)))

    def _uses(self, path: str, lazy_too: bool) -> list[ImportUse]:
        uses = self.modules[path].uses if path in self.modules else ()
        return [use for use in uses if not use.is_optional or (lazy_too and not use.has_fallback)]

    def _lacks(self, found: Destination) -> bool:
        """Whether the name is sought in a package that neither has such a file nor binds the name itself."""
        if found.stem not in self._layout.names_in or found.rest[0] == "*":
            return False
        package = self.modules.get(self.file_of(found.stem) or "")
        if package is None:
            return True
        binds_any = any(use.module.endswith("*") for use in package.uses)
        return len(found.rest) > 1 or not (binds_any or found.rest[0] in package.source.words)

    def _packages_around(self, path: str) -> Iterator[str]:
        root = self._layout.root_of(path, self._roots)
        for folder in reversed(folders_above(path)):
            is_below = folder != "." and (root in (None, ".") or folder.startswith(f"{root}/"))
            if is_below and folder in self._layout.packages:
                yield f"{folder}/__init__.py"

    def _search_path(self, importer: str, top: str) -> list[str]:
        """The roots, with the folders around the file, from one of which its authors may have run it."""
        if names.providers_of(top) and top not in GENERIC_NAMES:
            beside = [folder_of(importer)] if importer in self.modules and self.modules[importer].is_script else []
            return [*beside, *self._roots]
        above = folders_above(importer)
        outer = [each for each in above if each not in self._layout.packages and each != "."]
        # Inside a root, `import utils` means the root's, even where a subfolder has its own.
        if self._layout.root_of(importer, self._roots) and not any(map(self._has_script, outer)):
            return [*sorted(self._roots, key=lambda root: root not in outer), *above]
        return [*outer, *self._roots, *above]

    def _has_script(self, folder: str) -> bool:
        files = (self.modules.get(f"{folder}/{name}.py") for name in self._layout.names_in.get(folder, ()))
        return any(each and each.is_script for each in files)

    def _descend(self, start: str | None, folder: str, parts: Sequence[str]) -> Destination:
        files = [file] if start is None and (file := self.file_of(folder)) else []
        stem = folder
        taken = 0
        for part in parts:
            if part not in self._layout.names_in.get(stem, ()):
                break
            stem = part if stem == "." else f"{stem}/{part}"
            taken += 1
            if file := self.file_of(stem):
                files.append(file)
                if not file.endswith("/__init__.py"):
                    break
        return Destination(start, stem, tuple(files), tuple(parts[taken:]))
