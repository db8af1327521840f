"""The scripts that train a repo's model."""

import re
from collections.abc import Iterable

from vendorbox.survey.modules import Module
from vendorbox.survey.ranking.mentions import Mentions
from vendorbox.survey.repo_files import RepoFiles

_TRAINS_BY_NAME = re.compile(r"train|^main|^run$|^run_(?!.*(eval|test|demo|infer))|finetun")
_RUNS_SOMETHING = re.compile(r"\n(?:(?:if|for|while|with)\b|[\w.]+\()")
_SIDE_TASK = re.compile(r"eval|test|lincls|linear|probe|finetun|classifier|search|demo|bench")
_SIDE_FOLDER = re.compile(r"(^|/)(tests?|docs?|eval\w*|third_?party|3rdparty|externals?|benchmarks?)/")


def training_scripts(repo: RepoFiles, modules: Iterable[Module], mentions: Mentions) -> list[tuple[Module, float]]:
    """The files that start a training, the likeliest main one first, each with a weight of up to 1."""
    found = []
    for module in modules:
        stem = module.path.rpartition("/")[2].removesuffix(".py").lower()
        is_named_so = _TRAINS_BY_NAME.search(stem) is not None
        is_run = module.is_script or (is_named_so and not module.source.words.isdisjoint(("__name__", "argparse")))
        if is_run and (is_named_so or "backward" in module.source.words) and not _SIDE_FOLDER.search(module.path):
            weight = 1.0 if re.fullmatch(r"(main_)?(pre)?train(ing|_net)?|main", stem) else 0.85
            weight *= 0.7 if _SIDE_TASK.search(stem) else 1
            weight *= 1 if mentions.is_in_readme(module.path) else 0.85
            weight *= 1 if _RUNS_SOMETHING.search(module.source.code) else 0.7  # or it is only a script's helper
            weight *= 0.4 if repo.is_in_submodule(module.path) else 1
            found.append((module, weight * 0.93 ** module.path.count("/")))
    return sorted(found, key=lambda each: -each[1])
