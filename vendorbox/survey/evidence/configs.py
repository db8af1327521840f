"""A config with the files that it inherits from, and with its references filled in."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from vendorbox.runtime.checks import protocol
from vendorbox.survey.evidence.config_formats import parse_config
from vendorbox.survey.repo_files import RepoFiles, folder_of, join_within_repo

TARGET = "_target_"  # Hydra's key for what to call

_BASES = ("_base_", "_BASE_", "BASE", "base", "inherit_from", "base_config", "extends")
_DEEPEST = 20  # of inheritance, of references and of nesting, any of which may be a circle
_REFERENCE = re.compile(r"\$\{([\w.]+)\}")
_MOST_VALUES = 20_000  # more are data, or YAML's aliases multiplying


def read_config(repo: RepoFiles, path: str, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A config's values. `overrides` have dotted keys. It raises ValueError, with words for the user."""
    tree = _with_bases(repo, path, 0)
    for key, value in (overrides or {}).items():
        for step in reversed(key.split(".")):
            value = {step: value}
        tree = _merged(tree, value)
    resolved: dict[str, Any] = _resolved(tree, tree, (), 0)
    return resolved


def section_of(config: Any, dotted: str) -> Any:
    """The part of a config at a dotted key. It raises ValueError if there is none."""
    for step in filter(None, dotted.split(".")):
        if isinstance(config, list) and step.isdigit() and int(step) < len(config):
            config = config[int(step)]
        elif isinstance(config, dict) and step in config:
            config = config[step]
        else:
            raise ValueError(f"it has no `{dotted}`")
    return config


def sections(config: Any, dotted: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each table of a config with its dotted key, the outer ones first."""
    tables = [(dotted, config)] if isinstance(config, dict) else []
    for key, table in tables:  # which grows
        yield key, table
        tables += [
            (f"{key}.{name}".lstrip("."), each)
            for name, each in table.items()
            if isinstance(each, dict) and isinstance(name, str) and "." not in name
        ]


def described(value: Any, *, instantiate: bool) -> Any:
    """A config's value as a check describes it. With `instantiate`, a table with `_target_` is a call."""
    if value is None:
        return {protocol.NONE: True}
    if isinstance(value, list | tuple):
        items = [described(each, instantiate=instantiate) for each in value]
        return {protocol.TUPLE: items} if isinstance(value, tuple) else items
    if not isinstance(value, dict):
        return value if isinstance(value, str | int | float) else str(value)
    if not all(isinstance(key, str) for key in value):
        return {protocol.PAIRS: described([list(pair) for pair in value.items()], instantiate=instantiate)}
    if not (instantiate and isinstance(value.get(TARGET), str)):
        return {key: described(each, instantiate=instantiate) for key, each in value.items()}
    name, kwargs = as_callable(value[TARGET]), arguments_in(value, instantiate=instantiate)
    args = described(value.get("_args_", []), instantiate=instantiate)
    if value.get("_partial_"):
        return {protocol.CALL: "functools:partial", "args": [{protocol.OBJECT: name}, *args], "kwargs": kwargs}
    return {protocol.CALL: name, "args": args, "kwargs": kwargs}


def arguments_in(table: Mapping[str, Any], *, instantiate: bool) -> dict[str, Any]:
    """A table's values as described arguments, without the keys that tell Hydra what to do with them."""
    instantiate = instantiate and table.get("_recursive_") is not False
    own = (TARGET, "_args_", "_partial_", "_recursive_", "_convert_")
    return {key: described(each, instantiate=instantiate) for key, each in table.items() if key not in own}


def as_callable(dotted: str) -> str:
    """`pkg.nets.Net` as `pkg.nets:Net`."""
    found = re.fullmatch(r"(.*?)\.([A-Z]\w*\.[a-z]\w*|\w+)", dotted)
    return f"{found[1]}:{found[2]}" if found else dotted


def _with_bases(repo: RepoFiles, path: str, depth: int) -> dict[str, Any]:
    if not repo.holds(path) or depth > _DEEPEST:
        raise ValueError(f"{path} inherits from itself" if repo.holds(path) else f"the box has no file {path}")
    own = parse_config(path, repo.read(path)) or {}
    if not isinstance(own, dict) or not _is_small(own):
        raise ValueError(f"{path} is not a table of options")
    inherited: dict[str, Any] = {}
    for key in _BASES:
        files = [_beside(repo, path, each) for each in (own[key] if isinstance(own.get(key), list) else [own.get(key)])]
        for file in filter(None, files):
            inherited = _merged(inherited, _with_bases(repo, file, depth + 1))
            own.pop(key, None)
    entries = own.pop("defaults") if isinstance(own.get("defaults"), list) else []
    for group, name in _hydra_defaults(entries if "_self_" in entries else [*entries, "_self_"]):
        inherited = _merged(inherited, own if name == "_self_" else _hydra_part(repo, path, group, name, depth))
    return inherited


def _hydra_part(repo: RepoFiles, path: str, group: str, name: str, depth: int) -> dict[str, Any]:
    """One entry of a list of defaults, at the place in the config where Hydra puts it."""
    folder, _, package = group.partition("@")
    file = _beside(repo, path, f"{folder}/{name}".lstrip("/").removesuffix(".yaml") + ".yaml")
    part = _with_bases(repo, file, depth + 1) if file else {}
    is_global = package == "_global_" or (file and "@package _global_" in repo.read(file))
    for step in () if is_global or not file else reversed(re.findall(r"[^./]+", package or folder)):
        part = {step: part}
    return part


def _is_small(tree: Any) -> bool:
    values = [tree]
    for value in values:  # which grows
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
        if len(values) > _MOST_VALUES:
            return False
    return True


def _hydra_defaults(entries: list[Any]) -> Iterator[tuple[str, str]]:
    for entry in entries:
        for group, name in entry.items() if isinstance(entry, dict) else [("", entry)]:
            yield str(group).removeprefix("override "), str(name)


def _beside(repo: RepoFiles, path: str, name: object) -> str | None:
    """The file that a config names: from its own folder, or from one above."""
    folder = folder_of(path)
    while isinstance(name, str):
        file = join_within_repo(folder, name)
        if file and repo.holds(file):
            return file
        if folder == ".":
            break
        folder = folder_of(folder)
    return None


def _merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)) or any(key in protocol.FORMS for key in over):
        return over
    if over.get("_delete_"):
        return {key: value for key, value in over.items() if key != "_delete_"}
    return {**base, **{key: _merged(base.get(key), value) for key, value in over.items()}}


def _resolved(value: Any, root: Any, place: tuple[str, ...], depth: int) -> Any:
    if depth > _DEEPEST:
        return value
    if isinstance(value, dict):
        return {key: _resolved(each, root, (*place, str(key)), depth + 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_resolved(each, root, (*place, str(key)), depth + 1) for key, each in enumerate(value)]
    if not isinstance(value, str):
        return value

    def meant(reference: re.Match[str]) -> Any:
        ups = len(reference[1]) - len(reference[1].lstrip("."))
        key = (*place[:-ups], *reference[1].lstrip(".").split("."))
        with suppress(ValueError):
            return _resolved(section_of(root, ".".join(key)), root, key, depth + 1)
        return reference[0]

    whole = _REFERENCE.fullmatch(value)
    return meant(whole) if whole else _REFERENCE.sub(lambda each: str(meant(each)), value)
