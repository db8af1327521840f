"""The `build` that a repo's extensions call for: what its main model needs, and remarks on the rest."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from vendorbox.support.text import first_few
from vendorbox.survey import names
from vendorbox.survey.entry_modules import is_beside_the_library
from vendorbox.survey.extension_needs import ModelNeeds, SoughtModule, sought_by
from vendorbox.survey.extensions import BuildScript, DeclaredExtension, find_build_scripts
from vendorbox.survey.imports.graph import ImportGraph
from vendorbox.survey.models import FoundModel
from vendorbox.survey.repo_files import RepoFiles, folder_of

BuildEntry = str | dict[str, object]  # as the manifest has it

AT_IMPORT: BuildEntry = {"at-import": True}
_VARIABLE = r"""(?:getenv\(|environ(?:\.get\(|\[))\s*["'](\w+)["']"""
_KNOWN_VARIABLES = re.compile(r"CUDA_?(HOME|PATH)|FORCE_CUDA|TORCH_CUDA_ARCH_LIST|MAX_JOBS|PATH|CC|CXX|\w*FLAGS")


class SuggestedBuilds(NamedTuple):
    """The entries for a box's `build`, and remarks on what they leave out."""

    entries: list[BuildEntry]
    remarks: list[str]
    scripts: Sequence[BuildScript]  # all that could be entries

    def entries_for(self, module: str) -> dict[str, BuildEntry]:
        """The entry that builds a module which was found missing, by the extension's name. Empty if none does."""
        parts = tuple(module.split("."))
        sought = SoughtModule(parts, "/".join(parts[:-1]) or ".", parts[-1:])
        found = _maker(self.scripts, sought)
        if found is None:  # a package beside an inner script is missing as a whole until that script is built
            similar = (
                (script, name)
                for script in self.scripts
                for name in script.names
                if f".{name}".endswith(f".{module}") or (name.startswith(f"{module}.") and "/" in script.path)
            )
            found = next(similar, None)
        return {found[1]: _entry(found[0], [found[1]])} if found else {}


def find_builds(
    repo: RepoFiles, extensions: Sequence[DeclaredExtension], graph: ImportGraph, models: Sequence[FoundModel]
) -> SuggestedBuilds:
    """Chooses what to build: what the main model needs, or all of a repo's own if the extensions are its product."""
    scripts = find_build_scripts(repo, extensions, list(graph.modules.values()))
    builds = SuggestedBuilds([], [], [each for each in scripts if each.can_run and not each.is_cffi])
    compiles = [each for each in extensions if each.is_built_at_import and each.has_cuda]
    needs = None
    if (scripts or compiles) and not _are_the_product(repo, builds.scripts, graph, models):
        needs = ModelNeeds(graph, models[0].path)
    needed = _needed(builds.scripts, needs) if needs else {}
    offered: list[BuildScript] = []
    for script in scripts:
        if script.is_cffi:
            builds.remarks.append(f"A cffi extension, which no torch since 1.0 can build: {script.path}")
        elif script.path not in needed and not (script.can_run and script.is_the_repos_own):
            builds.remarks.append(f"Extensions that are not built, unless `build` names them: {script.path}")
        elif script.path in needed or not any(outer.covers(script) for outer in offered):
            offered.append(script)
            if needs and script.path not in needed:
                builds.remarks.append(_how_to_build(script.names or [script.path], _entry(script, script.names)))
            else:
                builds.entries.append(_entry(script, needed.get(script.path)))
                builds.remarks.extend(_remarks_on(script, builds.entries[-1]))
    places = (each.place.rpartition(":") for each in compiles)
    if compiles and (needs is None or any(needs.relies_on(path, int(line)) for path, _, line in places)):
        builds.entries.append(AT_IMPORT)
    elif compiles:
        files = list(dict.fromkeys(each.place.rpartition(":")[0] for each in compiles))
        builds.remarks.append(_how_to_build([f"what is compiled by {first_few(files)}"], AT_IMPORT))
    return builds


def _are_the_product(
    repo: RepoFiles, scripts: Sequence[BuildScript], graph: ImportGraph, models: Sequence[FoundModel]
) -> bool:
    """Whether a repo is there for its extensions: it has no model, is a release, or mostly wraps what it builds."""
    if not models or models[0].is_part or is_beside_the_library(models[0].path) or "PKG-INFO" in repo.shallow:
        return True
    packaged = [each for each in scripts if folder_of(each.path) == "."]
    last_names = {name.rpartition(".")[2] for each in packaged for name in each.names}
    library = [each for each in graph.modules.values() if not each.is_script]
    wrappers = sum(
        any(
            _maker(packaged, sought)
            for use in module.uses
            if not use.is_optional
            for sought in sought_by(graph, module.path, use)
        )
        for module in library
        if not last_names.isdisjoint(module.source.words)
    )
    return wrappers > sum(any("Module" in each.bases for each in module.classes) for module in library)


def _needed(scripts: Sequence[BuildScript], needs: ModelNeeds) -> dict[str, list[str]]:
    """For each script that the model needs, the names of the extensions for which it does."""
    needed: dict[str, list[str]] = {}
    for script, name in filter(None, (_maker(scripts, each) for each in needs.sought)):
        needed.setdefault(script.path, []).append(name)
    for script in (each for each in scripts if each.is_the_repos_own):
        is_hidden = script.has_unnamed and any(_may_make(script, each) for each in needs.sought)
        if is_hidden or needs.loads_a_library_below(folder_of(script.path)):
            needed[script.path] = list(script.names)
        elif loaded := [name for name in script.names if needs.loads_by_name(name.rpartition(".")[2])]:
            needed.setdefault(script.path, []).extend(loaded)
    return needed


def _maker(scripts: Sequence[BuildScript], sought: SoughtModule) -> tuple[BuildScript, str] | None:
    """The script, and the extension of it, that best answers an import."""
    fits = [
        ((fit, script.is_the_repos_own, script.holds(sought.folder), -script.path.count("/")), script, name)
        for script in scripts
        for name in script.names
        if (fit := _fit(script, name, sought))
    ]
    return max(fits, key=lambda each: each[0])[1:] if fits else None


def _fit(script: BuildScript, name: str, sought: SoughtModule) -> int:
    """2 if an import gives the extension's whole name, 1 if only its last name and its place agree, and otherwise 0."""
    parts = tuple(name.split("."))
    if sought.written[: len(parts)] == parts:
        return 2
    if parts[-1] not in sought.missing:
        return 0
    path = "/".join(["", str(sought.folder), *sought.missing[: sought.missing.index(parts[-1]) + 1]])
    return 2 if path.endswith("/" + "/".join(parts)) else int(script.holds(sought.folder))


def _may_make(script: BuildScript, sought: SoughtModule) -> bool:
    """Whether an import could be of an extension whose name the script works out as it runs."""
    if sought.folder is None:
        return not names.providers_of(sought.written[0])
    return bool(sought.missing) and (script.holds(sought.folder) or sought.missing[0] in script.text)


def _entry(script: BuildScript, needed: Collection[str] | None) -> BuildEntry:
    """A script's entry, for these of its extensions. With None, for whatever it builds by default."""
    keys: dict[str, object] = {"args": script.arguments()}
    if needed is not None:
        keys["env"] = script.switches()
        if others := [name for name in script.names if name not in needed]:
            keys["needed"] = [name for name in script.names if name in needed]
            keys["skip"] = [name for name in others if name in script.whole_names]
    keys = {key: value for key, value in keys.items() if value}
    return {"setup": script.path, **keys} if keys else script.path


def _remarks_on(script: BuildScript, entry: BuildEntry) -> Iterator[str]:
    variables = dict.fromkeys(re.findall(_VARIABLE, script.text))
    if own := [name for name in variables if not _KNOWN_VARIABLES.fullmatch(name)]:
        yield f"{script.path} reads {', '.join(own)}, which `env` in `build` can set"
    if isinstance(entry, dict) and "skip" in entry:
        yield f"The model does not need what {script.path} skips. To build one of those, take it out of `skip`"


def _how_to_build(what: Sequence[str], entry: BuildEntry) -> str:
    return f"The model does not need {first_few(what)}. To build it, add to `build`: {_as_toml(entry)}"


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_as_toml(each)}" for key, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
