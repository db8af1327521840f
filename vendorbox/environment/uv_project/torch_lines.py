"""The lines of pyproject.toml, and the commands, that give a uv project another build of torch."""

import json
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from vendorbox.environment.resolving import indexes
from vendorbox.environment.uv_project.torch_fit import best_for_all
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.hardware import facts
from vendorbox.hardware.judge import Question, is_on_pypi
from vendorbox.hardware.remedies import remedies_for
from vendorbox.support.urls import without_credentials


def for_machines(
    workspace: Workspace, questions: Sequence[Question], release: str | None, companions: Collection[str]
) -> str:
    """The hint that gives a uv project a torch for these machines, the one with the fault first."""
    wanted = {name: SpecifierSet() for name in facts.COMPANIONS if name in companions}
    build = best_for_all([replace(each, companions=wanted) for each in questions], release)
    if build is None:
        remedies = ", or ".join(remedy.text for remedy in remedies_for(questions[0]))
        return f"no build of torch fits {questions[0]}" + (f"; {remedies}" if remedies else "")
    return for_build(workspace, build, companions, questions[0].platform)


def for_build(workspace: Workspace, build: facts.TorchBuild, companions: Collection[str], platform: str) -> str:
    """The hint that gives a uv project one build of torch, with the companions that go with it."""
    release = build.release
    paired = {name: version for name, version in release.companions.items() if name in companions}
    pins = [f"{name}=={version}" for name, version in {"torch": release.version, **paired}.items()]
    has_source = "torch" in workspace.sources()
    if is_on_pypi(build, platform) and not has_source:
        return f"run `{shlex.join(['uv', 'add', *pins])}`, and `vendorbox sync`"
    index, declaration = _index_for(workspace, build)
    keys = [
        f"index = {json.dumps(index)}",
        "marker = \"sys_platform != 'darwin'\"",
    ]  # there are no such builds for macOS
    options = []
    where = "in pyproject.toml, write these lines in place of those for the same packages"
    if workspace.choices_of_torch():
        keys[1] = f'extra = "{build.variant}"'
        options = ["--optional", build.variant]
        where = f"add these to the lists in pyproject.toml, and the extra `{build.variant}` to `tool.uv.conflicts`"
    names = ["torch", *paired]
    if has_source:
        sources = ["[tool.uv.sources]", *(f"{name} = [{{ {', '.join(keys)} }}]" for name in names)]
    else:  # in a form that can follow a [tool.uv.sources] that is there already
        where = "add these lines at the end of pyproject.toml"
        sources = [line for name in names for line in ("", f"[[tool.uv.sources.{name}]]", *keys)][1:]
    lines = "".join(f"\n    {line}" if line else "\n" for line in [*sources, *declaration])
    sync = "vendorbox sync" + f" --extra {build.variant}" * bool(options)
    return f"{where}:\n{lines}\n\n  Then run `{shlex.join(['uv', 'add', *options, *pins])}`, and `{sync}`"


def _index_for(workspace: Workspace, build: facts.TorchBuild) -> tuple[str, list[str]]:
    """The name of the index that has a build, and the lines that declare it if the project has none."""
    for index in workspace.indexes():
        if "name" in index and index["url"].rstrip("/").endswith(f"/{build.variant}"):
            return index["name"], []
    name = f"pytorch-{build.variant}"
    address = json.dumps(without_credentials(str(indexes.address_of(indexes.role_of(build.variant)))))
    return name, ["", "[[tool.uv.index]]", f'name = "{name}"', f"url = {address}", "explicit = true"]
