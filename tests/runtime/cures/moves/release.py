"""One release of a library, read without importing it."""

import ast
import re
import warnings
from functools import cache
from importlib.util import resolve_name
from typing import NamedTuple

_DEEPEST_IMPORT = 12
_NOT_LIBRARY = {"tests", "test", "setup", "conftest"}
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


class Definition(NamedTuple):
    module: str
    name: str
    node: ast.AST  # a function, a class, or the value of a constant


class Module(NamedTuple):
    bound: dict[str, Definition | str]  # a string is the dotted name that was imported
    stars: list[str]
    listed: list[str] | None  # its `__all__`


def is_public(name):
    return not any(part.startswith("_") for part in name.split("."))


def _statements(body):
    for node in body:
        if isinstance(node, ast.If | ast.Try):
            # The first branch is the usual one, and comes last so as to win. But the `else` of a `try` goes with it.
            branches = [node.body + node.orelse] if isinstance(node, ast.Try) else [node.orelse, node.body]
            for branch in branches:
                yield from _statements(branch)
        else:
            yield node


class Release:
    def __init__(self, folder, packages, left_out):
        self.files = {}
        for file in (each for package in packages for each in (folder / package).rglob("*.py")):
            parts = file.relative_to(folder).with_suffix("").parts
            name = ".".join(parts).removesuffix(".__init__")
            if _NOT_LIBRARY.isdisjoint(parts) and not re.search(left_out, f"{name}."):
                is_lazy = file.stem == "__init__" and b"attach_stub" in file.read_bytes()  # its stub has the names
                self.files[name] = file.with_suffix(".pyi") if is_lazy else file
        self.module = cache(self._read)
        self.names = cache(self._names)
        self.offered = cache(self._offered)

    def is_package(self, module):
        return self.files[module].stem == "__init__"

    def _read(self, module):
        bound, stars, listed, modules = {}, [], None, {}
        try:
            with warnings.catch_warnings(action="ignore"):
                body = ast.parse(self.files[module].read_bytes()).body
        except (KeyError, SyntaxError):
            body = []
        for node in _statements(body):
            if isinstance(node, _DEFINITIONS):
                bound[node.name] = Definition(module, node.name, node)
            elif isinstance(node, ast.Import):
                modules |= {each.asname: each.name for each in node.names if each.asname}
            elif isinstance(node, ast.ImportFrom):
                package = module if self.is_package(module) else module.rpartition(".")[0]
                if node.level > package.count(".") + 1:
                    continue  # a mistake, in a branch that never runs
                source = resolve_name("." * node.level + (node.module or ""), package)
                for each in node.names:
                    if each.name == "*":
                        stars.append(source)
                    else:
                        bound[each.asname or each.name] = f"{source}.{each.name}"
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                name = getattr(node.targets[0] if isinstance(node, ast.Assign) else node.target, "id", "")
                if name == "__all__" and isinstance(node.value, ast.List | ast.Tuple):
                    listed = [each.value for each in node.value.elts if isinstance(each, ast.Constant)]
                elif isinstance(node.value, ast.Name) and node.value.id in bound:
                    bound[name] = bound[node.value.id]
                elif isinstance(node.value, ast.Attribute) and getattr(node.value.value, "id", "") in modules:
                    bound[name] = f"{modules[node.value.value.id]}.{node.value.attr}"
                elif name.isupper() and len(name) > 1:
                    bound[name] = Definition(module, name, node.value)
                elif name:
                    bound[name] = ""  # a type variable, or an object with a state, such as a logger
        return Module(bound, [each for each in stars if each != module], listed)

    def _names(self, module, depth=0):
        """What each name of a module is bound to."""
        read = self.module(module)
        starred = {}
        for source in read.stars if depth < _DEEPEST_IMPORT else ():
            words = self.module(source).listed or filter(is_public, self.names(source, depth + 1))
            starred |= {word: f"{source}.{word}" for word in words}
        return starred | read.bound

    def definition(self, name):
        """Where a dotted name leads, through any number of imports. None for a module, or for another library's."""
        for _ in range(_DEEPEST_IMPORT):
            module, _, word = name.rpartition(".")
            name = self.module(module).bound.get(word) or self.names(module).get(word)
            if not (name and isinstance(name, str)):
                return name or None
        return None

    def methods(self, definition, depth=0):
        """The methods of a class by name, with those that it inherits within the library."""
        found = {}
        for base in reversed(getattr(definition.node, "bases", ())) if depth < _DEEPEST_IMPORT else ():
            parent = self.definition(f"{definition.module}.{getattr(base, 'id', '')}")
            if parent and parent != definition and isinstance(parent.node, ast.ClassDef):
                found |= self.methods(parent, depth + 1)
        return found | {each.name: each for each in definition.node.body if isinstance(each, ast.FunctionDef)}

    def is_deprecated(self, module):
        return re.search(rb"(?m)^warnings\.warn\(", self.files[module].read_bytes()) is not None

    def has(self, name):
        module, _, word = name.rpartition(".")
        return name in self.files or word in self.names(module)

    def _offered(self, module):
        """The public names that a module defines, or that it gathers on purpose."""
        read = self.module(module)
        defined = {word for word, each in read.bound.items() if isinstance(each, Definition)}
        only_gathers = not any(isinstance(read.bound[word].node, _DEFINITIONS) for word in defined)
        gathered = self.names(module) if self.is_package(module) or only_gathers else ()
        return set(filter(is_public, {*defined, *(read.listed or gathered)}))
