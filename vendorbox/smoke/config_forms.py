"""Puts the content of each config that a check names in its place, so that the lab's Python needs no YAML."""

from pathlib import Path
from typing import Any

from vendorbox.runtime.checks import protocol


def with_configs_read(value: Any, folder: Path) -> Any:
    """A check's description with no `_config_` left, but those that cannot be read, which say why."""
    if isinstance(value, list | tuple):
        return [with_configs_read(each, folder) for each in value]
    if not isinstance(value, dict):
        return value
    value = {key: with_configs_read(each, folder) for key, each in value.items()}
    return _content(value, folder) if protocol.CONFIG in value else value


def _content(form: dict[str, Any], folder: Path) -> Any:
    from vendorbox.survey.evidence.configs import arguments_in, described, read_config, section_of
    from vendorbox.survey.repo_files import RepoFiles

    path = form[protocol.CONFIG]
    try:
        section = section_of(read_config(RepoFiles(folder.resolve()), path, form.get("set")), form.get("pick", ""))
    except ValueError as error:
        return {protocol.CONFIG: path, "problem": f"the config {path} cannot be used: {error}"}
    if form.get("instantiate") and isinstance(section, dict):
        return arguments_in(section, instantiate=True)
    return described(section, instantiate=False)
