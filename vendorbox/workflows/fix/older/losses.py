"""What an error says is missing, and whether a release of a library has it."""

import ast
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from importlib.util import resolve_name

from vendorbox.survey.releases.files import ReleaseFiles
from vendorbox.workflows.fix.older.definitions import Function, classes_among, parse, statements_of

_DEEPEST_STAR = 3


class Loss(ABC):
    """Something that code has asked of a library in vain."""

    module: str  # that was asked, where the error tells

    @abstractmethod
    def is_in(self, release: ReleaseFiles) -> bool:
        """Whether that release would not have raised the error, as far as its text shows."""

    def is_about(self, release: ReleaseFiles) -> bool:
        """Whether the release has the class or the function that the error speaks of."""
        return True


@dataclass(frozen=True)
class LostModule(Loss):
    """A module below a library's name."""

    module: str

    def is_in(self, release: ReleaseFiles) -> bool:
        return release.has_module(self.module)

    def __str__(self) -> str:
        return self.module


@dataclass(frozen=True)
class LostName(Loss):
    """A name in a module."""

    module: str
    name: str

    def is_in(self, release: ReleaseFiles) -> bool:
        return release.has_module(str(self)) or _offers(release, self.module, self.name, _DEEPEST_STAR)

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


@dataclass(frozen=True)
class LostMember(Loss):
    """An attribute of a class or of its instances."""

    classes: tuple[str, ...]  # the class, and those of its bases that the box's code names
    name: str
    module: str = ""

    def is_in(self, release: ReleaseFiles) -> bool:
        return any(self.name in _members(each) for each in classes_among(release, self.classes))

    def is_about(self, release: ReleaseFiles) -> bool:
        return any(classes_among(release, self.classes))

    def __str__(self) -> str:
        return f"{self.classes[0]}.{self.name}"


@dataclass(frozen=True)
class LostSetter(LostMember):
    """An attribute that could be assigned to, and is now a property with no setter."""

    def is_in(self, release: ReleaseFiles) -> bool:
        classes = list(classes_among(release, self.classes))
        decorators = [ast.unparse(each) for method in _methods(classes, self.name) for each in method.decorator_list]
        return bool(classes) and ("property" not in decorators or f"{self.name}.setter" in decorators)

    def __str__(self) -> str:
        return f"a {self.classes[0]}.{self.name} that can be set"


@dataclass(frozen=True)
class LostArgument(Loss):
    """A keyword that a function took; or, if it `is_now_required`, one that it did without."""

    classes: tuple[str, ...]  # none for a plain function
    function: str
    name: str
    is_now_required: bool = False
    module: str = ""

    def is_in(self, release: ReleaseFiles) -> bool:
        classes = list(classes_among(release, self.classes))
        functions = _methods(classes, self.function) if self.classes else _functions(release, self.function)
        if self.is_now_required:
            return bool(classes or functions) and not any(self.name in _required(each) for each in functions)
        is_a_field = self.function == "__init__" and any(self.name in _fields(each) for each in classes)
        return is_a_field or any(self.name in _parameters(each) for each in functions)

    def is_about(self, release: ReleaseFiles) -> bool:
        return any(classes_among(release, self.classes) if self.classes else _functions(release, self.function))

    def __str__(self) -> str:
        called = ".".join([*self.classes[:1], self.function]).removesuffix(".__init__").removesuffix(".__new__")
        return f"{called}() with no {self.name}" if self.is_now_required else f"{called}({self.name}=)"


def losses_in(said: str, with_bases: Callable[[str], tuple[str, ...]]) -> list[Loss]:
    """What the errors in a text miss, the first error first. `with_bases` gives a class's name with its bases'."""
    return list(dict.fromkeys(loss for line in said.splitlines() for loss in _losses_on(line, with_bases)))


def _losses_on(line: str, with_bases: Callable[[str], tuple[str, ...]]) -> Iterator[Loss]:
    called = r"(?:(\w+)\.)?(\w+)\(\)"
    if found := re.search(r"No module named '(\w+\.[\w.]+)'", line):
        yield LostModule(found[1])
    elif found := re.search(r"cannot import name '(\w+)' from '([\w.]+)'", line):
        yield LostName(found[2], found[1])
    elif found := re.search(r"module '?([\w.]+)'? has no attribute '?(\w+)", line):
        yield LostName(found[1], found[2])
    elif found := re.search(r"property '(\w+)' of '(?:[\w.<>]*\.)?(\w+)' object has no setter", line):
        yield LostSetter(with_bases(found[2]), found[1])
    elif found := re.search(r"'?(\w+)'?(?: object)? has no attribute '?(\w+)", line):
        yield LostMember(with_bases(found[1]), found[2])
    elif found := re.search(rf"{called} got an unexpected keyword argument '(\w+)'", line):
        yield LostArgument(with_bases(found[1]) if found[1] else (), found[2], found[3])
    elif found := re.search(rf"{called} missing \d+ required [\w -]+: '(\w+)'", line):
        yield LostArgument(with_bases(found[1]) if found[1] else (), found[2], found[3], is_now_required=True)


def _offers(release: ReleaseFiles, module: str, name: str, depth: int) -> bool:
    """Whether a module binds a name, takes it with a star, or lists it among those that it loads on demand."""
    tree = parse(release.source_of(module))
    for statement in statements_of(tree):
        if name in _bound_by(statement):
            return True
        if depth and isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*":
            package = module if release.is_package(module) else module.rpartition(".")[0]
            if statement.level <= package.count(".") + bool(package):
                starred = resolve_name("." * statement.level + (statement.module or ""), package)
                if _offers(release, starred, name, depth - 1):
                    return True
    lists = (node for node in ast.walk(tree) if isinstance(node, ast.List))
    is_listed = any(isinstance(each, ast.Constant) and each.value == name for node in lists for each in node.elts)
    return is_listed and release.is_package(module)


def _bound_by(statement: ast.AST) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {each.asname or each.name.partition(".")[0] for each in statement.names}
    if isinstance(statement, ast.ClassDef | Function):
        return {statement.name}
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        return {node.id for node in names if isinstance(node.ctx, ast.Store)}
    return set()


def _members(definition: ast.ClassDef) -> set[str]:
    attributes = (node for node in ast.walk(definition) if isinstance(node, ast.Attribute))
    assigned = {
        node.attr for node in attributes if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
    }
    return assigned.union(*map(_bound_by, statements_of(definition)))


def _fields(definition: ast.ClassDef) -> set[str]:
    return set().union(*(_bound_by(each) for each in definition.body if isinstance(each, ast.AnnAssign)))


def _methods(classes: Collection[ast.ClassDef], name: str) -> list[Function]:
    statements = (statement for each in classes for statement in statements_of(each))
    return [each for each in statements if isinstance(each, Function) and each.name == name]


def _functions(release: ReleaseFiles, name: str) -> list[Function]:
    """Methods count too: before Python 3.10 an error does not name the class."""
    nodes = (node for text in release.sources_with(rf"def {name}\(") for node in ast.walk(parse(text)))
    return [each for each in nodes if isinstance(each, Function) and each.name == name]


def _parameters(function: Function) -> list[str]:
    return [each.arg for each in (*function.args.args, *function.args.kwonlyargs)]


def _required(function: Function) -> list[str]:
    given = function.args
    by_place = [*given.posonlyargs, *given.args]
    by_keyword = [each for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if default is None]
    return [each.arg for each in (*by_place[: len(by_place) - len(given.defaults)], *by_keyword)]
