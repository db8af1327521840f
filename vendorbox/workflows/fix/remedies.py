"""For a failed check: what might mend it, the least intrusive first."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from vendorbox.environment.programs.uv import UvError
from vendorbox.environment.resolving.pylock import compile_requirements
from vendorbox.project.manifest.boxes import ALWAYS_SHARED, BoxSpec
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.runtime.cures import CURES
from vendorbox.runtime.cures.cure import BY_AGE, BY_CONSENT, BY_FIX, EXACT, Cure
from vendorbox.smoke.results import Result
from vendorbox.support.text import one_line
from vendorbox.survey import names
from vendorbox.survey.builds import AT_IMPORT, BuildEntry
from vendorbox.survey.needs import dependency_for
from vendorbox.survey.repairs import FileRepairs
from vendorbox.survey.repo_files import RepoFiles, list_repo_files
from vendorbox.survey.source_text import SourceText
from vendorbox.survey.survey import Survey, survey

_MOST_GUESSES = 3
_LEAST_TRUSTING_FIRST = ("torch-load-tensors", "torch-load-objects", "torch-load-any")
_MAY_BE_A_NEWER_LIBRARY = (None, "removed-python-api", "missing-package", "module-shadowed")
_NO_SUCH_NAME = r"cannot import name '(\w+)' from (?:partially initialized module )?'([\w.]+)'"
_HOME = r"^vendorbox\.boxes\.\w+\."


@dataclass(frozen=True)
class Remedy:
    """One more value in one of a box's lists."""

    key: str
    value: str
    reason: str = field(compare=False)
    consent: str | None = field(default=None, compare=False)  # what --allow must name
    is_guess: bool = field(default=False, compare=False)  # the error does not point to it
    entry: BuildEntry | None = field(default=None, compare=False)  # for `build`, whose value is the module

    def __str__(self) -> str:
        kinds = {
            "cures": "the cure",
            "requires": "the package",
            "private": "a private",
            "stubs": "a stub for",
            "roots": "the root",
            "build": "the build of",
        }
        return f"{kinds[self.key]} {self.value}"


def write_remedies(text: ManifestText, box: BoxSpec, remedies: Sequence[Remedy]) -> None:
    """Adds each remedy to its list in the box's table, with the packages that a cure needs."""
    lists: dict[str, Sequence[object]] = {
        "cures": box.cures,
        "stubs": box.stubs,
        "roots": box.roots,
        "private": box.private,
        "requires": box.requirements.requires,
    }
    inherited = {key: [str(value) for value in values] for key, values in lists.items()}
    asked = {each.name for each in box.requirements.requires}
    for remedy in remedies:
        if remedy.entry:
            text.add_build(box.name, remedy.entry, remedy.value)
            continue
        text.add_to_list(box.name, remedy.key, {remedy.value: remedy.reason}, inherited[remedy.key])
        if remedy.key == "cures":
            for package in sorted(set(CURES[remedy.value].requires) - asked):
                reasons = {package: f"for the cure {remedy.value}"}
                text.add_to_list(box.name, "requires", reasons, inherited["requires"])


