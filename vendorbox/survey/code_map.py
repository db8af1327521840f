"""A repo's Python code as a whole: its roots, how its files import each other, and its models."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from vendorbox.survey.imports.graph import Closure, ImportGraph
from vendorbox.survey.imports.layout import ImportLayout
from vendorbox.survey.models import FoundModel, find_models
from vendorbox.survey.modules import Module, read_module
from vendorbox.survey.ranking.mentions import Mentions
from vendorbox.survey.ranking.scores import rank_networks
from vendorbox.survey.ranking.scripts import training_scripts
from vendorbox.survey.repo_files import RepoFiles
from vendorbox.survey.roots import RootFinder

_NEAR = 0.75  # a difference of scores that decides nothing
_MOST_RIVALS = 3
_MOST_TRAINERS = 3


@dataclass(frozen=True)
class CodeMap:
    """What a repo's Python files show when they are read together."""

    modules: Sequence[Module]
    layout: ImportLayout
    roots: Sequence[str]
    graph: ImportGraph
    models: Sequence[FoundModel]
    likeliest: Sequence[FoundModel]  # the first model, and those with nearly its evidence; never a part
    trainers: Sequence[str]  # the scripts that train the main model, the likeliest first

    def model_closure(self) -> Closure:
        """What is imported with the likeliest models. Empty if the repo has no model."""
        return self.graph.closure(each.path for each in self.likeliest)


def map_code(repo: RepoFiles, roots: Sequence[str], declared: Collection[str] = (), name: str = "") -> CodeMap:
    """Reads a repo's Python files. Its `roots` are found if none are given, and its `name` is its folder's."""
    layout = ImportLayout(repo)
    modules = [module for path in repo.python if (module := read_module(repo, path))]
    finder = None if roots else RootFinder(repo, layout, modules, declared)
    roots = finder.first_guess if finder else [Path(root).as_posix() for root in roots]
    graph = ImportGraph(modules, layout, roots)
    mentions = Mentions(repo, modules)
    scripts = training_scripts(repo, modules, mentions)
    trainers = [module.path for module, weight in scripts[:_MOST_TRAINERS] if weight >= 0.8 * scripts[0][1]]
    ranked = rank_networks(repo, graph, mentions, scripts, name or repo.top.name)
    if finder:
        roots = finder.choose(graph, [each.path for each in ranked if not each.is_part], trainers)
        graph = ImportGraph(modules, layout, roots)
    scored = find_models(ranked, graph, layout, roots)
    first = next((each for each in ranked if not each.is_part), None)
    if first and not Path(first.path).stem.isidentifier():
        why = "the file's name is not valid in an `import`. Rename the file in a patch, or load it in a script check"
        repo.note(first.path, f"this file defines the model {first.lineage[0].name}, but {why}")
    best = max((score for model, score in scored.items() if not model.is_part), default=0)
    likeliest = [model for model, score in scored.items() if not model.is_part and score >= best - _NEAR]
    return CodeMap(modules, layout, roots, graph, list(scored), likeliest[:_MOST_RIVALS], trainers)
