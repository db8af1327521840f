"""Each private interface of Python that the tool or the runtime stands on. Run this first on a new Python."""

import ast
import json
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.helpers import pythons
from tests.helpers.lab import REPOSITORY
from vendorbox.runtime.pythons import NEWEST, unknown

THERE = "any value"

# By `module:expression`: a function's parameters, or THERE. Where that changes, it is given by the first minor
# version of Python that has it so. A list allows any of its entries, and None means that nothing needs it there.
PRIVATE = {
    # No public hook sees `import_module`, or tells when a library begins and ends to load.
    "importlib._bootstrap:_gcd_import": "name package level",
    "importlib._bootstrap:_load_unlocked": "spec",
    "sys:modules['_frozen_importlib']": THERE,
    "json:__spec__._initializing": THERE,
    # `find_spec` would tie a folder that has no __init__.py to `sys.path`.
    "importlib.machinery:PathFinder._get_spec": "fullname path target",
    # Two hangs in importlib's locks.
    "_imp:acquire_lock": THERE,
    "_imp:release_lock": THERE,
    "importlib._bootstrap:_ModuleLock.has_deadlock": {7: "self", 9: None},
    "importlib._bootstrap:_blocking_on": {7: THERE, 9: None},
    # How `run_path`, a script and `-m` come to be a box's code.
    "runpy:_get_code_from_file": {
        7: "run_name fname",
        12: ["run_name fname", "fname"],
        13: "fname",
        15: "fname module",
    },
    "runpy:_run_module_as_main": "mod_name alter_argv",
    # The pickler and unpickler in C, whatever `pickle` now holds, and those in Python, which can be steered.
    "_pickle:Pickler": THERE,
    "_pickle:Unpickler": THERE,
    "pickle:_Pickler.save_global": "self obj name",
    "pickle:_Pickler.dispatch": THERE,
    "pickle:_Unpickler.dispatch": THERE,
    "pickle:_Unpickler.find_class": "self module name",
    "_compat_pickle:IMPORT_MAPPING": THERE,
    "_compat_pickle:NAME_MAPPING": THERE,
    "_codecs:encode": THERE,  # stored pickles name these two
    "copyreg:_reconstructor": "cls base state",
    # Handing a box to a thread, a task or a new process.
    "threading:Thread()._target": THERE,
    "multiprocessing:Process()._target": THERE,
    "multiprocessing.process:BaseProcess._bootstrap": THERE,
    "multiprocessing.spawn:get_preparation_data": "name",
    "multiprocessing.context:_default_context._default_context": {7: None, 14: THERE},
    "concurrent.futures._base:Future.add_done_callback": "self fn",
    # Following and taking back what an import changes.
    "os:environ._data": THERE,
    "os:environ.encodekey": THERE,
    "os:environ.encodevalue": THERE,
    "random:_inst": THERE,
    "logging:Handler()._closed": {7: None, 11: THERE},
    # It would import a box's package from outside the box, as an error is shown.
    "traceback:_find_incompatible_extension_module": {7: None, 15: "module_name"},
    # Showing a box's deprecation once. `showwarning` is the user's to replace.
    "warnings:_showwarnmsg": "msg",
    "warnings:_showwarnmsg_impl": "msg",
    "warnings:_get_context": {7: None, 14: THERE},
    "warnings:_get_filters": {7: None, 14: THERE},
    # Confining a check, and finding one.
    "pathlib:_NormalAccessor": {7: THERE, 11: None},
    "tarfile:bltn_open": {7: THERE, 8: None},
    "bz2:_builtin_open": {7: THERE, 8: None},
    "argparse:ArgumentParser()._actions": THERE,
    "argparse:ArgumentParser()._mutually_exclusive_groups": THERE,
    # Where old code imports `sre_parse` and its like.
    "re._parser:parse": {7: None, 11: THERE},
    "re._compiler:compile": {7: None, 11: THERE},
    "re._constants:LITERAL": {7: None, 11: THERE},
    # Bytecode: telling an import statement from other code, and keeping a signal out of a callback from C.
    "opcode:opmap['IMPORT_NAME']": THERE,
    "opcode:opmap['IMPORT_FROM']": THERE,
    "opcode:opmap['RESUME']": {7: None, 11: THERE},
    "opcode:opmap['SETUP_EXCEPT']": {7: THERE, 8: None},
}

# Python's documentation has these, in spite of the underscore.
DOCUMENTED = {"_thread", "_getframe", "_current_frames", "_exit", "_replace", "_asdict", "_fields", "_make", "_handle"}
# The standard library has these words too, but in vendorbox they are its own, torch's, or another library's.
LOOK_ALIKES = """
_C _apply _buffers _c _context _convert_ _errors _initialized _len _module _modules _parameters _paths _proxy _rand
_script _size _trace _version
""".split()  # noqa: SIM905

