"""The folders that a repo's authors had on `sys.path`. Neither `src/` nor an `__init__.py` is a sure sign."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from vendorbox.runtime.sandbox.generic_names import GENERIC_NAMES
from vendorbox.survey import names
from vendorbox.survey.entry_modules import is_beside_the_library
from vendorbox.survey.imports.graph import ImportGraph
from vendorbox.survey.imports.layout import ImportLayout
from vendorbox.survey.modules import Module
from vendorbox.survey.repo_files import RepoFiles, folder_of, folders_above, join_within_repo

_PACKAGING = ("setup.py", "pyproject.toml", "setup.cfg")
_MOST_MODELS = 5  # whose imports decide which roots are needed


class RootFinder:
    """Chooses a box's `roots`, by its edits of `sys.path`, where its imports resolve, and what its model needs."""

    def __init__(
        self, repo: RepoFiles, layout: ImportLayout, modules: Sequence[Module], declared: Collection[str]
    ) -> None:
        self._repo = repo
        self._layout = layout
        self._declared = declared
        self._imported = {use.module.partition(".")[0] for module in modules for use in module.uses}
        edits = list(_on_search_path(layout, modules))
        self._stated = list(dict.fromkeys(folder for folder, _ in edits))
        self._stated_at_top = {folder for folder, editor in edits if "/" not in editor}
        self._stated_by_own_code = {folder for folder, editor in edits if not repo.is_in_submodule(editor)}
        self._nested = list(self._nested_packages())
        known = [*self._stated, *self._nested]
        votes = Counter(_where_imports_resolve(layout, modules, [".", *known], declared))
        found = dict.fromkeys([*known, *(folder for folder, _ in votes.most_common())])
        self._others = [folder for folder in found if not self._hides_a_library(folder)]
        if not self._others and _has_only_a_wrapper(layout, modules):
            self._others = [name for name in layout.top_level(["."]) if name in ("src", "lib", "python")][:1]
        self.first_guess = self._added(["."] if self._is_top_a_root() else [], self._others)

    def choose(self, graph: ImportGraph, models: Sequence[str], trainers: Sequence[str]) -> list[str]:
        """The roots, given the files of the repo's models, the likeliest first, and its training scripts."""
        roots = self._for_models(graph, models, trainers) if models else self.first_guess
        for folder in self._others:
            if folder not in roots and (shared := self._shared_names(folder, roots)):
                why = f"this folder is not a root of the box, because the box has another module named `{shared[0]}`"
                remedy = f"If you need the folder's modules, add the repo again with `--name NAME --root {folder}`"
                self._repo.note(f"{folder}/", f"{why}. {remedy}")
        return roots

    def _for_models(self, graph: ImportGraph, models: Sequence[str], trainers: Sequence[str]) -> list[str]:
        """A script finds the files beside it without a root, so side scripts get none."""
        starts = graph.closure(models[:1]).starts
        needed = dict.fromkeys([self._home_of(models[0], [*self.first_guess, *starts]), *starts])
        useful = {".", *self._nested, *self._stated_at_top}
        useful.update(graph.closure(models[:_MOST_MODELS], lambda path: True).starts)
        useful.update(self._home_of(path, self.first_guess) for path in models[:_MOST_MODELS])
        # The model is given the name by which its training script imports it.
        runs = [graph.closure([path], trainers.__contains__) for path in trainers]
        of_training = [start for run in runs if models[0] in run.files for start in run.starts]
        kept = [
            root
            for root in self.first_guess
            if root in needed
            or (root in useful and (root == "." or root in self._stated or not self._shared_names(root, list(needed))))
        ]
        for folder in needed:
            if folder not in kept:
                kept.insert(0 if self._shared_names(folder, kept) else len(kept), folder)
        return self._added(kept, [folder for folder in of_training if not self._hides_a_library(folder)])

    def _home_of(self, path: str, roots: Sequence[str]) -> str:
        """The root from which a file is imported, or else the nearest folder that could be one."""
        outside_packages = (each for each in folders_above(path) if each not in self._layout.packages)
        return self._layout.root_of(path, roots) or next(outside_packages, ".")

    def _added(self, roots: Sequence[str], folders: Sequence[str]) -> list[str]:
        """The roots, with each of the folders that clashes with none."""
        found = list(roots)
        for folder in folders:
            if folder in found:
                continue
            if not self._shared_names(folder, found):
                found.append(folder)
            elif folder in self._stated_by_own_code:
                found.insert(0, folder)  # the authors put it there to win
        return found

    def _shared_names(self, folder: str, roots: Sequence[str]) -> list[str]:
        """A folder may hold a module of its own name: seen from outside, it is only a folder, and gives way."""
        shared = set(self._layout.top_level([folder])).intersection(self._layout.top_level(roots))
        return sorted(shared if folder in self._layout.packages else shared - {folder})

    def _hides_a_library(self, folder: str) -> bool:
        """A folder that the authors put on the path may hold their copy of a library, unless they install that too."""
        for name in self._imported.intersection(self._layout.names_in[folder]) - GENERIC_NAMES:
            is_installed = names.declared_provider(name, self._declared) or (
                names.is_library(name) and not names.providers_of(name)
            )
            if folder not in self._nested and (is_installed or (names.is_library(name) and folder not in self._stated)):
                return folder != "."
        return False

    def _nested_packages(self) -> Iterator[str]:
        """The folders of packages that lie in the repo with their own setup.py, and that the repo imports."""
        for path in self._repo.shallow:
            folder, _, name = path.rpartition("/")
            if folder and name in _PACKAGING and folder not in self._layout.packages:
                for each in (folder, f"{folder}/src"):
                    imported = self._imported.intersection(self._layout.names_in.get(each, ())) - GENERIC_NAMES
                    if any(f"{each}/{package}" in self._layout.packages for package in imported):
                        yield each

    def _is_top_a_root(self) -> bool:
        layout = self._layout
        has_code = any(
            name not in self._others
            and not is_beside_the_library(name)
            and (name in layout.packages or f"{name}.py" in self._repo.python)
            for name in layout.top_level(["."])
        )
        return has_code or not self._others or not self._imported.isdisjoint(layout.names_in["."])