class Adviser:
    """Reads the failures of one box beside its code, and suggests remedies."""

    def __init__(self, box: BoxSpec, folder: Path, private_folder: Path, root: Path) -> None:
        self._box = box
        self._folder = folder
        self._private_folder = private_folder
        self._root = root

    @cached_property
    def _survey(self) -> Survey:
        return survey(self._folder, self._box.roots)

    def remedies(self, failure: Result) -> Iterator[Remedy]:
        """The remedies for one failure, in the order in which to try them."""
        reason = one_line(f"{failure.check}: {_error_line(failure)}", 110)
        said = "\n".join(
            [failure.message, *(line for line in failure.traceback.splitlines() if not line.startswith(" "))]
        )
        cures = list(self._cures(said, reason))
        yield from (each for each in cures if not each.consent)
        yield from (
            Remedy("roots", root, reason)
            for root in re.findall(r'add "([^"]+)" to boxes\.\S+\.roots', said + failure.output)
        )
        yield from self._builds(said, reason)
        missing = re.findall(r"No module named '([\w.]+)'", said)
        if missing:
            yield from self._packages(missing[-1], reason)
        if failure.cause in _MAY_BE_A_NEWER_LIBRARY and (not missing or "." in missing[-1]):
            yield from self._older_libraries(failure, said, reason)
        yield from (each for each in cures if each.consent)
        unbuilt = re.findall(_NO_SUCH_NAME, said)
        stubs = missing[-1:] or [f"{owner}.{name}" for name, owner in unbuilt if failure.cause == "extension-not-built"]
        for name in stubs:
            if name != "torch":
                module = re.sub(_HOME, "", name)
                yield Remedy("stubs", module, reason, consent=f"stub:{module}")

    def _cures(self, said: str, reason: str) -> Iterator[Remedy]:
        trees = [list_repo_files(folder) for folder in (self._folder, self._private_folder) if folder.is_dir()]
        sources = [FileRepairs(name, SourceText(tree.read(name))) for tree in trees for name in tree.python]
        order = [*(each for each in CURES if each not in _LEAST_TRUSTING_FIRST), *_LEAST_TRUSTING_FIRST]
        for cure in (CURES[id] for id in order):
            if cure.id not in self._box.cures and cure.turned_on != BY_AGE and _explains(cure, said, sources):
                needs_consent = cure.turned_on == BY_CONSENT or (cure.fidelity != EXACT and cure.turned_on != BY_FIX)
                yield Remedy("cures", cure.id, reason, consent=cure.id if needs_consent else None)

    def _builds(self, said: str, reason: str) -> Iterator[Remedy]:
        """The entries for extensions of the box's own that `add` left out."""
        build = self._box.build
        if build and "build" not in self._box.written:  # a recipe's choice stands
            return
        if "at-import = true" in said and not (build and build.at_import):
            yield Remedy("build", "what it compiles at import", reason, entry=AT_IMPORT)
        present = {each.setup: each for each in build.setups} if build else {}
        for module in _absent_modules(said):
            for name, entry in self._survey.builds.entries_for(module).items():
                script = present.get(entry if isinstance(entry, str) else str(entry["setup"]))
                # A `skip` with no `needed` beside it is the user's own.
                if script is None or (script.needed is not None and name in script.skip):
                    yield Remedy("build", name, reason, entry=entry)

    def _packages(self, module: str, reason: str) -> Iterator[Remedy]:
        asked = [canonicalize_name(each.name) for each in (*self._box.requirements.requires, *self._box.private)]
        dependency = dependency_for(module, self._survey.stated)
        if dependency.providers and not set(dependency.providers).intersection((*asked, "torch")):
            yield Remedy("requires", str(dependency.requirement()), reason)
        elif not dependency.providers and "." not in module:
            # The repo has asked for these itself, under names that do not tell what they give.
            unexplained = [name for name in self._survey.unused if name not in (*names.known_distributions(), *asked)]
            declared = (
                self._survey.stated.packages[name].requirement
                for name in unexplained
                if not names.is_unrelated_namesake(name)
            )
            for each in sorted(declared, key=lambda each: module.lower() not in each.name)[:_MOST_GUESSES]:
                yield Remedy("requires", str(each) if each.url else each.name, reason, is_guess=True)

    def _older_libraries(self, failure: Result, said: str, reason: str) -> Iterator[Remedy]:
        private = [canonicalize_name(each.name) for each in self._box.private]
        suspects = [dependency_for(module, self._survey.stated) for module in _suspects(failure, said, self._folder)]
        usable = [each for each in suspects if each.providers and each.module not in self._survey.top_level]
        chosen = {each.providers[0]: each for each in usable if each.providers[0] not in (*ALWAYS_SHARED, *private)}
        for name, dependency in list(chosen.items())[:_MOST_GUESSES]:
            stated = dependency.declared
            if stated and any(each.operator in ("==", "<", "<=", "~=", "===") for each in stated.requirement.specifier):
                pin = f"{stated.requirement.name}{stated.requirement.specifier}"
                yield Remedy("private", pin, f"as {stated.file} says; {reason}", is_guess=True)
            elif version := self._as_of_its_date(name):
                yield Remedy("private", f"{name}=={version}", f"as of {self._survey.era.date}; {reason}", is_guess=True)

    def _as_of_its_date(self, name: str) -> str | None:
        day = self._survey.era.date
        options = ["--no-deps", "--python", sys.executable, f"--exclude-newer={day}"]
        try:
            found = day and compile_requirements(
                [name], options, cwd=self._root, doing=f"looking up {name}", offline=False
            )
        except UvError:
            return None
        return found[name].package.version if found else None


def _absent_modules(said: str) -> list[str]:
    """The modules whose absence could give this error.

    A guarded import leaves its name unbound, and the folder of an extension's sources imports as an empty package.
    """
    whole = r"No module named '([\w.]+)'|extension ([\w.]+) is not built|name '(\w+)' is not defined"
    found = ["".join(groups) for groups in re.findall(rf"{whole}|module '([\w.]+)' has no attribute", said)]
    found += [f"{owner}.{name}" for name, owner in re.findall(_NO_SUCH_NAME, said)]
    return list(dict.fromkeys(re.sub(_HOME, "", each) for each in found))


def _explains(cure: Cure, said: str, sources: list[FileRepairs]) -> bool:
    """The error must be the one that it mends, and the code must have what it edits."""
    edits = (edit for source in sources for edit in source.of(cure))
    if cure.symptom:
        return bool(re.search(cure.symptom, said)) and any(edits)
    words = set(re.findall(r"\w+", said))
    return any(
        name.rpartition(".")[2] in words or name.partition(".")[0] in re.findall(r"named '(\w+)'", said)
        for edit in edits
        for name in edit.name.split()
    )


def _suspects(failure: Result, said: str, folder: Path) -> list[str]:
    """Libraries that the error names, that raised it, or that the box's last lines import."""
    trace = failure.traceback or failure.output
    named = re.findall(r"(?:module|from|named) '(\w+)", said)
    raising = re.findall(r"-packages[/\\](\w+)", trace)[::-1]
    files = [Path(each) for each in re.findall(r'File "([^"]+)"', trace)[::-1] if Path(each).is_relative_to(folder)]
    sources = (SourceText(RepoFiles(folder).read(file.relative_to(folder).as_posix())) for file in files[:2])
    bindings = [
        (alias or name.partition(".")[0], (each.module or name).partition(".")[0])
        for source in sources
        for each in source.imports
        for name, alias in each.names
    ]
    on_failing_lines = set(re.findall(r"\w+", "\n".join(re.findall(r"(?m)^    .*", trace))))
    imported = [library for word, library in sorted(bindings, key=lambda each: each[0] not in on_failing_lines)]
    return [each for each in dict.fromkeys([*named, *raising, *imported]) if each and not names.is_standard(each)]


def _error_line(failure: Result) -> str:
    lines = failure.message.splitlines() or [""]
    return next((line for line in lines if re.match(r"[\w.]+(Error|Exception)\b", line)), lines[0])
