"""Tells a repo's library from its scripts. Importing every file could start a training run."""

import ast
import re
import warnings
from collections.abc import Iterable
from pathlib import Path

from vendorbox.runtime.sandbox.compiling import decode
from vendorbox.survey.source_text import SourceText

_NOT_LIBRARY = re.compile(
    r"(setup|conftest|noxfile|hubconf|docs?|examples?|notebooks?|scripts?|tools|tests?|test_.*|.*_test|demos?"
    r"|benchmarks?|evals|experiments?|build|dist|third_party|external|venv|env)"
)
_NEVER_LIBRARY = re.compile(r"setup|conftest|docs|examples?|scripts|tests?|test_.*|.*_test|demos?")
_SCRIPT_NAME = re.compile(r"(main|train|eval|evaluate|run|demo|infer|inference|predict|download|prepare)(_.*)?")
# At a file's top level, calls such as these do work, where a library only defines things.
_WORK = re.compile(
    r"parse_args|parse_known_args|main|run|train|fit|mkdir|makedirs|system|download.*|input|exit"
    r"|show|imshow|namedWindow|mainloop|launch|serve_forever"
)
_READS_OPTIONS = re.compile(r"parse_args")
# These may be parts of a library, but importing one shows nothing of it.
_TOOL_NAME = re.compile(
    r"(bench(mark)?|launch(er)?|submit|view(er)?|visuali[sz](e|er|ation)|preprocess(ing)?|convert)(_.*)?"
)


def entry_modules(roots: Iterable[Path]) -> list[str]:
    """The modules that are safe to import as a check.

    Those are packages, and the plain modules at the top or in a folder with no `__init__.py`, but for scripts.
    """
    found: dict[str, None] = {}
    for root in roots:
        for path in sorted(root.iterdir()):
            name = path.name.removesuffix(".py")
            if (
                not name.isidentifier()
                or name.startswith("_")
                or _NOT_LIBRARY.fullmatch(name)
                or _TOOL_NAME.fullmatch(name)
            ):
                continue
            if (path / "__init__.py").is_file() or _is_library(path):
                found[name] = None
            elif path.is_dir():
                found |= {f"{name}.{file.stem}": None for file in sorted(path.glob("*.py")) if _is_library(file)}
    return list(found)


def library_modules(roots: list[Path]) -> tuple[str, ...]:
    """The entry modules, or what lies in them if all are empty packages."""
    names = entry_modules(roots)
    while names:
        folders = [_empty_package(name, roots) for name in names]
        if None in folders:
            break
        inside = [
            f"{name}.{inner}"
            for name, folder in zip(names, folders, strict=True)
            if folder and not folder.is_symlink()
            for inner in entry_modules([folder])
        ]
        if not inside and any(
            re.search(rb"(?m)^\w", (each / "__init__.py").read_bytes()) for each in filter(None, folders)
        ):
            break  # a few constants are all the code that there is
        names = inside
    return tuple(names)


def _empty_package(name: str, roots: list[Path]) -> Path | None:
    """The folder of a package whose `__init__.py` imports and defines nothing. None for any other module."""
    for folder in (root.joinpath(*name.split(".")) for root in roots):
        if (folder / "__init__.py").is_file():
            has_code = re.search(rb"(?m)^[^#\n]*\b(import|def|class)\b", (folder / "__init__.py").read_bytes())
            return None if has_code else folder
    return None


def is_beside_the_library(path: str) -> bool:
    """Whether a path lies in tests, examples and the like. Inside a package, only the plainest of those names count."""
    first, *rest = path.removesuffix(".py").split("/")
    return bool(_NOT_LIBRARY.fullmatch(first)) or any(map(_NEVER_LIBRARY.fullmatch, rest))


def is_script(path: str, source: SourceText) -> bool:
    """Whether a file is meant to be run, by its name and place and by a glance at its text."""
    if is_beside_the_library(path) or _SCRIPT_NAME.fullmatch(path.rpartition("/")[2].removesuffix(".py")):
        return True
    if "parse_args" not in source.words:
        return path.endswith("__main__.py")
    return "__name__" in source.words or re.search(r"(?m)^(?!def )\S.*\bparse_args\(", source.code) is not None


def does_work(text: str) -> bool:
    """Whether importing a file would do more than define things."""
    return any(_has_call(each, _WORK) or _reads_argv(each) or _trains(each) for each in _run_at_import(text))


def starts_a_run(source: SourceText) -> bool:
    """Whether importing a file would read the command line or train. A library may do less, such as make a cache."""
    if source.words.isdisjoint(("parse_args", "backward")):
        return False
    return any(_has_call(each, _READS_OPTIONS) or _trains(each) for each in _run_at_import(source.text))


def _is_library(file: Path) -> bool:
    if file.suffix != ".py" or not file.is_file() or not file.stem.isidentifier():
        return False
    if any(pattern.fullmatch(file.stem) for pattern in (_NOT_LIBRARY, _SCRIPT_NAME, _TOOL_NAME)):
        return False
    try:
        return not does_work(decode(file.read_bytes()))
    except (SyntaxError, ValueError, LookupError):
        return True  # the check will show the fault


def _run_at_import(text: str) -> list[ast.stmt]:
    """A file's statements, but for definitions and what only a script runs. None of a file that does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError):
        return []
    definitions = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return [each for each in statements if not isinstance(each, definitions) and not _is_main_guard(each)]


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)


def _trains(statement: ast.stmt) -> bool:
    is_loop = isinstance(statement, ast.For | ast.While)
    return is_loop and re.search(r"\.(backward|step)\(", ast.unparse(statement)) is not None


def _reads_argv(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Attribute) and node.attr == "argv" for node in ast.walk(statement))


def _has_call(statement: ast.stmt, names: re.Pattern[str]) -> bool:
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(names.fullmatch(ast.unparse(each.func).rpartition(".")[2]) for each in calls)
