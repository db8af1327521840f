"""The native extensions that a repo's Python files declare, and the scripts that build them."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from typing import NamedTuple

from vendorbox.survey.modules import Module
from vendorbox.survey.repo_files import RepoFiles, folder_of, join_within_repo

_EXTENSION = re.compile(
    r"\b(?:CUDA|Cpp|create_)?[Ee]xtension\(|\bmake_cuda_ext\(|(?<![\w.])load(?:_inline)?\(|cpp_extension\.load\("
)
_NOT_THE_REPOS_OWN = re.compile(r"(^|/)(build|tests?|examples?|docs?|third_?party|3rdparty|externals?|deps)/")
_ASKS_FOR_EXTENSIONS = r"""["'](--[\w-]*(?:cuda|cpp|ext)[\w-]*)["']"""
_COMPARED_VARIABLE = r"""(?:getenv|environ\.get)\(\s*["'](\w+)["'](?:,\s*["'](\w*)["'])?\s*\)\s*==\s*["'](\w+)["']"""
_SWITCH_WORDS = ({"CUDA", "CPP", "OPS", "EXT", "EXTENSION", "EXTENSIONS"}, {"BUILD", "COMPILE", "WITH", "ENABLE"})
_NEGATIONS = {"NO", "NOT", "WITHOUT", "DISABLE", "SKIP", "ONLY", "DEBUG"}


class DeclaredExtension(NamedTuple):
    """A native extension, as a setup script or a call of `load` declares it."""

    name: str | None
    place: str  # FILE:LINE where it is declared
    has_cuda: bool
    is_built_at_import: bool


class BuildScript(NamedTuple):
    """A script that declares extensions."""

    path: str
    text: str
    names: tuple[str, ...]  # of its extensions. The script may put a package's name before one
    whole_names: tuple[str, ...]  # those before which it does not
    has_unnamed: bool  # it works out a name as it runs

    @property
    def is_cffi(self) -> bool:
        """Whether it is for torch's interface from before 1.0."""
        return "create_extension" in self.text

    @property
    def can_run(self) -> bool:
        """Whether it is a setup script, and not a part of one."""
        return re.search(r"\bsetup\(", self.text) is not None

    @property
    def is_the_repos_own(self) -> bool:
        """Whether it lies outside examples, tests and other people's code."""
        return not _NOT_THE_REPOS_OWN.search(self.path)

    def holds(self, folder: str | None) -> bool:
        """Whether a folder of the repo is the script's, or lies below it."""
        own = folder_of(self.path)
        return folder is not None and (own == "." or f"{folder}/".startswith(f"{own}/"))

    def covers(self, inner: "BuildScript") -> bool:
        """Whether it builds an inner script's extensions too.

        Repos that gathered their operators into one script often keep each operator's own.
        """
        folder = folder_of(inner.path)
        last_names = (name.rpartition(".")[2] for name in inner.names)
        return (
            self.holds(folder)
            and folder.rpartition("/")[2] in self.text
            and not inner.has_unnamed
            and all(re.search(rf"\b{name}['\"]", self.text) for name in last_names)
        )

    def arguments(self) -> list[str]:
        """The options without which it declares no extension."""
        flags = dict.fromkeys(re.findall(_ASKS_FOR_EXTENSIONS, self.text) if "argv" in self.text else ())
        return [flag for flag in flags if not re.search("no|without|disable|skip|only|deprecated", flag)]

    def switches(self) -> dict[str, str]:
        """The variables that turn its extensions on and are off by default, each with the value that it tests for."""
        return {
            name: value
            for name, default, value in re.findall(_COMPARED_VARIABLE, self.text)
            if default != value and value.lower() in ("1", "true", "on", "yes")
            if all(words.intersection(name.split("_")) for words in _SWITCH_WORDS)
            if _NEGATIONS.isdisjoint(name.split("_"))
        }


def find_build_scripts(
    repo: RepoFiles, extensions: Sequence[DeclaredExtension], modules: Sequence[Module]
) -> list[BuildScript]:
    """The scripts that declare extensions, with the outermost first."""
    declared: dict[str, list[str | None]] = {}
    for each in extensions:
        if not each.is_built_at_import:
            declared.setdefault(each.place.rpartition(":")[0], []).append(each.name)
    scripts = []
    for module in modules:
        text = module.source.text
        if module.path in declared or (module.path.endswith("setup.py") and "cythonize(" in text):
            given = declared.get(module.path, [])
            plain = [name for name in given if name and all(map(str.isidentifier, name.split(".")))]
            names = tuple(dict.fromkeys([*plain, *_cythonized(module, repo)]))
            is_prefixed = not module.source.words.isdisjoint(("ext_package", "make_cuda_ext"))
            whole_names = () if is_prefixed else tuple(plain)
            scripts.append(BuildScript(module.path, text, names, whole_names, len(plain) < len(given) or not names))
    return sorted(scripts, key=lambda each: each.path.count("/"))


def _cythonized(module: Module, repo: RepoFiles) -> Iterator[str]:
    """The last names of the modules that `cythonize` is given as files or patterns."""
    source = module.source
    for call in re.finditer(r"\bcythonize\(", source.code):
        text = source.text[call.start() : source.arguments_at(call.end() - 1)[1]]
        for pattern in re.findall(r"""["']([^"']+\.pyx)["']""", text) if "Extension(" not in text else ():
            whole = join_within_repo(folder_of(module.path), pattern.replace("**/", "*")) or ""
            yield from (each.rpartition("/")[2].removesuffix(".pyx") for each in repo.native if fnmatch(each, whole))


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
