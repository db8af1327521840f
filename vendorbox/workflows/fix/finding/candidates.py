"""Which network is a box's main model, and the sets of arguments that the evidence gives it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from vendorbox.runtime.checks import protocol
from vendorbox.survey.code_map import CodeMap
from vendorbox.survey.evidence.configs import TARGET, arguments_in, as_callable, described, sections
from vendorbox.survey.models import FoundModel
from vendorbox.survey.ranking.roles import is_auxiliary_name
from vendorbox.workflows.fix.finding.leads import Lead, Leads

Sighting = Mapping[str, Any]  # as runtime/checks/finding/tracing/recorder.py reports it
Trace = Callable[[Lead], Mapping[str, Any]]

_NAMING_KEYS = (TARGET, "target", "class_path", "type", "class", "class_name", "name", "model", "arch")
_ARGUMENT_KEYS = ("params", "init_args", "model_args", "model_params", "args", "kwargs", "model_kwargs")
_ADVERSARY = re.compile(r"(?i)discriminator|critic$")
_NEARLY_ALL = 0.9  # of a wrapper's parameters
_WELL_RANKED = 3


@dataclass(frozen=True)
class Candidate:
    """A model with the arguments that one piece of evidence gives it."""

    model: str
    file: str
    evidence: str  # as in "train.py:31 builds it"
    source: str = ""  # of its arguments, as in "`train.py --small`"; empty if there is none
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, Any] | None = None  # those that it was seen to be given
    attributes: Mapping[str, Any] = field(default_factory=dict)  # those that the script set once it was built
    argv: Sequence[str] = ()
    config: str | None = None
    others: Sequence[str] = ()  # the networks that are trained beside it


class Candidates:
    """Follows the leads, the strongest first. The first model that is found is the main one, and no other is offered.

    `wanted` is the user's choice of a model, if there is one.
    """

    def __init__(self, code: CodeMap, leads: Leads, trace: Trace, wanted: FoundModel | None) -> None:
        self._code = code
        self._leads = leads
        self._trace = trace
        self._wanted = wanted
        self._main = {_identity(wanted.path, wanted.model)} if wanted else set[tuple[str, str]]()
        self._ranks = {
            _identity(each.path, each.model): rank for rank, each in enumerate(code.models) if not each.is_part
        }
        self.options: dict[str, Any] = {}  # by name, from all scripts and the likeliest config

    def __iter__(self) -> Iterator[Candidate]:
        for config in list(self._leads.configs.values())[:1]:
            for _, table in sections(config):
                self._note_options(
                    {
                        key: described(each, instantiate=False)
                        for key, each in table.items()
                        if not isinstance(each, dict)
                    }
                )
        for lead in self._leads.training_scripts():
            yield from self._from_run(lead, is_training=True)
        yield from self._from_configs()
        for lead in self._leads.examples():
            yield from self._from_run(lead, is_training=False)
        read = (
            [self._wanted]
            if self._wanted
            else [each for each in self._code.models if _identity(each.path, each.model) in self._main]
        )
        for model in (read or self._code.likeliest)[:1] if read or not self._main else ():
            self._main.add(_identity(model.path, model.model))
            for lead in self._leads.beside(model):
                yield from self._from_run(lead, is_training=False)
            yield Candidate(model.model, model.path, model.evidence)

    def _note_options(self, options: Mapping[str, Any]) -> None:
        self.options = {**{str(key): value for key, value in options.items()}, **self.options}

    def _from_run(self, lead: Lead, *, is_training: bool) -> Iterator[Candidate]:
        found = self._trace(lead)
        self.options.update(found.get("options", {}))
        seen = list(_everywhere(found.get("sightings", ())))
        whole = self._whole_models(found.get("sightings", ()))
        if not self._main:
            believed = [each for each in whole if self._is_believed(each, is_training)]
            if believed:
                main = max(believed, key=self._weight)
                self._main |= {_identity(each["file"], each["model"]) for each in (main, *_cores_of(main, whole))}
                seen.insert(0, main)
        offered = set()
        for each in seen:
            identity = _identity(each["file"], each["model"] or "")
            if identity in self._main and identity not in offered:
                offered.add(identity)
                others = [
                    other["model"] for other in whole if other["is_optimised"] and other["model"] != each["model"]
                ]
                yield self._candidate(
                    each, lead, found.get("factory"), [name for name in others if _name(name) not in each["holds"]]
                )

    def _candidate(self, seen: Sighting, lead: Lead, factory: str | None, others: Sequence[str]) -> Candidate:
        place = f"{lead.file}:{seen['line']}" if seen["line"] and not lead.code and not factory else lead.evidence
        source = f"`{factory}` in {lead.evidence}" if factory else lead.evidence
        module = self._code.layout.module_name(seen["file"], self._code.roots) or seen["model"].partition(":")[0]
        return Candidate(
            f"{module}:{_name(seen['model'])}",
            seen["file"],
            f"{source if factory else place} builds it",
            source,
            seen["args"],
            seen["kwargs"],
            seen["inputs"],
            seen["attributes"],
            lead.argv,
            lead.config,
            list(dict.fromkeys(others)),
        )

    def _whole_models(self, sightings: Sequence[Sighting]) -> list[Sighting]:
        """The networks that are models in their own right. One that only trains others gives way to those."""
        found = []
        for each in sightings:
            if not each["model"] or self._is_a_trainer(each):
                found += self._whole_models(each["parts"])
            elif _identity(each["file"], each["model"]) in self._ranks or not is_auxiliary_name(
                _name(each["model"]), each["file"]
            ):
                found.append(each)
        return found

    def _is_a_trainer(self, seen: Sighting) -> bool:
        """Whether it cannot run, holds an adversary, or puts losses and optimizers around the likeliest model."""
        if is_auxiliary_name(_name(seen["model"]), seen["file"]):
            return False  # and what it holds is auxiliary too
        likeliest = [_name(each.model) for each in self._code.likeliest]
        is_around = _name(seen["model"]) not in likeliest and bool(set(likeliest) & set(seen["holds"]))
        has_losses = seen["has_optimizers"] or any(is_auxiliary_name(name, "") for name in seen["holds"])
        return not seen["can_run"] or any(map(_ADVERSARY.search, seen["holds"])) or (is_around and has_losses)

    def _is_believed(self, seen: Sighting, is_training: bool) -> bool:
        """A script may stop before its model, having built only something else. So there must be a second sign."""
        rank = self._ranks.get(_identity(seen["file"], seen["model"]), len(self._code.models) + _WELL_RANKED)
        holds_likeliest = any(_name(each.model) in seen["holds"] for each in self._code.likeliest)
        return (is_training and seen["is_optimised"]) or rank < _WELL_RANKED or holds_likeliest

    def _weight(self, seen: Sighting) -> tuple[bool, bool, int]:
        is_likeliest = any(
            _name(each.model) in (_name(seen["model"]), *seen["holds"]) for each in self._code.likeliest[:1]
        )
        return seen["is_optimised"], is_likeliest, seen["parameters"]

    def _from_configs(self) -> Iterator[Candidate]:
        known = [self._wanted] if self._wanted else [each for each in self._code.models if not each.is_part]
        likeliest = {_identity(each.path, each.model) for each in self._code.likeliest}
        for path, config in self._leads.configs.items():
            for key, table in sections(config):
                naming, model = next(_models_named(table, known), ("", None))
                if model and _identity(model.path, model.model) in (self._main or likeliest):
                    self._main.add(_identity(model.path, model.model))
                    source = f"`{key}` in {path}" if key else path
                    yield Candidate(
                        model.model,
                        model.path,
                        f"{path} names it",
                        source,
                        kwargs=_arguments(table, naming),
                        config=path,
                    )
                    break


def _identity(file: str, model: str) -> tuple[str, str]:
    return file, _name(model)


def _name(model: str) -> str:
    return model.partition(":")[2]


def _everywhere(sightings: Sequence[Sighting]) -> Iterator[Sighting]:
    yield from (each for each in sightings if each["model"])
    for each in sightings:
        yield from _everywhere(each["parts"])


def _cores_of(wrapper: Sighting, models: Sequence[Sighting]) -> list[Sighting]:
    """The models that the script built by themselves, and that are nearly all of one that it wrapped around them."""
    held = [each for each in models if _name(each["model"]) in wrapper["holds"]]
    return [each for each in held if each["parameters"] >= _NEARLY_ALL * wrapper["parameters"]]


def _models_named(table: Mapping[str, Any], known: Sequence[FoundModel]) -> Iterator[tuple[str, FoundModel]]:
    for key in _NAMING_KEYS:
        if isinstance(written := table.get(key), str):
            module, _, name = as_callable(written).rpartition(":")
            for model in known:
                if _name(model.model) == name and model.model.startswith(module):
                    yield key, model


def _arguments(table: Mapping[str, Any], naming: str) -> dict[str, Any]:
    key = next((key for key in _ARGUMENT_KEYS if isinstance(table.get(key), dict) and naming != TARGET), None)
    given = table[key] if key else {name: value for name, value in table.items() if name != naming}
    arguments = arguments_in(given, instantiate=True)
    # The libraries that read such configs give tables whose keys are attributes too.
    is_table = {
        name: isinstance(value, dict) and not set(value) & set(protocol.FORMS) for name, value in arguments.items()
    }
    return {name: {protocol.ATTRDICT: value} if is_table[name] else value for name, value in arguments.items()}
