"""The native extensions that a repo's Python files declare."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vendorbox.survey.modules import Module
from vendorbox.survey.repo_files import RepoFiles, folder_of

_EXTENSION = re.compile(
    r"\b(?:CUDA|Cpp|create_)?[Ee]xtension\(|\bmake_cuda_ext\(|(?<![\w.])load(?:_inline)?\(|cpp_extension\.load\("
)


class DeclaredExtension(NamedTuple):
    """A native extension, as a setup script or a call of `load` declares it."""

    name: str | None
    place: str  # FILE:LINE where it is declared
    has_cuda: bool
    is_built_at_import: bool


def find_extensions(repo: RepoFiles, modules: Sequence[Module]) -> list[DeclaredExtension]:
    """Finds the declarations of extensions, in a repo that has native sources."""
    if not repo.native:
        return []
    return [each for module in modules for each in _extensions_in(module, repo)]


def _extensions_in(module: Module, repo: RepoFiles) -> Iterator[DeclaredExtension]:
    source = module.source
    if source.words.isdisjoint(("cpp_extension", "Extension", "create_extension")):
        return
    for found in _EXTENSION.finditer(source.code):
        arguments, end = source.arguments_at(found.end() - 1)
        named = [each for each in arguments if each.keyword == "name"] or arguments[:1]
        is_at_import = "load" in found[0]
        text = source.text[found.start() : end]
        if len(arguments) > 1 and not source.line_at(found.start()).lstrip().startswith("def "):
            name = source.text[named[0].start + 1 : named[0].end - 1] if named[0].code.startswith('"') else None
            beside = [
                each for each in repo.native if folder_of(module.path) == "." or each.startswith(folder_of(module.path))
            ]
            has_cuda = ".cu" in text or (
                "Cpp" not in found[0] and ".pyx" not in text and any(each.endswith(".cu") for each in beside)
            )
            if not is_at_import or "cpp_extension" in source.words:
                yield DeclaredExtension(name, f"{module.path}:{source.line_of(found.start())}", has_cuda, is_at_import)
