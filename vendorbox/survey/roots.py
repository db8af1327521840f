"""The folders that a repo's authors had on `sys.path`. Neither `src/` nor an `__init__.py` is a sure sign."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from vendorbox.runtime.sandbox.generic_names import GENERIC_NAMES
from vendorbox.survey import names
from vendorbox.survey.entry_modules import is_beside_the_library
from vendorbox.survey.import_layout import ImportLayout
from vendorbox.survey.modules import Module
from vendorbox.survey.repo_files import RepoFiles, folder_of, join_within_repo


def find_roots(
    repo: RepoFiles, layout: ImportLayout, modules: Sequence[Module], declared: Collection[str]
) -> list[str]:
    """Chooses a box's `roots`, by its edits of `sys.path` and by where its imports resolve."""
    stated = list(dict.fromkeys(_on_search_path(layout, modules)))
    votes = Counter(_where_imports_resolve(layout, modules, [".", *stated], declared))
    others = [*stated, *(folder for folder, _ in votes.most_common())]
    if not others and _has_only_a_wrapper(layout, modules):
        others = [name for name in layout.top_level(["."]) if name in ("src", "lib", "python")][:1]
    is_top_used = any(use.module.partition(".")[0] in layout.names_in["."] for module in modules for use in module.uses)
    has_code_at_top = any(
        name not in others
        and not is_beside_the_library(name)
        and (name in layout.packages or f"{name}.py" in repo.python)
        for name in layout.top_level(["."])
    )
    roots: list[str] = ["."] if is_top_used or has_code_at_top or not others else []
    for folder in others:
        shared = sorted(set(layout.top_level([folder])).intersection(layout.top_level(roots)))
        if shared and folder not in stated:
            repo.note(
                folder, f"it has its own `{shared[0]}`; to import from it too, add a second box with --root {folder}"
            )
        else:
            roots.insert(0 if shared else len(roots), folder)  # the authors put it there to win
    return roots


def _on_search_path(layout: ImportLayout, modules: Sequence[Module]) -> Iterator[str]:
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
                yield folder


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
                is_a_library = names.providers_of(top) or names.declared_provider(top, declared) if holders else True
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
