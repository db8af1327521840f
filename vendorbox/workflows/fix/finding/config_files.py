"""Which of a repo's configs are the likeliest to describe its main model."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from vendorbox.survey.evidence.configs import read_config
from vendorbox.survey.evidence.instructions import Command, documents
from vendorbox.survey.models import FoundModel
from vendorbox.survey.repo_files import RepoFiles

SOUNDS_LIKE_CONFIG = re.compile(r"(?i)conf|cfg|option|hparam|param|experiment")

_NOT_A_CONFIG = re.compile(r"(?i)(^|/)(\.|test|env|conda|docker|mkdocs)|__init__")
_MOST_SEARCHED = 400
_MOST_READ = 40
_ALWAYS_READ = 5


class ConfigFiles:
    """`paths` are all of them, the likeliest first, and `contents` has those of the first that can be read."""

    def __init__(self, repo: RepoFiles, training: Sequence[Command], models: Sequence[FoundModel]) -> None:
        commands = " ".join(word for each in training for word in each.argv)
        readme = "".join(map(repo.read, documents(repo)[:1]))
        own = [path for path in _config_files(repo) if path in commands or not is_of_another_repo(repo, path, models)]
        mentions = {path: (*_place_in(commands, path), *_place_in(readme, path)) for path in own}
        searched = sorted(mentions, key=mentions.__getitem__)[:_MOST_SEARCHED]
        naming = {path: _naming(repo.read(path), models) for path in searched}

        def rank(path: str) -> tuple[object, ...]:
            is_partial = bool(re.search(r"default|_base_|common", path))
            return mentions[path], -naming.get(path, 0), is_partial, path.endswith(".py"), path.count("/")

        self.paths = sorted(mentions, key=rank)
        self.contents: dict[str, dict[str, Any]] = {}
        wanted = dict.fromkeys([*self.paths[:_ALWAYS_READ], *filter(naming.get, self.paths), *self.paths])
        for path in list(wanted)[:_MOST_READ]:
            with suppress(ValueError):
                self.contents[path] = read_config(repo, path)


def is_of_another_repo(repo: RepoFiles, path: str, models: Sequence[FoundModel]) -> bool:
    """Whether a file lies in a submodule that does not hold the likeliest model. Its values are another model's."""
    return any(
        path.startswith(folder) and not any(each.path.startswith(folder) for each in models[:1])
        for folder in repo.submodules
    )


def _config_files(repo: RepoFiles) -> list[str]:
    python = [path for path in repo.python if re.search(r"(?i)(^|/)\w*(configs?|cfgs?)/", path)]
    data = [path for path in repo.configs if SOUNDS_LIKE_CONFIG.search(path) or path.endswith((".yaml", ".yml"))]
    return [path for path in (*data, *python) if not _NOT_A_CONFIG.search(path)]


def _place_in(text: str, path: str) -> tuple[int, int]:
    """Where a text first has a file's name, and where its whole path. Many folders have a `train.yaml`."""
    name = path.rpartition("/")[2]
    found = re.search(rf"(?<![\w-]){re.escape(name)}", text) if name in text else None
    return found.start() if found else len(text), text.index(path) if path in text else len(text)


def _naming(text: str, models: Sequence[FoundModel]) -> int:
    """2 if a config has the first model's full name, 1 if it has the class's name of any, and otherwise 0."""
    if any(each.model.replace(":", ".") in text for each in models[:1]):
        return 2
    return any(each.model.partition(":")[2] in text for each in models)
