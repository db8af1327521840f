"""The names that a repo's README, shell scripts and configs give to its model."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vendorbox.survey.modules import Module
from vendorbox.survey.repo_files import RepoFiles

_MOST_FILES = 150  # of each kind
_LARGEST_CONFIG = 40_000  # bytes; more is data
_MODEL_KEY = r"(?:model|arch|architecture|net|network)(?:[-_]?(?:name|type|class))?"
_CONFIG_ENTRY = re.compile(
    rf"""(?i)\b(?:_target_|target|type|name|class(?:_name|_path)?|architectures|{_MODEL_KEY})"""
    r"""['"]? *[:=][ \[]*['"]?([A-Za-z][\w.-]*)"""
)
_PART_KEY = re.compile(r"""(?i)(backbone|coder|head|neck|trunk)\w*['"]?\s*[=:.]\s*(dict\(|\{)?\s*['"]?$""")
_NOT_A_CONFIG = re.compile(r"(^|/)[^/]*(environment|conda|docker|mkdocs)[^/]*$|^env[^/]*$|^(?!.*(conf|cfg)).*\.json$")
_OPTION = re.compile(rf"(?i)(?:--{_MODEL_KEY}[ =]+|\b{_MODEL_KEY}=)['\"]?([A-Za-z][\w./-]*)")
_DEFAULT = re.compile(rf"""(?i)--{_MODEL_KEY}['"][^\n]*(?:\n(?![^\n]*--)[^\n]*){{0,3}}?default *= *['"]([\w./-]+)""")
_CLASS_PATH = re.compile(r"""['"]((?:\w+\.)+[A-Z]\w*)['"]""")
_SNIPPET = re.compile(r"""\b([A-Za-z_]\w*)(?:\.from_pretrained)?\(|hub\.load\([^,\n]*, *['"](\w+)""")
_TITLE = re.compile(r"(?m)^# +(.+)|<h1[^>]*>\s*(.+)|^(\w.*)\n===")
_NOT_A_NAME = re.compile(r"(?i)py-?torch|\btorch\b|official|implementation|<[^>]*>|\]\([^)]*\)|!\[[^\]]*")


class Mention(NamedTuple):
    """A name that may stand for a model: of a class, a factory or a file, perhaps dotted."""

    name: str
    file: str
    is_of_part: bool = False  # it stands under a key such as `backbone`


class Mentions:
    """What the files beside a repo's code say."""

    def __init__(self, repo: RepoFiles, modules: Sequence[Module]) -> None:
        self._repo = repo
        self._modules = modules
        self._readme_file = next((path for path in repo.shallow if path.lower().startswith("readme")), "")
        self.readme = repo.read(self._readme_file) if self._readme_file else ""

    def names_of_repo(self, folder_name: str) -> list[str]:
        """What the work is called: by its folder, and by the title of its README up to any colon."""
        title = _TITLE.search(self.readme[:3000])
        written = _NOT_A_NAME.sub(" ", title[title.lastindex or 0]) if title else ""
        found = [_NOT_A_NAME.sub(" ", folder_name.replace("_", " ")), written.partition(":")[0]]
        return [*found, *re.findall(r"\(([\w-]+)\)", written)]

    def in_snippets(self) -> Iterator[Mention]:
        """What the README's code calls."""
        for called, from_hub in _SNIPPET.findall(self.readme):
            yield Mention(called or from_hub, self._readme_file)

    def in_commands(self) -> Iterator[Mention]:
        """The values of options such as `--model`: in the README, as a default, and in shell scripts."""
        yield from (Mention(name, self._readme_file) for name in _OPTION.findall(self.readme))
        for module in self._modules:
            if "add_argument" in module.source.words or "click" in module.source.words:
                yield from (Mention(name, module.path) for name in _DEFAULT.findall(module.source.text))
        for path in [path for path in self._repo.shallow if path.endswith(".sh")][:_MOST_FILES]:
            yield from (Mention(name, path) for name in _OPTION.findall(self._read_small(path)))

    def in_configs(self) -> Iterator[list[Mention]]:
        """For each config, the names in it in their order. Those that the README speaks of come first."""
        texts = {each.path: each.source.text for each in self._modules if re.search(r"(config|cfg)\w*/", each.path)}
        files = [path for path in self._repo.configs if not _NOT_A_CONFIG.search(path)]
        for kind in (files, list(texts)):
            for path in sorted(kind, key=lambda path: not self.is_in_readme(path))[:_MOST_FILES]:
                text = re.sub(r"#.*", "", texts.get(path) or self._read_small(path))
                yield [
                    Mention(each[1], path, bool(_PART_KEY.search(text, max(each.start() - 60, 0), each.start())))
                    for each in _CONFIG_ENTRY.finditer(text)
                ]

    def is_in_readme(self, path: str) -> bool:
        """Whether the README names a file."""
        name = path.rpartition("/")[2]
        return name in self.readme and re.search(rf"(?<![\w-]){re.escape(name)}", self.readme) is not None

    def _read_small(self, path: str) -> str:
        try:
            with open(os.path.join(self._repo.top, path), "rb") as file:
                start = file.read(_LARGEST_CONFIG)
        except OSError:
            return ""
        return start.decode(errors="replace") if len(start) < _LARGEST_CONFIG else ""


def class_paths(module: Module) -> list[str]:
    """The classes that a script names in strings, to build them by name."""
    return _CLASS_PATH.findall(module.source.text)
