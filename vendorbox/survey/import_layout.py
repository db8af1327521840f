"""Which names can be imported from which of a repo's folders."""

from collections import defaultdict
from collections.abc import Sequence

from vendorbox.survey.repo_files import RepoFiles, folder_of


class ImportLayout:
    """A repo's Python files, as the import system sees them."""

    def __init__(self, repo: RepoFiles) -> None:
        self.names_in: dict[str, set[str]] = defaultdict(set)  # what can be imported from each folder
        self.holders: dict[str, set[str]] = defaultdict(set)  # and the reverse
        self.packages = {folder_of(path) for path in repo.python if path.endswith("__init__.py")}
        for path in repo.python:
            folder = folder_of(path)
            name = path.rpartition("/")[2].removesuffix(".py")
            while name not in self.names_in[folder]:
                self.names_in[folder].add(name)
                self.holders[name].add(folder)
                if folder != ".":
                    name = folder.rpartition("/")[2]
                    folder = folder_of(folder)

    def top_level(self, roots: Sequence[str]) -> list[str]:
        """The top-level modules that these roots offer."""
        found = {name for root in roots for name in self.names_in.get(root, ()) if name.isidentifier()}
        return sorted(found - {"setup", "__init__", "__main__", "conftest"})

    def root_of(self, path: str, roots: Sequence[str]) -> str | None:
        """The root from which a file is imported: the innermost that is no package, or else the innermost."""
        around = [root for root in roots if root == "." or path.startswith(f"{root}/")]
        usable = [root for root in around if _dotted(path, root)]
        return max(
            usable, key=lambda root: (root == "." or root not in self.packages, root != ".", len(root)), default=None
        )

    def module_name(self, path: str, roots: Sequence[str]) -> str | None:
        """The name by which a file is imported. None if these roots do not reach it."""
        root = self.root_of(path, roots)
        return _dotted(path, root) if root else None


def _dotted(path: str, root: str) -> str | None:
    parts = path.removeprefix(f"{root}/").removesuffix(".py").removesuffix("/__init__").split("/")
    return ".".join(parts) if all(part.isidentifier() for part in parts) and parts != ["__init__"] else None
