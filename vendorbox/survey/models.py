"""The models in a repo that a check could start from."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vendorbox.survey.import_layout import ImportLayout
from vendorbox.survey.ranking.definitions import Definition
from vendorbox.survey.ranking.scores import RankedNetwork

_MODELS_LISTED = 20


class FoundModel(NamedTuple):
    """A subclass of torch's `Module` that a repo defines."""

    model: str  # as a check names it
    arguments: tuple[str, ...]  # those that its constructor must be given
    path: str  # of its file in the repo
    evidence: str  # in a few words, such as "train.py builds it"
    is_part: bool  # a building block or an auxiliary network, which must never be passed off as the model


def find_models(ranked: Sequence[RankedNetwork], layout: ImportLayout, roots: Sequence[str]) -> list[FoundModel]:
    """The likeliest main models among those that can be imported from the roots. Parts come last."""
    found: dict[str, FoundModel] = {}
    for each in ranked:
        if module := layout.module_name(each.path, roots):
            model = f"{module}:{each.lineage[0].name}"
            found.setdefault(model, FoundModel(model, _required(each.lineage), each.path, each.evidence, each.is_part))
            if len(found) == _MODELS_LISTED:
                break
    return list(found.values())


def _required(lineage: Sequence[Definition]) -> tuple[str, ...]:
    for each in lineage:
        if constructor := re.search(r"def __init__ *(?=\()", each.code):
            arguments, _ = each.module.source.arguments_at(each.start + constructor.end())
            return tuple(
                re.split(r"\W", argument.code)[0]
                for argument in arguments[1:]
                if not (argument.keyword or re.search(r"^[*/]|=", argument.code))
            )
    return ()
