"""Shortens a check: a long table of arguments becomes the config that it came from, with what differs."""

from collections.abc import Iterator, Mapping
from typing import Any

from vendorbox.runtime.checks import protocol
from vendorbox.survey.evidence.configs import TARGET, arguments_in, described, sections

_LONG = 12  # values
_WITH_ATTRIBUTES = (protocol.ATTRDICT, protocol.NAMESPACE)


def citing_config(kwargs: dict[str, Any], path: str, config: Mapping[str, Any]) -> dict[str, Any]:
    """A constructor's arguments, which say the same with the config at `path`."""
    whole = _cited(kwargs, path, config, may_have_more=False)
    if whole:
        return whole
    shorter = {}
    for name, value in kwargs.items():
        form = next((key for key in _WITH_ATTRIBUTES if isinstance(value, dict) and key in value), None)
        cited = _cited(value[form] if form else value, path, config, may_have_more=form is not None)
        shorter[name] = ({form: cited} if form else cited) if cited else value
    return shorter


def _cited(table: Any, path: str, config: Mapping[str, Any], *, may_have_more: bool) -> dict[str, Any] | None:
    """The form for the section that is nearest to a table, if that is much shorter."""
    size = _count(table)
    if not isinstance(table, dict) or size <= _LONG:
        return None
    forms: list[dict[str, Any]] = []
    for key, section in sections(config):
        instantiate = TARGET in section
        stated = arguments_in(section, instantiate=True) if instantiate else described(section, instantiate=False)
        changes = dict(_differences(table, stated, key, may_have_more))
        if key not in changes and sum(map(_count, changes.values())) <= size / 3:
            form = {protocol.CONFIG: path, "pick": key, "instantiate": instantiate, "set": changes}
            forms.append({name: value for name, value in form.items() if value})
    return min(forms, key=lambda form: len(form.get("set", ())), default=None)


def _differences(wanted: Any, stated: Any, key: str, may_have_more: bool) -> Iterator[tuple[str, Any]]:
    """The overrides that turn what a config states into what is wanted."""
    if wanted == stated:
        return
    if isinstance(wanted, dict) and isinstance(stated, dict):
        if protocol.CALL in wanted and all(wanted.get(name) == stated.get(name) for name in (protocol.CALL, "args")):
            wanted, stated = wanted["kwargs"], stated["kwargs"]
        is_plain = not {*wanted, *stated} & {*protocol.FORMS} and not any("." in name for name in wanted)
        if is_plain and (may_have_more or stated.keys() <= wanted.keys()):
            for name, value in wanted.items():
                yield from _differences(value, stated.get(name), f"{key}.{name}".lstrip("."), may_have_more)
            return
    yield key, wanted


def _count(value: Any) -> int:
    return sum(map(_count, value.values())) if isinstance(value, dict) and value else 1
