"""A check that was found, as lines of the manifest, with a comment on where each part came from."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit

from vendorbox.project.manifest.editing import inline
from vendorbox.project.manifest.forms import is_form
from vendorbox.project.manifest.inputs import is_plain_dict
from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.finding.descriptions import UNKNOWN
from vendorbox.support.text import first_few, one_line
from vendorbox.workflows.fix.finding.citing import citing_config
from vendorbox.workflows.fix.finding.search import Attempt

_WIDTH = 110
_COMMENT_WIDTH = 73  # under 80 columns, with the `# ` and the indent of the output
_LONGEST_COMMENT = 3000
_NAMES_SHOWN = 8
_USUAL_SHARE = 0.9  # of the parameters get a gradient
_ORIGINS = {
    "guessed": "Guessed",
    "left-out": "Left out",
    "no-weights": "Turned off, so that nothing is downloaded",
}


def check_lines(attempt: Attempt, name: str, configs: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """The keys and the comments of a check's table. An attempt that failed gives as much as it has."""
    candidate, found = attempt.candidate, attempt.found
    keys = found.get("keys", {})
    kwargs = keys.get("kwargs", {})
    if candidate.config in configs:
        kwargs = citing_config(kwargs, str(candidate.config), configs[str(candidate.config)])
    beside = f" It is trained beside {first_few(candidate.others)}." if candidate.others else ""
    lines = [*_key("name", name), *_comment(f"Model: {candidate.evidence}.{beside}"), *_key("model", candidate.model)]
    reasons = {
        "definitions_only": (attempt.check.definitions_only, "its file is a script, whose work must not start"),
        "argv": (keys.get("argv"), "its module reads the command line as it loads"),
        "seed": (keys.get("seed"), "the usual random weights let no gradient through"),
        "process_group": (keys.get("process_group"), "it uses torch.distributed"),
        "random_weights": (keys.get("random_weights"), "it would load weights as it is built"),
    }
    for key, (value, reason) in reasons.items():
        lines += _key(key, value, reason) if value else ()
    if keys.get("args") or kwargs:
        lines += [*_comment(" ".join(_about_arguments(attempt))), *_key("args", keys["args"]), *_key("kwargs", kwargs)]
    lines += _key("attributes", keys.get("attributes"), "which it reads, and its constructor does not set")
    if "kwinputs" in keys:
        lines += _comment(" ".join(_about_inputs(attempt)))
        lines += _key("method", keys["method"])
        lines += _key("inputs", _as_written(keys["inputs"], True))
        lines += _key("kwinputs", {name: _as_written(each, True) for name, each in keys["kwinputs"].items()})
        lines += _key("loss", keys.get("loss"), "it returns its own")
    lines += _key("timeout", keys.get("timeout"), "no smaller input was found, and a CPU is slow at this one")
    if skipped := found.get("skip"):
        lines += _key("skip", list(skipped), "; ".join(skipped.values()))
    return lines


def _about_arguments(attempt: Attempt) -> Iterator[str]:
    candidate, found = attempt.candidate, attempt.found
    written = repr(found["keys"])
    origins = {name: each for name, each in found["origins"].items() if (repr(name) in written) != (each == "left-out")}
    by_source: dict[str, list[str]] = {}
    for name, origin in origins.items():
        if origin == "from-options" and name in attempt.options:
            by_source.setdefault(attempt.options[name].source, []).append(name)
    given = [*candidate.args, *candidate.kwargs.values()]
    if candidate.source and not (given and all(each == UNKNOWN for each in given)):
        yield f"Arguments: from {candidate.source}."
    elif by_source:
        yield "Arguments: matched by name to the repo's options."
    else:
        yield "Arguments: nothing in the repo was found to state them."
    for source, names in by_source.items():
        yield f"From {source}: {first_few(names, _NAMES_SHOWN)}."
    shrunk = f"Made smaller, from {found.get('full_size', 0) / 1e6:,.0f}M parameters"
    for origin, words in {**_ORIGINS, "shrunk": shrunk}.items():
        if names := [name for name, each in origins.items() if each == origin]:
            # Every guess is named, or the reader would take the others for the authors' values.
            yield f"{words}: {first_few(names, len(names) if origin == 'guessed' else _NAMES_SHOWN)}."


def _about_inputs(attempt: Attempt) -> Iterator[str]:
    found = attempt.found
    if found.get("is_observed"):
        yield f"Inputs: like those that {attempt.candidate.source.partition(', as ')[0]} gives it."
    else:
        method = found["keys"]["method"] or "forward"
        yield f"Inputs: found by trial, from `{method}`, the first layers and their errors."
    if 0 < found.get("share", 0) < _USUAL_SHARE:
        yield f"They give {found['share']:.0%} of its parameters a gradient."


def _comment(text: str) -> list[str]:
    """The fewest lines that hold a text, and of about one length, so that no word is left alone on the last."""
    text = one_line(text, _LONGEST_COMMENT)
    wrappings = [
        textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
        for width in range(_COMMENT_WIDTH // 2, _COMMENT_WIDTH + 1)
    ]
    return [f"# {line}" for line in min(wrappings, key=len)]


def _key(key: str, value: Any, reason: str = "") -> list[str]:
    """The lines for a key. There are none for an empty value."""
    lines = list(_assignments([key], _as_written(value, False))) if value else []
    return [*lines[:-1], f"{lines[-1]}  # {one_line(reason, _WIDTH)}"] if reason and lines else lines


def _assignments(keys: list[str], value: Any) -> Iterator[str]:
    """One line, or for a long table a line for each of its keys."""
    line = ".".join(tomlkit.key(key).as_string() for key in keys) + f" = {_inline(value)}"
    if len(line) <= _WIDTH or not isinstance(value, dict) or not value:
        yield line
    else:
        for key, part in value.items():
            yield from _assignments([*keys, key], part)


def _inline(value: Any) -> str:
    if isinstance(value, dict) and value:
        return (
            "{ " + ", ".join(f"{tomlkit.key(key).as_string()} = {_inline(each)}" for key, each in value.items()) + " }"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return str(tomlkit.item(inline(value)).as_string())


def _as_written(value: Any, is_input: bool) -> Any:
    """From the runtime's description to the manifest's, which leaves out whatever is at its default."""
    if isinstance(value, list):
        return [_as_written(each, is_input) for each in value]
    if not isinstance(value, dict):
        return value
    if is_input and value.keys() == {"make", "options"}:
        options = value["options"]
        if "shape" not in options:
            return {"make": value["make"], **options}
        span = 1 if "float" in options["dtype"] else 2
        usual = {"dtype": "float32", "low": 0, "high": span if options["low"] == 0 else None}
        stated = {key: each for key, each in options.items() if each != usual.get(key)}
        return stated if value["make"] == "tensor" else {"make": value["make"], **stated}
    is_call = protocol.CALL in value or protocol.METHOD in value
    parts = {key: each for key, each in value.items() if each or not is_call}
    written = {key: _as_written(each, is_input or key == protocol.TENSOR) for key, each in parts.items()}
    if is_input and not is_form(written) and not is_plain_dict(written):  # as with a key `shape` of the model's own
        return {protocol.PAIRS: [list(pair) for pair in written.items()]}
    return written
