"""setup.py, setup.cfg, pyproject.toml, Pipfile and a release's metadata. None of them is run."""

import ast
import configparser
import email
import re
import tomllib
import warnings
from collections.abc import Iterator
from typing import Any

from vendorbox.survey.declared.declarations import Declarations
from vendorbox.survey.declared.pip_and_conda_files import ListReader
from vendorbox.survey.declared.requirement_lines import read_pip_line

_MOST_STEPS = 50_000


def read_setup_py(text: str, found: Declarations, lists: ListReader) -> None:
    """Reads the requirements that a setup.py passes to `setup`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            values = _SetupArguments(ast.parse(text))
        for line in values.of("install_requires"):
            _read_or_include(line, found, lists)
        found.state("python", ",".join(values.of("python_requires")))
        _read_optional(list(values.of("extras_require")), found, lists)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        found.note("this file has a syntax error, so only a plain `install_requires` list is read from it")
        listed = re.search(r"install_requires\s*=\s*\[([^\]]*)", text)
        if listed:
            one_a_line = listed[1].replace("',", "',\n").replace('",', '",\n')
            lists.read_requirements("\n".join(re.findall(r"""(?m)^[^#\n]*?['"]([^'"\n]+)['"]""", one_a_line)))


def _read_or_include(line: str, found: Declarations, lists: ListReader) -> None:
    """A file's name among the strings stands for the code that reads that file."""
    if re.fullmatch(r"[\w./-]+\.(txt|in)", line):
        lists.include(line)
    else:
        lists.read_requirements(line)


def _read_optional(lines: list[str], found: Declarations, lists: ListReader) -> None:
    before = found.is_optional
    found.is_optional = True
    for line in lines:
        _read_or_include(line, found, lists)
    found.is_optional = before


class _SetupArguments:
    """The strings that can flow into an argument of `setup`, by whichever branch."""

    def __init__(self, module: ast.Module) -> None:
        self._sources: dict[str, list[ast.expr]] = {}
        self._steps = 0
        for node in ast.walk(module):
            for name, value in _flows(node):
                self._sources.setdefault(name, []).append(value)

    def of(self, name: str, seen: frozenset[str] = frozenset()) -> Iterator[str]:
        if name not in seen:
            for value in self._sources.get(name, ()):
                yield from self._strings(value, seen | {name})

    def _strings(self, node: ast.AST, seen: frozenset[str]) -> Iterator[str]:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise ValueError
        parts: list[ast.expr] = []
        match node:
            case ast.Constant(str(text)):
                yield text
            case ast.Name(name):
                yield from self.of(name, seen)
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts) | ast.Dict(values=parts):
                pass
            case ast.BinOp(ast.Constant(str(text)), ast.Add() | ast.Mod()):
                yield re.split(r"[^\w.-]", text)[0]  # the rest is worked out when it runs
            case ast.JoinedStr([ast.Constant(str(text)), *_]) | ast.Call(
                ast.Attribute(ast.Constant(str(text)), "format")
            ):
                yield re.split(r"[^\w.-]", text)[0]
            case ast.BinOp(left, ast.Add(), right) | ast.IfExp(_, left, right):
                parts = [left, right]
            case ast.Starred(inner) | ast.Call(ast.Attribute(inner, "split" | "splitlines" | "strip" | "copy")):
                parts = [inner]
            case ast.Call(ast.Name("list" | "sorted" | "tuple"), [inner]):
                parts = [inner]
            case _:
                if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                    yield from self.of(f"{node.func.id}()", seen)
                constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
                yield from (each for each in constants if isinstance(each, str) and each.endswith(".txt"))
        for part in parts:
            yield from self._strings(part, seen)


def _flows(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.Assign([ast.Name(name) | ast.Subscript(slice=ast.Constant(str(name)))], value):
            yield name, value
        case ast.AugAssign(ast.Name(name), _, value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
            yield name, value
        case ast.Call(ast.Attribute(ast.Name(name), "append" | "extend"), [value]):
            yield name, value
        case ast.keyword("install_requires" | "extras_require" | "python_requires" as name, value):
            yield name, value
        case ast.Dict(keys, values):
            yield from (
                (key.value, each)
                for key, each in zip(keys, values, strict=True)
                if isinstance(key, ast.Constant) and key.value == "install_requires"
            )
        case ast.FunctionDef(name):
            yield from (
                (f"{name}()", each.value) for each in ast.walk(node) if isinstance(each, ast.Return) and each.value
            )


def read_setup_cfg(text: str, found: Declarations, lists: ListReader) -> None:
    """Reads the requirements in a setup.cfg."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        found.note("skipped, since the file has a syntax error")
        return
    for line in parser.get("options", "install_requires", fallback="").splitlines():
        _read_or_include(line.removeprefix("file:").strip(), found, lists)
    found.state("python", parser.get("options", "python_requires", fallback=""))
    if parser.has_section("options.extras_require"):
        _read_optional(list(parser["options.extras_require"].values()), found, lists)


def read_toml(text: str, found: Declarations, lists: ListReader) -> None:
    """Reads the requirements in PEP 621's tables, Poetry's, and a Pipfile's."""
    try:
        document = tomllib.loads(text)
        project = document.get("project", {})
        tool = document.get("tool", {})
        lists.read_requirements("\n".join(project.get("dependencies", ())))
        files = tool.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
        for name in [files] if isinstance(files, str) else files:
            lists.include(name)
        for name, wanted in {**tool.get("poetry", {}).get("dependencies", {}), **document.get("packages", {})}.items():
            _read_table_entry(name, wanted, found, lists)
        found.state("python", project.get("requires-python") or document.get("requires", {}).get("python_version", ""))
        _read_optional(
            [line for lines in project.get("optional-dependencies", {}).values() for line in lines], found, lists
        )
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        found.note(f"some of the packages in this file may be missed, because of an error: {error}")


def _read_table_entry(name: str, wanted: Any, found: Declarations, lists: ListReader) -> None:
    fields = wanted if isinstance(wanted, dict) else {"version": wanted if isinstance(wanted, str) else ""}
    version = re.sub(r"^(\^|~(?!=))", ">=", fields.get("version", "")).removeprefix("*")
    line = f"{name} @ git+{fields['git']}" if "git" in fields else f"{name} {version}"
    if fields.get("optional"):
        _read_optional([line], found, lists)
    else:
        read_pip_line(line, found)


def read_metadata(text: str, found: Declarations, lists: ListReader) -> None:
    """Reads the requirements in a release's METADATA or PKG-INFO."""
    message = email.message_from_string(text)
    lines = [str(line) for line in message.get_all("Requires-Dist", [])]
    lists.read_requirements("\n".join(line for line in lines if "extra" not in line.partition(";")[2]))
    _read_optional([line.partition(";")[0] for line in lines if "extra" in line.partition(";")[2]], found, lists)
