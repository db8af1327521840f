"""From a box's source file to code. It is needed only where the bytecode cache has nothing."""

from __future__ import annotations

import ast
import codecs
import io
import re
import tokenize

from vendorbox.runtime.sandbox import own_names
from vendorbox.runtime.sandbox.namespace import Namespace, attribute_for
from vendorbox.runtime.sandbox.private import added_methods

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    # The code; the source, if cures changed it; whether imports were bound; the libraries' names that it assigns to;
    # the cures that changed it.
    Compiled = tuple[CodeType, str | None, bool, tuple[str, ...], tuple[str, ...]]

_compile: Any = getattr(compile, "original", compile)  # without the routing in `by_path`, which leads here

# Walking a syntax tree costs more than compiling it, so a file with nothing of interest is spared.
_MAY_NEED_TREE = re.compile(
    r"(^[ \t]+|[:;][ \t]*)(import|from)\s|(^|[:;,])[ \t]*(?!self\.)\w+(\.\w+)+[ \t]*(=[^=]|,.*=)|setattr\(",
    re.MULTILINE,
)
# `settings` reads these through their own interfaces, and `sys` is a view.
_WATCHED_ELSEWHERE = ("sys.", "builtins.", "torch.backends.cudnn.", "torch.backends.cuda.matmul.")


def compile_for_box(data: bytes, path: str, namespace: Namespace) -> Compiled:
    """Cures and compiles a source file, with the imports in its functions bound to the box."""
    try:
        original = decode(data, errors="strict")
    except (SyntaxError, UnicodeError, LookupError):
        _compile(data, path, "exec", dont_inherit=True)  # it takes any bytes in a comment, and names any other fault
        original = decode(data)
    text, cures = cure(original, path, namespace)
    cured = None if text == original else text
    examines_names = own_names.may_examine_names(text)
    private = namespace.private_package_of(path)
    adds_methods = private is not None and added_methods.may_add_methods(text)
    if not (examines_names or adds_methods or namespace.rewrite or _MAY_NEED_TREE.search(text)):
        return _compile(text, path, "exec", dont_inherit=True), cured, False, (), cures
    tree = parse(text, path)
    binder = _ImportBinder(namespace)
    binder.has_bound = adds_methods and added_methods.rename_added_methods(tree, path, namespace)
    tree.body = binder.statements(tree.body, in_function=False, optional=False)
    if examines_names and own_names.show_plain_names(tree, namespace.bound_imports_name, private):
        binder.has_bound = True
    if namespace.rewrite:
        namespace.rewrite(tree, path)
    return _compile(tree, path, "exec", dont_inherit=True), cured, binder.has_bound, binder.assigned_names(), cures


def decode(data: bytes, errors: str = "replace") -> str:
    """A source file's text, with plain line ends. Stray bytes, which a comment may have, are replaced."""
    return re.sub(r"\r\n?", "\n", data.decode(encoding_of(data), errors))


def encoding_of(data: bytes) -> str:
    """A source file's encoding, by its byte order mark or its coding line, whatever else its first lines hold."""
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    lines = [re.sub(rb"[\x80-\xff]", b"?", line) + b"\n" for line in data[len(mark) :].splitlines()[:2]]
    return tokenize.detect_encoding(io.BytesIO(mark + b"".join(lines)).readline)[0]


def cure(text: str, path: str, namespace: Namespace) -> tuple[str, tuple[str, ...]]:
    """The text of the file at a path with the box's cures, and those that have edited it."""
    return namespace.box.cured(text, path, namespace.source_cures) if namespace.source_cures else (text, ())


def parse(source: str | bytes, path: str) -> ast.Module:
    """The syntax tree of a text, as it stands."""
    tree: ast.Module = _compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    return tree


def with_bound_imports(tree: ast.Module, namespace: Namespace) -> ast.Module:
    """Binds the imports in a tree's functions to the box, in place, and gives the tree."""
    tree.body = _ImportBinder(namespace).statements(tree.body, in_function=False, optional=False)
    return tree


class _ImportBinder:
    """One pass over the statements: binds the imports in functions, and notes assignments to attributes."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self.has_bound = False
        self._meanings: dict[str, str] = {}
        self._targets: list[str] = []

    def statements(self, body: list[Any], *, in_function: bool, optional: bool) -> list[Any]:
        result: list[Any] = []
        for node in body:
            if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level):
                self._note_import(node)
                if in_function:
                    result += self._bind(node, optional)
                else:
                    result.append(node)
                continue
            self._note_assignment(node)
            is_function = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
            inner_optional = not is_function and (optional or isinstance(node, (ast.Try, ast.With)))
            for field in ("body", "orelse", "finalbody", "handlers", "cases"):
                if hasattr(node, field):
                    inner = getattr(node, field)
                    inner[:] = self.statements(inner, in_function=in_function or is_function, optional=inner_optional)
            result.append(node)
        return result

    def assigned_names(self) -> tuple[str, ...]:
        parts = (target.partition(".") for target in self._targets)
        names = {f"{self._meanings[root]}.{rest}" for root, _, rest in parts if rest and root in self._meanings}
        return tuple(sorted(name for name in names if not name.startswith(_WATCHED_ELSEWHERE)))

    def _bind(self, node: ast.Import | ast.ImportFrom, optional: bool) -> list[ast.stmt]:
        modules = [str(node.module)] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
        # torch.compile copes with an import that fails, but not with an attribute that does.
        may_fail = optional and not all(self._namespace.find_top_level(name.partition(".")[0]) for name in modules)
        if may_fail or node.names[0].name == "*" or modules == ["__future__"]:
            return [node]
        assignments: list[ast.stmt] = []
        for alias in node.names:
            holder = ast.Name(self._namespace.bound_imports_name, ast.Load())
            if isinstance(node, ast.ImportFrom):
                module = ast.Attribute(holder, attribute_for(f"from {node.module} import {alias.name}"), ast.Load())
                value = ast.Attribute(module, alias.name, ast.Load())
            else:
                statement = f"import {alias.name}" + (" as x" if alias.asname else "")
                value = ast.Attribute(holder, attribute_for(statement), ast.Load())
            target = ast.Name(alias.asname or alias.name.partition(".")[0], ast.Store())
            assignments.append(ast.fix_missing_locations(ast.copy_location(ast.Assign([target], value), node)))
        self.has_bound = True
        return assignments

    def _note_import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            if isinstance(node, ast.ImportFrom):
                self._meanings[alias.asname or alias.name] = f"{node.module}.{alias.name}"
            else:
                self._meanings[alias.asname or top] = alias.name if alias.asname else top

    def _note_assignment(self, node: ast.AST) -> None:
        if isinstance(node, ast.Assign):
            self._targets += [_dotted(each) for target in node.targets for each in getattr(target, "elts", [target])]
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and _dotted(node.value.func) == "setattr":
            owner, name = (*node.value.args, None, None)[:2]
            attribute = getattr(name, "value" if isinstance(name, ast.Constant) else "s", None)  # ast.Str in 3.7
            self._targets.append(f"{_dotted(owner)}.{attribute if isinstance(attribute, str) else '*'}")


def _dotted(node: ast.AST | None) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
