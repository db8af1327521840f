"""Which of the networks that a script was seen to build is the repo's main model."""

from collections.abc import Mapping, Sequence
from typing import Any

from vendorbox.survey.code_map import CodeMap
from vendorbox.survey.ranking.roles import is_auxiliary_name, is_block_name, is_half_name

Sighting = Mapping[str, Any]  # as runtime/checks/finding/tracing/recorder.py reports it
Identity = tuple[str, str]  # a class's file and name

_NEARLY_ALL = 0.9  # of a wrapper's parameters
_MOST = 0.75


def class_name(model: str) -> str:
    """`Net` of `models.net:Net`."""
    return model.partition(":")[2]


def identity_of(seen: Sighting) -> Identity:
    """What tells a network from its namesakes."""
    return seen["file"], class_name(seen["model"] or "")


class Judge:
    """Holds what a run has shown against what reading the repo has."""

    def __init__(self, code: CodeMap) -> None:
        self._code = code
        self._ranked = [(each.path, class_name(each.model)) for each in code.models if not each.is_part]
        self._parts = {(each.path, class_name(each.model)) for each in code.models if each.is_part}
        self._likeliest = [(each.path, class_name(each.model)) for each in code.likeliest]

    def main_among(self, sightings: Sequence[Sighting], *, is_training: bool) -> list[Sighting]:
        """The main model, and after it any that the script built by itself and that is nearly all of it."""
        models = self.whole_models(sightings)
        believed = [each for each in models if self._is_believed(each, is_training)]
        if not believed:
            return []
        main = max(believed, key=self._weight)
        held = [each for each in models if identity_of(each)[1] in main["holds"]]
        return [main, *(each for each in held if each["parameters"] >= _NEARLY_ALL * main["parameters"])]

    def whole_models(self, sightings: Sequence[Sighting]) -> list[Sighting]:
        """The networks that are models in their own right. One that only trains others gives way to those."""
        found = []
        auxiliary = {name for file, name in map(identity_of, sightings) if is_auxiliary_name(name, file)}
        for each in sightings:
            # One that is handed a discriminator or a loss only brings the script's networks together.
            is_harness = auxiliary.intersection(each["holds"]) and identity_of(each) not in self._likeliest[:1]
            if each["model"] and (self._is_a_part(each) or (is_harness and self._holds_likeliest(each))):
                continue
            if not each["model"] or self._is_a_trainer(each):
                found += self.whole_models(each["parts"])
            elif not self._is_hidden(each):
                found.append(each)
        return found

    def module_of(self, seen: Sighting) -> str:
        """The name by which a check imports a network's file. A script may have known it by another."""
        in_roots = seen["file"] and self._code.layout.module_name(seen["file"], self._code.roots)
        return in_roots or str(seen["model"]).partition(":")[0]

    def _is_hidden(self, seen: Sighting) -> bool:
        """Whether its module's name means another file to a check."""
        return self._code.graph.file_from_roots(self.module_of(seen)) not in (None, seen["file"])

    def _is_a_part(self, seen: Sighting) -> bool:
        file, name = identity = identity_of(seen)
        if seen["is_in_foreign_model"]:
            return True
        if identity in self._ranked or (
            seen["is_optimised"] and is_half_name(name) and not is_auxiliary_name(name, file)
        ):
            return False
        return is_auxiliary_name(name, file) or is_block_name(name) or (identity in self._parts and not seen["parts"])

    def _is_a_trainer(self, seen: Sighting) -> bool:
        """Whether it cannot run, is named so, or only puts losses, adversaries and optimizers around one model."""
        if not seen["can_run"] or identity_of(seen)[1].endswith(("Solver", "Trainer", "Runner")):
            return True
        has_losses = seen["has_optimizers"] or any(is_auxiliary_name(name, "") for name in seen["holds"])
        if not has_losses or identity_of(seen) in self._likeliest:
            return False
        parts = [each for each in seen["parts"] if not is_auxiliary_name(identity_of(each)[1], each["file"])]
        sizes = [sum(each["parameters"] for each in parts if identity_of(each) == one) for one in self._likeliest]
        return bool(max(sizes, default=0) > _MOST * sum(each["parameters"] for each in parts))

    def _holds_likeliest(self, seen: Sighting) -> bool:
        return any(name in seen["holds"] for _, name in self._likeliest)

    def _is_believed(self, seen: Sighting, is_training: bool) -> bool:
        """A script may stop before its model, having built only something else. So there must be a second sign."""
        is_likeliest = identity_of(seen) in self._likeliest
        return (is_training and seen["is_optimised"]) or is_likeliest or self._holds_likeliest(seen)

    def _weight(self, seen: Sighting) -> tuple[bool, bool, int]:
        is_likeliest = any(one == identity_of(seen) or one[1] in seen["holds"] for one in self._likeliest[:1])
        return seen["is_optimised"], is_likeliest, seen["parameters"]