def _on_search_path(layout: ImportLayout, modules: Sequence[Module]) -> Iterator[tuple[str, str]]:
    """Each folder that the code puts on `sys.path`, with the file that does so."""
    for module in modules:
        for strings, ups in module.search_paths():
            relative = "/".join([*[".."] * (ups or 0), *(each.strip("/") for each in strings)])
            if ups is not None:
                starts = [folder_of(module.path)]
            elif strings:
                starts = [".", folder_of(module.path)]
            else:
                continue
            folder = next(
                (each for start in starts if (each := join_within_repo(start, relative)) in layout.names_in), None
            )
            is_used = not module.is_script or not is_beside_the_library(f"{folder}/x") or module.path.count("/") == 0
            if folder and folder != "." and is_used:
                yield folder, module.path


def _where_imports_resolve(
    layout: ImportLayout, modules: Sequence[Module], roots: list[str], declared: Collection[str]
) -> Iterator[str]:
    """A folder for each import that is not found from the roots so far, and yet is the repo's own."""
    resolved = {name for root in roots for name in layout.names_in.get(root, ())}
    for module in modules:
        if not is_beside_the_library(module.path) or module.path.count("/") == 1:
            above = [module.path[:end] for end in range(len(module.path), 0, -1) if module.path[end - 1 : end] == "/"]
            for top in {use.module.partition(".")[0] for use in module.uses if not use.is_optional} - resolved:
                holders = layout.holders.get(top)
                is_a_library = names.is_library(top) or names.declared_provider(top, declared) if holders else True
                if not holders or names.is_standard(top) or (is_a_library and top not in GENERIC_NAMES):
                    continue
                nearest = next((each[:-1] for each in above if each[:-1] in holders), None)
                elsewhere = (
                    [each for each in holders if each not in layout.packages]
                    if nearest is None and len(holders) < 9
                    else []
                )
                folder = nearest or min(elsewhere, key=lambda each: (each.count("/"), each), default=None)
                if folder and not (nearest and is_beside_the_library(f"{folder}/x")):
                    yield folder


def _has_only_a_wrapper(layout: ImportLayout, modules: Sequence[Module]) -> bool:
    own = [name for name in layout.top_level(["."]) if not is_beside_the_library(name)]
    is_imported = any(use.module.partition(".")[0] in own for module in modules for use in module.uses)
    return len(own) == 1 and own[0] in layout.names_in and own[0] not in layout.packages and not is_imported
