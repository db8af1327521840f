"""The macros that a setup.py defines in a `build_ext` of its own. Without them it may build, as other code."""

from __future__ import annotations

import ast
import re
import sys
import tempfile
from importlib import import_module
from typing import Any

_LIBRARIES = ("builtins", "abc", "setuptools", "distutils", "torch", "Cython")
_DEFINES = re.compile(r"""define_macro|undef_macro|self\.(define|undef)\b|["']-[DU]""")
_SETS_FLAGS = re.compile(r"extra_compile_args|compiler_so")
_BUILDS_BY_ITSELF = re.compile(r"subprocess|check_call|os\.system|cmake", re.IGNORECASE)


def macros_of_own_command(call: dict[str, Any]) -> dict[str, list[str]]:
    """The `-D` and `-U` flags with which the script's own command would compile each extension, by its name.

    `call` has the arguments of `setup()`. The command runs only if it seems to set flags, and compiles nothing.
    """
    command = (call.get("cmdclass") or {}).get("build_ext")
    own = [each for each in getattr(command, "__mro__", ()) if each.__module__.partition(".")[0] not in _LIBRARIES]
    source = "\n".join(map(_source_of, own))
    if not call.get("ext_modules") or _BUILDS_BY_ITSELF.search(source):
        return {}
    if not (_DEFINES.search(source) or _SETS_FLAGS.search(source)):
        return {}
    try:
        return _run(command, call)
    except Exception as error:
        if not _DEFINES.search(source):
            return {}
        raise RuntimeError(
            f"its own build_ext, `{own[0].__name__}`, defines macros, and failed when it was run to learn them. "
            "List the module's `sources` and `flags` in `build`, in place of this script"
        ) from error


def _source_of(cls: type) -> str:
    """The text of a class. `inspect` cannot find it, as the script's module has gone."""
    files = {each.__code__.co_filename for each in vars(cls).values() if hasattr(each, "__code__")}
    texts = []
    for file in files:
        with open(file, "rb") as opened:
            data = opened.read()
        lines = data.splitlines()
        for node in ast.walk(ast.parse(data)):
            if isinstance(node, ast.ClassDef) and node.name == cls.__name__:
                last = max(getattr(each, "lineno", 0) for each in ast.walk(node))
                texts += lines[node.lineno - 1 : last]
    return b"\n".join(texts).decode("latin-1")


def _run(command: Any, call: dict[str, Any]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}

    def note(self: Any, extension: Any) -> None:
        given = extension.extra_compile_args or []
        flags = [*self.compiler.compiler_so, *(given.get("cxx", []) if isinstance(given, dict) else given)]
        macros = [*self.compiler.macros, *extension.define_macros, *((name,) for name in extension.undef_macros)]
        found[extension.name] = [*map(macro_flag, macros), *(each for each in flags if each.startswith(("-D", "-U")))]

    def note_all(self: Any) -> None:
        for extension in self.extensions:
            self.build_extension(extension)

    for base in command.__mro__:
        if base.__module__.partition(".")[0] in _LIBRARIES and hasattr(base, "build_extension"):
            base.build_extension = note
            base.build_extensions = note_all
    keys: dict[str, Any] = {key: call[key] for key in ("name", "version", "ext_modules") if key in call}
    distribution = import_module("setuptools").Distribution({**keys, "cmdclass": {"build_ext": command}})
    distribution.script_name = sys.argv[0]
    with tempfile.TemporaryDirectory() as scratch:
        distribution.get_command_obj("build").build_base = scratch
        distribution.run_command("build_ext")
    # Python's own flags are in every build, and are not the script's doing.
    usual = (import_module("sysconfig").get_config_var("CFLAGS") or "").split()
    return {name: [flag for flag in flags if flag not in usual] for name, flags in found.items()}


def macro_flag(macro: tuple[Any, ...]) -> str:
    """A macro of distutils as a flag: a name and a value define it, and a name alone takes it away."""
    if len(macro) == 1:
        return f"-U{macro[0]}"
    return f"-D{macro[0]}" if macro[1] is None else f"-D{macro[0]}={macro[1]}"
