"""Finds the files in which a repo declares its needs, and gives each to its reader."""

import re
from collections.abc import Callable

from vendorbox.survey.declared import install_commands, packaging_files
from vendorbox.survey.declared.declarations import Declarations
from vendorbox.survey.declared.pip_and_conda_files import ListReader
from vendorbox.survey.repo_files import RepoFiles

Reader = Callable[[str, Declarations, ListReader], None]

# The most exact kinds come first. None is for a list, which `ListReader` reads.
_READERS: dict[str, Reader | None] = {
    r"(.*[-_.])?(requi?re?ments?|reqs|deps|dependencies)([-_.].*)?\.(txt|in|pip)|requirements|spec-file\.txt": None,
    r".*(env|conda|require|dep).*\.ya?ml|conda.*\.txt": None,
    r"setup\.py": packaging_files.read_setup_py,
    r"setup\.cfg": packaging_files.read_setup_cfg,
    r"pyproject\.toml|pipfile": packaging_files.read_toml,
    r"metadata|pkg-info": packaging_files.read_metadata,
    r"dockerfile([-_.].*)?|.*\.dockerfile": lambda text, found, lists: install_commands.read_dockerfile(
        text, found, lists.include
    ),
    r"(install|setup|env).*\.sh": lambda text, found, lists: install_commands.read_commands(text, found, lists.include),
    r"(readme|install(ation)?)(\.(md|rst|txt|markdown))?": lambda text, found, lists: install_commands.read_readme(
        text, found, lists.include
    ),
}
_FOLDERS_OF_SUCH_FILES = re.compile(r"requirements|docker|envs?|environments?|conda|install|setup|[^/]*\.dist-info")
_NOT_THE_REPOS_OWN = re.compile(r"(^|/)(third.?party|external|vendor|examples?|docs?|tests?|demos?|.*\.egg-info)/")
_FOR_DEVELOPMENT = re.compile(
    r"(?<![a-z])(dev\w*|tests?|testing|docs?|lint|optional|extras?|build|ci|demo|readthedocs)(?![a-z])"
)


def read_declared(repo: RepoFiles) -> Declarations:
    """Reads all that a repo declares. Files deeper in the tree count only if those at its top name no package."""
    found = Declarations(repo)
    lists = ListReader(found)
    files = [(kind, name) for name in repo.shallow if (kind := _kind_of(name)) is not None]
    at_top = [
        (kind, name)
        for kind, name in files
        if "/" not in name or _FOLDERS_OF_SUCH_FILES.fullmatch(name.lower().rpartition("/")[0])
    ]
    deeper = [
        (kind, name)
        for kind, name in files
        if (kind, name) not in at_top and not _NOT_THE_REPOS_OWN.search(name.lower())
    ]
    for group in (at_top, deeper):
        for kind, name in sorted(
            group, key=lambda each: (_is_optional(each[1]), each[0], each[1].count("/"), len(each[1]))
        ):
            found.is_optional = _is_optional(name)
            _read(name, kind, found, lists)
        if found.packages:
            break
    return found


def read_one_file(repo: RepoFiles, name: str) -> Declarations:
    """Reads what one file declares. A file of no known kind is taken for a list of requirements."""
    found = Declarations(repo)
    _read(name, _kind_of(name) or 0, found, ListReader(found))
    return found


def _kind_of(name: str) -> int | None:
    folder, _, file = name.lower().rpartition("/")
    is_listed = (folder == "requirements" and file.endswith(".txt")) or (
        not folder and file.endswith((".yml", ".yaml"))
    )
    matching = (kind for kind, pattern in enumerate(_READERS) if re.fullmatch(pattern, file))
    return next(matching, 1 if is_listed else None)


def _is_optional(name: str) -> bool:
    return not name.endswith("METADATA") and _FOR_DEVELOPMENT.search(name.lower()) is not None


def _read(name: str, kind: int, found: Declarations, lists: ListReader) -> None:
    if reader := list(_READERS.values())[kind]:
        found.file = name
        reader(found.repo.read(name), found, lists)
    else:
        lists.read(name)