DESCRIBE = """
import importlib, inspect, json, sys
def describe(name):
    module, _, expression = name.partition(":")
    try:
        found = eval(expression, dict(vars(importlib.import_module(module))))
    except (ImportError, NameError, AttributeError, KeyError):
        return None
    return " ".join(inspect.signature(found).parameters) if inspect.isfunction(found) or inspect.ismethod(found) else ""
print(json.dumps({name: describe(name) for name in sys.argv[1:]}))
"""
WORD = re.compile(r"\b_[A-Za-z]\w*")


def wanted_on(minor):
    by_version = {name: each if isinstance(each, dict) else {7: each} for name, each in PRIVATE.items()}
    wanted = {name: each[max(first for first in each if first <= minor)] for name, each in by_version.items()}
    return {name: each if isinstance(each, list) else [each] for name, each in wanted.items() if each}


@pytest.mark.parametrize("minor", range(7, NEWEST[1] + 1))
def test_each_named_one_is_there_as_it_is_used(minor):
    version = f"3.{minor}"
    if not (python := pythons.other_python(version)):
        (pythons.missing if version in pythons.OTHER_VERSIONS else pytest.skip)(f"there is no Python {version}")
    wanted = wanted_on(minor)
    found = json.loads(subprocess.check_output([python, "-I", "-c", DESCRIBE, *wanted]))
    fits = {
        name for name, each in found.items() if each in wanted[name] or (each is not None and THERE in wanted[name])
    }
    assert {name: each for name, each in found.items() if name not in fits} == {}


def private_words(text):
    """The private names that a source reads from others, each with whether it is sure to be the standard library's."""
    tree = ast.parse(text)
    nodes = list(ast.walk(tree))
    standard = set()
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                dotted = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                if dotted.partition(".")[0] in sys.stdlib_module_names:
                    standard.add(alias.asname or alias.name.partition(".")[0])
                    yield from ((word, True) for word in WORD.findall(dotted))
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    attributes = [node for node in nodes if isinstance(node, ast.Attribute) and WORD.fullmatch(node.attr)]
    own |= {node.attr for node in attributes if ast.unparse(node.value) == "self" and isinstance(node.ctx, ast.Store)}
    for node in attributes:
        root = ast.unparse(node.value).partition(".")[0]
        if root in standard or (node.attr not in own and ast.unparse(node.value) not in ("self", "cls")):
            yield node.attr, root in standard
    for node in nodes:  # as for `getattr`, `sys.modules` and `when_imported`
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and re.fullmatch(r"[\w.:]+", node.value):
            yield from ((word, False) for word in WORD.findall(node.value) if word not in own)


@pytest.fixture(scope="module")
def words_of_the_standard_library():
    folder = Path(sysconfig.get_path("stdlib"))
    files = [*folder.glob("*.py"), *folder.glob("*/*.py"), *folder.glob("concurrent/*/*.py")]
    left_out = ("site-packages", "test", "idlelib", "tkinter", "turtledemo", "lib2to3", "distutils", "pydoc_data")
    texts = (file.read_text("utf-8", "replace") for file in files if file.parent.name not in left_out)
    return {word for text in texts for word in re.findall(r"[. ](_[A-Za-z]\w*)", text)} | sys.stdlib_module_names


def unnamed_in(text, standard_words):
    named = {*WORD.findall(" ".join(PRIVATE)), *DOCUMENTED}
    found = private_words(text)
    return {word for word, is_sure in found if is_sure or (word in standard_words and word not in LOOK_ALIKES)} - named


def test_the_source_uses_no_other(words_of_the_standard_library):
    """A word that this finds goes into PRIVATE, or into LOOK_ALIKES if it is not Python's."""
    texts = {file: file.read_text("utf-8") for file in (REPOSITORY / "vendorbox").rglob("*.py")}
    suspects = {file: text for file, text in texts.items() if re.search(r"""(import |from |[."'])_[A-Za-z]""", text)}
    unnamed = {str(file): unnamed_in(text, words_of_the_standard_library) for file, text in suspects.items()}
    assert {file: words for file, words in unnamed.items() if words} == {}

    del texts[Path(unknown.__file__)]
    whole = "\n".join(texts.values())
    assert [word for word in WORD.findall(" ".join(PRIVATE)) if word not in whole] == []


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("from _json import make_scanner", "_json"),
        ("import sys\nsys._version", "_version"),
        ("from os import _wrap_close as close", "_wrap_close"),
        ("bootstrap._find_and_load(name)", "_find_and_load"),
        ("getattr(pool, '_taskqueue')", "_taskqueue"),
        ("sys.modules['_signal']", "_signal"),
    ],
)
def test_a_new_use_would_be_found(words_of_the_standard_library, text, word):
    assert unnamed_in(text, words_of_the_standard_library) == {word}


def test_an_unknown_python_is_held_to_what_the_newest_has():
    needed = {name: [" ".join(parameters) if parameters else THERE] for name, parameters in unknown.NEEDED.items()}
    assert needed.items() <= wanted_on(NEWEST[1]).items()
