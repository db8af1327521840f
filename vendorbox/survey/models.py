"""The models in a repo that a check could start from."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from vendorbox.survey.modules import Module

_MODELS_LISTED = 20
_MINOR = re.compile(r"Loss|Entropy|(Block|Layer|Norm\w*|Head|Attention|Conv\w*|Bottleneck)$|:_|(loss|layer|util)[^:]*:")


class FoundModel(NamedTuple):
    """A subclass of torch's `Module` that a repo defines."""

    model: str  # as a check names it
    arguments: tuple[str, ...]  # those that its constructor must be given


class _Candidate(NamedTuple):
    rank: tuple[bool, bool, bool, int]  # the lowest is the likeliest main model
    module: Module
    module_name: str
    name: str


def find_models(modules: Sequence[Module], roots: Sequence[str]) -> list[FoundModel]:
    """The likeliest main models of a repo.

    Those that are made of the repo's other modules, and are no part of one, come first.
    """
    known = {"Module", "Sequential", "LightningModule", "ScriptModule"}
    classes = [each for module in modules for each in module.classes]
    while more := {each.name for each in classes if known.intersection(each.bases)} - known:
        known |= more
    holders = [module for module in modules if any(known.intersection(each.bases) for each in module.classes)]
    mentions = Counter(name for module in holders for name in known & module.source.words)
    candidates = []
    for module in holders:
        module_name = _module_name(module.path, roots)
        for each in module.classes:
            if module_name and known.intersection(each.bases):
                is_part = mentions[each.name] > 1 or module.source.code.count(f"{each.name}(") > 1
                looks_minor = _MINOR.search(f"{module.path}:{each.name}") is not None
                rank = (module.is_script, looks_minor, is_part, module.path.count("/"))
                candidates.append(_Candidate(rank, module, module_name, each.name))
    best = sorted(candidates, key=lambda each: each.rank)[:_MODELS_LISTED]
    return [FoundModel(f"{each.module_name}:{each.name}", _required(each.module, each.name)) for each in best]


def _module_name(path: str, roots: Sequence[str]) -> str | None:
    inside = (
        path if root == "." else path[len(root) + 1 :] for root in roots if root == "." or path.startswith(f"{root}/")
    )
    parts = min(inside, key=len, default="").removesuffix(".py").removesuffix("/__init__").split("/")
    return ".".join(parts) if all(part.isidentifier() for part in parts) else None


def _required(module: Module, name: str) -> tuple[str, ...]:
    source = module.source
    start = f"\n{source.code}".find(f"\nclass {name}(")
    constructor = source.block(max(start, 0)).find("def __init__(")
    arguments = (
        source.arguments_at(start + constructor + len("def __init__"))[0] if min(start, constructor) >= 0 else []
    )
    return tuple(
        re.split(r"\W", each.code)[0]
        for each in arguments[1:]
        if not (each.keyword or re.search(r"^[*/]|=", each.code))
    )
