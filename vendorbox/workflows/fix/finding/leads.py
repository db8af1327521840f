"""The code that is worth running to see a box's model built."""

import ast
import re
import shlex
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from vendorbox.support.text import one_line
from vendorbox.survey.code_map import CodeMap
from vendorbox.survey.evidence.config_formats import SUFFIXES
from vendorbox.survey.evidence.instructions import Command, as_code, find_commands, find_snippets
from vendorbox.survey.evidence.option_calls import options_in_calls
from vendorbox.survey.models import FoundModel
from vendorbox.survey.repo_files import RepoFiles, folder_of, join_within_repo
from vendorbox.workflows.fix.finding.config_files import SOUNDS_LIKE_CONFIG, ConfigFiles, is_of_another_repo

_MOST_FACTORIES = 6
_MOST_OF_A_KIND = 2
_LONGEST_COMMAND = 70  # characters that are shown
_OPTIONS = re.compile(r"(?m)^def (get_\w*(?:config|cfg)\w*)\(\)|^((?:default_)?(?:cfg|config|hparams)) *= ")


@dataclass(frozen=True)
class Lead:
    """Something to run: a script, a snippet of `code`, or the `factories` of a file or a module."""

    evidence: str  # for the user, as in "`train.py --small`, as README.md runs it"
    file: str
    argv: tuple[str, ...] = ()
    folder: str = "."
    module: str = ""  # the file's name, if it is to be run as one
    code: str = ""
    factories: tuple[str, ...] = ()
    config: str | None = None  # for an option that wants one and has none


