"""The versions of a library that an assert or an error asks for."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from vendorbox.survey.declared.declarations import loose_specifier
from vendorbox.workflows.fix.older.definitions import parse

_OPERATORS: dict[type, str] = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_VERSION = r"\d+(?:\.\d+)*"
_CLAUSE = rf"\s*(?:[<>=!~]=|[<>])\s*{_VERSION}(?:\.\*|[a-z]+\d*)?"
_BUILT_FOR_NUMPY_1 = "dtype size changed|_ARRAY_API not found|core.multiarray failed to import|using NumPy 1\\.x"
_DEEPEST_NAME = 3


class Asserted(NamedTuple):
    """The versions of a module that one statement insists on."""

    module: str
    versions: SpecifierSet
    lines: range


def stated_in(said: str, raiser: str) -> list[tuple[str, SpecifierSet]]:
    """Each word of an error that has a range behind it, as a package's name, with that range.

    `raiser` is the package that has raised it, which need not name itself.
    """
    found = re.findall(rf"([A-Za-z][\w.-]*)['\"`]?(?: version)?\s*\(?({_CLAUSE}(?:\s*(?:,|and){_CLAUSE})*)", said)
    in_prose = (
        rf"([A-Za-z][\w-]*)(?: package)?(?: to)?(?: version)? v?({_VERSION})(?:\.x)? or (?:lower|less|older|earlier)"
    )
    for name, version in re.findall(in_prose, said):
        *series, last = version.split(".")
        found.append((name, "<" + ".".join([*series, str(int(last) + 1)])))
    removed = r"(?:was|were|been) removed in (?:the )?(?:(?!version)([A-Za-z][\w-]*) )?(?:v|version )?(\d+\.\d+)"
    found += [(name or raiser, f"<{version}") for name, version in re.findall(removed, said)]
    if re.search(_BUILT_FOR_NUMPY_1, said):
        found.append(("numpy", "<2"))
    return [(canonicalize_name(name), loose_specifier(clauses)) for name, clauses in found]


def asserted_in(text: str) -> list[Asserted]:
    """What a file's asserts ask of versions, and its `if` statements that raise."""
    if "version" not in text:
        return []
    tree = parse(text)
    reader = _Reader(tree)
    found = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert):
            clauses = list(reader.clauses(node.test, holds=True))
        elif isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise):
            clauses = list(reader.clauses(node.test, holds=False))
        else:
            continue
        for module in dict(clauses):
            versions = loose_specifier(",".join(clause for name, clause in clauses if name == module))
            found.append(Asserted(module, versions, range(node.lineno, (node.end_lineno or node.lineno) + 1)))
    return found


class _Reader:
    """Reads comparisons of versions, through the names that a file gives to them."""

    def __init__(self, tree: ast.Module) -> None:
        self._values: dict[str, ast.expr] = {}
        self._imported: dict[str, str] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                self._values.setdefault(node.targets[0].id, node.value)
            elif isinstance(node, ast.Import):
                self._imported |= {each.asname: each.name for each in node.names if each.asname}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                self._imported |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}

    def clauses(self, test: ast.expr, *, holds: bool) -> Iterator[tuple[str, str]]:
        """Each module with a clause that must be true for it, if the test `holds` or if it does not."""
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            yield from self.clauses(test.operand, holds=not holds)
        elif isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And if holds else ast.Or):
            for part in test.values:
                yield from self.clauses(part, holds=holds)
        elif isinstance(test, ast.Compare) and (holds or len(test.ops) == 1):
            sides = [test.left, *test.comparators]
            for left, operator, right in zip(sides, test.ops, sides[1:], strict=False):
                if sign := _OPERATORS.get(type(operator)):
                    yield from self._compared(left, sign if holds else _OPPOSITE[sign], right)
        elif holds and isinstance(test, ast.Call) and ast.unparse(test.func).endswith(".startswith") and test.args:
            module = self._module_of(test.func)
            if module and (start := self._number_in(test.args[0])):
                yield module, f"=={start}.*"

    def _compared(self, left: ast.expr, sign: str, right: ast.expr) -> Iterator[tuple[str, str]]:
        for side, operator, other in ((left, sign, right), (right, _MIRRORED.get(sign, sign), left)):
            module = self._module_of(side)
            cuts = [ast.unparse(node.slice) for node in self._parts(side) if isinstance(node, ast.Subscript)]
            is_from_the_start = all(cut.startswith(("0", ":")) for cut in cuts)
            if module and is_from_the_start and not self._module_of(other) and (number := self._number_in(other)):
                is_a_series = cuts and operator in ("==", "!=")
                yield module, f"{operator}{number}{'.*' if is_a_series else ''}"

    def _module_of(self, expression: ast.expr) -> str | None:
        """The module or the package whose version an expression is made from."""
        for node in self._parts(expression):
            if isinstance(node, ast.Name | ast.Attribute):
                first, dot, rest = ast.unparse(node).partition(".")
                module, _, last = f"{self._imported.get(first, first)}{dot}{rest}".rpartition(".")
                if last == "__version__" and module:
                    return module
            elif isinstance(node, ast.Call) and re.search(r"(\bversion|get_distribution)$", ast.unparse(node.func)):
                named = next(iter(node.args), None)
                if isinstance(named, ast.Constant) and re.fullmatch(r"[A-Za-z][\w.-]*", str(named.value)):
                    return str(named.value)
        return None

    def _number_in(self, expression: ast.expr) -> str | None:
        """The version that an expression spells, as a string or as a tuple of numbers."""
        for node in self._parts(expression):
            parts = node.elts if isinstance(node, ast.Tuple | ast.List) else [node]
            constants = [str(each.value) for each in parts if isinstance(each, ast.Constant)]
            if len(constants) == len(parts) and re.fullmatch(rf"{_VERSION}(\.|[a-z]+\d*)?", ".".join(constants)):
                return ".".join(constants).rstrip(".")
        return None

    def _parts(self, expression: ast.expr, depth: int = _DEEPEST_NAME) -> Iterator[ast.AST]:
        for node in ast.walk(expression):
            yield node
            if depth and isinstance(node, ast.Name) and node.id in self._values:
                yield from self._parts(self._values[node.id], depth - 1)
