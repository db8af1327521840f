"""The sets of arguments that the evidence gives a box's main model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vendorbox.project.manifest.forms import is_form
from vendorbox.runtime.checks import protocol
from vendorbox.runtime.privacy import is_secret_option
from vendorbox.survey.code_map import CodeMap
from vendorbox.survey.evidence.configs import TARGET, arguments_in, as_callable, described, sections
from vendorbox.survey.models import FoundModel
from vendorbox.workflows.fix.finding.leads import Lead, Leads
from vendorbox.workflows.fix.finding.main_model import Identity, Judge, Sighting, class_name, identity_of

Trace = Callable[[Lead], Mapping[str, Any]]

_NAMING_KEYS = (TARGET, "target", "class_path", "type", "class", "class_name", "name", "model", "arch")
_ARGUMENT_KEYS = ("params", "init_args", "model_args", "model_params", "args", "kwargs", "model_kwargs")


class Option(NamedTuple):
    """The value that the repo gives a name, for an argument of that name that is otherwise unknown."""

    value: Any
    source: str  # as in "configs/base.yaml"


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
        self._leads = leads
        self._trace = trace
        self._judge = Judge(code)
        self._known = [wanted] if wanted else [each for each in code.models if not each.is_part]
        self._likeliest = [wanted] if wanted else code.likeliest
        self._wanted = wanted
        self._refuted: set[Identity] = set()  # seen as a small part of a model that is not the box's
        self._main: set[Identity] = {_identity(wanted)} if wanted else set()
        # By name. The likeliest config overrides what the code states, and each script that has run overrides both.
        self.options: dict[str, Option] = {}
        for path, values in [*reversed(list(leads.stated_options())), *list(leads.configs.contents.items())[:1]]:
            self._learn(_plain_values(values), path)

    def __iter__(self) -> Iterator[Candidate]:
        for lead in self._leads.training_scripts():
            yield from self._from_run(lead, is_training=True)
        yield from self._from_configs()
        for lead in self._leads.examples():
            yield from self._from_run(lead, is_training=False)
        for model in self._still_possible()[:1]:
            self._main.add(_identity(model))
            for lead in self._leads.beside(model):
                yield from self._from_run(lead, is_training=False)
            yield Candidate(model.model, model.path, model.evidence)

    def _learn(self, values: Mapping[str, Any], source: str) -> None:
        self.options.update({name: Option(value, source) for name, value in values.items()})

    def _still_possible(self) -> Sequence[FoundModel]:
        if self._main:
            return [each for each in self._known if _identity(each) in self._main]
        return [each for each in self._likeliest if _identity(each) not in self._refuted]

    def _from_run(self, lead: Lead, *, is_training: bool) -> Iterator[Candidate]:
        found = self._trace(lead)
        self._learn(found.get("options", {}), f"the options of {lead.file}")
        sightings = found.get("sightings", ())
        self._refuted.update(identity_of(each) for each in sightings if is_training and each["is_in_foreign_model"])
        chosen = [] if self._main else self._judge.main_among(sightings, is_training=is_training)
        chosen = [each for each in chosen if identity_of(each) not in self._refuted] or self._made_by_wanted(sightings)
        self._main.update(map(identity_of, chosen))
        trained = [self._name_of(each) for each in self._judge.whole_models(sightings) if each["is_optimised"]]
        offered: set[Identity] = set()
        for each in (*chosen, *_everywhere(sightings)):
            if identity_of(each) in self._main - offered:
                offered.add(identity_of(each))
                yield self._candidate(each, lead, found.get("factory"), trained)

    def _made_by_wanted(self, sightings: Sequence[Sighting]) -> list[Sighting]:
        """What was built last by the function that the user has chosen, if it is a function."""
        wanted = list(_identity(self._wanted)) if self._wanted else None
        return [each for each in sightings if each["model"] and wanted in each["functions"]][-1:]

    def _name_of(self, seen: Sighting) -> str:
        return f"{self._judge.module_of(seen)}:{class_name(seen['model'])}"

    def _candidate(self, seen: Sighting, lead: Lead, factory: str | None, trained: Sequence[str]) -> Candidate:
        source = f"`{factory}` in {lead.evidence}" if factory else lead.evidence
        builder = f"{lead.file}:{seen['line']}" if seen["line"] and not lead.code and not factory else source
        others = [name for name in trained if name != self._name_of(seen) and class_name(name) not in seen["holds"]]
        return Candidate(
            self._name_of(seen),
            seen["file"],
            f"{builder} builds it",
            source,
            **{key: seen[key] for key in ("args", "kwargs", "inputs", "attributes")},
            argv=lead.argv,
            config=lead.config,
            others=list(dict.fromkeys(others)),
        )

    def _from_configs(self) -> Iterator[Candidate]:
        for path, config in self._leads.configs.contents.items():
            for key, naming, model, table in _models_named(config, self._still_possible()):
                self._main.add(_identity(model))
                source = f"`{key}` in {path}" if key else path
                kwargs = _arguments(table, naming)
                yield Candidate(model.model, model.path, f"{path} names it", source, kwargs=kwargs, config=path)
                break


def _identity(model: FoundModel) -> Identity:
    return model.path, class_name(model.model)


def _everywhere(sightings: Sequence[Sighting]) -> Iterator[Sighting]:
    yield from sightings
    for each in sightings:
        yield from _everywhere(each["parts"])


def _plain_values(config: Mapping[str, Any]) -> dict[str, Any]:
    """A config's values by their last keys. Of two with one key, the outer counts.

    Secrets and absolute paths are left out, since a check is committed and runs on other machines.
    """
    values = [pair for _, table in sections(config) for pair in table.items() if not isinstance(pair[1], dict)]
    return {
        str(key): described(value, instantiate=False)
        for key, value in reversed(values)
        if not is_secret_option(str(key), value) and not (isinstance(value, str) and value.startswith("/"))
    }


def _models_named(
    config: Mapping[str, Any], models: Sequence[FoundModel]
) -> Iterator[tuple[str, str, FoundModel, Mapping[str, Any]]]:
    """Each section that names one of the models: its dotted key, the key in it that does so, the model, and itself."""
    for dotted, table in sections(config):
        for key in (key for key in _NAMING_KEYS if isinstance(table.get(key), str)):
            module, _, name = as_callable(table[key]).rpartition(":")
            for model in models:
                if class_name(model.model) == name and model.model.startswith(module):
                    yield dotted, key, model, table


def _arguments(table: Mapping[str, Any], naming: str) -> dict[str, Any]:
    key = next((key for key in _ARGUMENT_KEYS if isinstance(table.get(key), dict) and naming != TARGET), None)
    given = table[key] if key else {name: value for name, value in table.items() if name != naming}
    arguments = arguments_in(given, instantiate=True)
    for name, value in arguments.items():
        if isinstance(value, dict) and not is_form(value):  # the libraries that read such configs give attributes too
            arguments[name] = {protocol.ATTRDICT: value}
    return arguments