class Leads:
    """The leads of one repo. `likeliest` are the models that reading it points to."""

    def __init__(self, repo: RepoFiles, code: CodeMap, likeliest: Sequence[FoundModel]) -> None:
        self._repo = repo
        self._code = code
        self._likeliest = likeliest
        self._commands = find_commands(repo)
        self.configs = ConfigFiles(repo, [each for each in self._commands if each.script in code.trainers], likeliest)

    def training_scripts(self) -> Iterator[Lead]:
        """Each likely training script with the first command line that is given for it, and then with another."""
        lines = {script: self._ways_to_run(script) for script in self._code.trainers}
        for place in range(_MOST_OF_A_KIND):
            yield from (ways[place] for ways in lines.values() if place < len(ways))

    def examples(self) -> Iterator[Lead]:
        """The README's code, torch.hub's entries, and the scripts that show the model at work."""
        names = {*self._code.layout.top_level(self._code.roots)}
        snippets = [
            each for each in find_snippets(self._repo) if names & set(re.findall(r"(?:from|import) (\w+)", each.code))
        ]
        for snippet in snippets[:_MOST_OF_A_KIND]:
            yield Lead(f"the example in {snippet.source}", "example.py", code=snippet.code)
        if hub := self._code.graph.modules.get("hubconf.py"):
            imported = [alias or name for each in hub.source.imports if each.module for name, alias in each.names]
            names_in_hub = [*re.findall(r"(?m)^def ([a-z]\w*)", hub.source.code), *imported]
            yield Lead("hubconf.py", hub.path, factories=tuple(names_in_hub[:_MOST_FACTORIES]))
        files = {each.path for each in self._likeliest}
        shown = [each.script for each in self._commands if each.script not in self._code.trainers]
        shown += [
            each.path
            for each in self._code.modules
            if each.is_script and re.match(r"(demo|test|infer|predict|eval)", each.path)
        ]
        reaching = (path for path in dict.fromkeys(shown) if files.intersection(self._code.graph.closure([path]).files))
        for path, _ in zip(reaching, range(_MOST_OF_A_KIND), strict=False):
            yield self._ways_to_run(path)[0]

    def beside(self, model: FoundModel) -> Iterator[Lead]:
        """What a model's own file shows of it: its docstring, its factories, and its own test."""
        module, _, name = model.model.partition(":")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self._repo.read(model.path))
        except (SyntaxError, ValueError):
            return
        classes = [each for each in tree.body if isinstance(each, ast.ClassDef) and each.name == name]
        documented = [
            each for kind in classes for each in (kind, *kind.body) if isinstance(each, ast.ClassDef | ast.FunctionDef)
        ]
        docs = [doc for each in documented if ">>> " in (doc := ast.get_docstring(each) or "")]
        if docs and (code := as_code(docs[0])):
            yield Lead(f"the docstring of {name}", "example.py", code=f"import torch\nfrom {module} import *\n{code}")
        functions = {each.name: ast.dump(each) for each in tree.body if isinstance(each, ast.FunctionDef)}
        direct = [each for each, text in functions.items() if f"'{name}'" in text]
        callers = [each for each, text in functions.items() if any(f"Name(id='{other}'" in text for other in direct)]
        if factories := [
            each for each in dict.fromkeys([*callers, *direct]) if not re.match("_|test|main|train", each)
        ]:
            yield Lead(model.path, model.path, module=module, factories=tuple(factories[:_MOST_FACTORIES]))
        if len(model.arguments) == 1 and re.search(r"(?i)c(on)?fi?g|opt|args|param", model.arguments[0]):
            for (home, options, call), _ in zip(self._options_in_code(model), range(_MOST_OF_A_KIND), strict=False):
                code = f"from {module} import {name}\nfrom {home} import {options}\n{name}({options}{call})\n"
                yield Lead(f"`{options}` in {home}", "example.py", code=code)
        if any(isinstance(each, ast.If) and "__main__" in ast.dump(each.test) for each in tree.body):
            yield Lead(f"`{model.path}`", model.path, module=module)

    def stated_options(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Files that training or the model imports, the nearest first, each with the options in its calls."""
        starts = [*self._code.trainers, *(each.path for each in self._likeliest[:1])]
        for path in self._code.graph.closure(starts, lambda path: True).files:
            if not is_of_another_repo(self._repo, path, self._likeliest):
                yield path, options_in_calls(self._repo.read(path))

    def _options_in_code(self, model: FoundModel) -> Iterator[tuple[str, str, str]]:
        """Sets of options that the repo's modules hold or return: the module, the name, and `()` for a function."""
        cited = [path for path in self.configs.paths if path in model.evidence]
        nearby = self._code.graph.closure([model.path]).files
        for path in dict.fromkeys([*cited, *nearby, *self.configs.paths]):
            module = self._code.graph.modules.get(path)
            home = self._code.layout.module_name(path, self._code.roots)
            for function, variable in _OPTIONS.findall(module.source.code) if module and home else ():
                yield str(home), function or variable, "()" if function else ""

    def _ways_to_run(self, script: str) -> list[Lead]:
        commands = [each for each in self._commands if each.script == script and not {"-h", "--help"} & {*each.argv}]
        commands.sort(
            key=lambda each: bool(re.search(r"\b(eval\w*|test|demo\w*|sample|resume)\b", " ".join(each.argv)))
        )
        root = self._code.layout.root_of(script, self._code.roots) or "."
        bare = Command(script, (), root if root == folder_of(script) else ".", False, "")
        distinct = {each.argv: each for each in reversed([*commands[:1], bare, *commands[1:]])}
        return [self._lead_for(each) for each in [*commands[:1], bare, *commands[1:]] if distinct[each.argv] is each]

    def _lead_for(self, command: Command) -> Lead:
        argv = tuple(self._with_real_config(word, command.folder) for word in command.argv)
        module = self._code.graph.modules.get(command.script)
        is_relative = bool(module and any(use.module.startswith(".") for use in module.uses))
        name = (
            self._code.layout.module_name(command.script, self._code.roots) if command.is_module or is_relative else ""
        )
        source = f", as {command.source} runs it" if command.source and argv else ""
        named = (join_within_repo(command.folder, word.rpartition("=")[2]) for word in argv)
        config = next((each for each in named if each in self.configs.paths), next(iter(self.configs.paths), None))
        evidence = f"`{one_line(shlex.join([command.script, *argv]), _LONGEST_COMMAND)}`{source}"
        return Lead(evidence, command.script, argv, command.folder, name or "", config=config)

    def _with_real_config(self, word: str, folder: str) -> str:
        """A word of a command, with a config that exists in place of one such as `configs/DATASET.yaml`."""
        option, equals, path = word.rpartition("=")
        suffix = next((each for each in SUFFIXES if path.endswith(each)), None)
        if (
            not suffix
            or folder != "."
            or self._repo.holds(join_within_repo(folder, path) or "")
            or not SOUNDS_LIKE_CONFIG.search(word)
        ):
            return word
        alike = [each for each in self.configs.paths if each.endswith(suffix)]
        return option + equals + min(alike, key=lambda each: folder_of(each) != folder_of(path), default=path)
