"""The lines with which a lab reaches borrowed code by hand, and that `vendorbox.use` replaces."""

import ast
import itertools
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from vendorbox.survey import names
from vendorbox.survey.repo_files import RepoFiles, folder_of, list_repo_files

_OTHER_SCRIPTS = (".sh", ".bash", ".sbatch", ".slurm", ".pbs", ".ipynb", "Makefile", "Dockerfile")
_ADDS = re.compile(r"(\w*sys\.)?path\.(append|insert|extend)|(\w+\.)?addsitedir")
_TIDIES = re.compile(r"(del )?\w*sys\.(path\.(pop|remove)\(|modules\.pop\(|(modules|path)\[[^=]*$)")
_PATH_MODULES = ("os", "os.path", "osp", "path", "pathlib", "Path")
_UNKNOWN = "*"
_MOST_SPELLINGS = 200


@dataclass(frozen=True)
class WiringLine:
    """A line of the lab's that reaches into boxes by hand."""

    file: str
    line: int
    text: str
    kind: str  # `path` edits the search path, `tidy` clears up after that, and `import` relies on it
    boxes: tuple[str, ...]


class HandWiring:
    """Searches a lab's files for edits of the search path, and the imports that rely on them.

    `boxes` are the boxes' folders. `known_as` is where the lab's code looks for one, if it has been moved since.
    """

    def __init__(self, root: Path, boxes: Mapping[str, Path], known_as: Mapping[str, str]) -> None:
        self._root = root
        self._boxes = boxes
        self._folders = {name: Path(known_as.get(name) or os.path.relpath(at, root)) for name, at in boxes.items()}
        self.roots: dict[str, list[str]] = defaultdict(list)  # those that the lab puts on the path, by box
        self._edits: list[WiringLine] = []
        self._imports: list[tuple[str, int, str, str]] = []  # file, line, text and module
        repo = list_repo_files(root)
        self._own = [path for path in repo.python if self._is_labs(path)]
        for path in self._own:
            self._read_python(repo, path)
        for path in repo.shallow:
            if path.endswith(_OTHER_SCRIPTS) and self._is_labs(path):
                self._read_as_text(path, repo.read(path))

    def lines(self, top_level: Mapping[str, Collection[str]]) -> list[WiringLine]:
        """The lines that were found, in the order of the files. `top_level` are the names that each box offers."""
        imports = [
            WiringLine(file, line, text, "import", tuple(boxes))
            for file, line, text, module in self._imports
            if (boxes := self._providers(module, file, line, top_level))
        ]
        return sorted({*self._edits, *imports}, key=lambda each: (each.file, each.line, each.boxes))

    def _is_labs(self, path: str) -> bool:
        return not any((self._root / path).is_relative_to(folder) for folder in self._boxes.values())

    def _read_python(self, repo: RepoFiles, path: str) -> None:
        text = repo.read(path)
        try:
            with warnings.catch_warnings(action="ignore"):  # of old escape sequences
                script = _Script(ast.parse(text))
            added = [(statement, script.spellings(value)) for statement, value in script.additions()]
        except (SyntaxError, ValueError, RecursionError):
            self._read_as_text(path, text)
            return
        found = [
            WiringLine(path, statement.lineno, _one_line_source(text, statement), "path", boxes)
            for statement, spellings in added
            if (boxes := self._boxes_in(spellings))
        ]
        reached = tuple(dict.fromkeys(box for each in found for box in each.boxes))
        tidying = script.tidying() if found else []
        self._edits += [
            *found,
            *(WiringLine(path, each.lineno, _one_line_source(text, each), "tidy", reached) for each in tidying),
        ]
        self._imports += [
            (path, each.lineno, _one_line_source(text, each), module) for each, module in script.imports()
        ]

    def _read_as_text(self, path: str, text: str) -> None:
        for number, line in enumerate(text.splitlines(), 1):
            code = line.strip()
            if path.endswith(".ipynb"):  # each line of a cell is a JSON string
                code = re.sub(r'^"\s*|(\\n)?",?$', "", code).replace('\\"', '"')
            if re.match(r"[^#]*(PYTHONPATH|sys\.path)", code):
                spellings = re.sub(r"""['"] *[,/] *['"]""", "/", re.sub(r"\$[{(]?\w+[})]?", _UNKNOWN, code))
                if boxes := self._boxes_in(re.split(r"""['":= ]+""", spellings)):
                    self._edits.append(WiringLine(path, number, code, "path", boxes))

    def _boxes_in(self, spellings: Sequence[str]) -> tuple[str, ...]:
        """The boxes that these paths lead into.

        It goes by how a path ends, which may start in a home folder on another machine.
        """
        found = []
        for spelling in spellings:
            parts = [part for part in re.split(r"[/\\:]+", spelling) if part not in ("", ".", "%s", "{}")]
            for name, folder in self._folders.items():
                before = [_UNKNOWN, *([folder.parent.name] if folder.parent.name else ["", ".."])]
                places = [i for i, part in enumerate(parts) if part == folder.name and ["", *parts][i] in before]
                if places:
                    root = "/".join(parts[places[0] + 1 :]) or "."
                    is_root = ".." not in parts[places[0] :] and (self._boxes[name] / root).is_dir()
                    roots = self.roots[name]
                    if is_root and root not in roots:
                        roots.append(root)
                if places or [part for part in parts if part != _UNKNOWN][-1:] == [folder.parent.name]:
                    found.append(name)
        return tuple(dict.fromkeys(found))

    def _providers(self, module: str, file: str, line: int, top_level: Mapping[str, Collection[str]]) -> list[str]:
        top = module.partition(".")[0]
        through = [name for name, at in self._folders.items() if f"{module}.".startswith(".".join([*at.parts, ""]))]
        if through or names.is_standard(top):
            return through

        def offering(edits: Sequence[WiringLine]) -> list[str]:
            boxes = dict.fromkeys(box for edit in edits for box in edit.boxes)
            return [box for box in boxes if top in top_level[box] or top == self._folders[box].name]

        above = [each for each in self._edits if each.file == file and each.line <= line and each.kind == "path"]
        if nearest := next(filter(None, (offering([edit]) for edit in reversed(above))), None):
            return nearest
        starts = [PurePosixPath(folder, top) for folder in (".", "src", folder_of(file))]
        is_labs = any(path.startswith((f"{start}.py", f"{start}/")) for path in self._own for start in starts)
        return [] if is_labs else offering(self._edits)


class _Script:
    """One Python file. A variable has the value that it was last given above, in any scope."""

    def __init__(self, module: ast.Module) -> None:
        self._nodes = list(ast.walk(module))
        self._values: dict[str, list[ast.expr]] = defaultdict(list)
        for node in self._nodes:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._values[ast.unparse(target)].append(node.value)
            elif isinstance(node, ast.For | ast.comprehension):
                self._values[ast.unparse(node.target)].append(node.iter)

    def additions(self) -> Iterator[tuple[ast.stmt, ast.expr]]:
        """Each statement that puts something on the path, by itself or through a function such as `add_path`."""
        functions = [node for node in self._nodes if isinstance(node, ast.FunctionDef) and node.args.args]
        helpers = {each.name for each in functions if any(_added_by(node, ()) for node in ast.walk(each))}
        for node in self._nodes:
            if isinstance(node, ast.stmt) and (value := _added_by(node, helpers)):
                yield node, value

    def tidying(self) -> list[ast.stmt]:
        simple = (node for node in self._nodes if isinstance(node, ast.Expr | ast.Delete))
        return [node for node in simple if _TIDIES.match(ast.unparse(node))]

    def imports(self) -> Iterator[tuple[ast.stmt, str]]:
        """The absolute imports outside the blocks of `vendorbox.use`."""
        blocks = [node for node in self._nodes if isinstance(node, ast.With) and "use(" in ast.unparse(node.items[0])]
        done = {inner for block in blocks for inner in ast.walk(block)}
        for node in self._nodes:
            if node not in done:
                if isinstance(node, ast.Import):
                    yield from ((node, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield from ((node, f"{node.module}.{alias.name}") for alias in node.names)

    def spellings(self, node: ast.expr, depth: int = 4) -> list[str]:
        """The paths that an expression may come to: its strings in order, with `*` for what cannot be told."""
        parts: Sequence[ast.expr]
        match node:
            case ast.Constant(value=str(text)):
                return [text]
            case ast.Name(id="__file__" | "sys"):
                return [""]
            case ast.Name(id=name) if depth:
                earlier = [each for each in self._values.get(name, ()) if each.lineno <= node.lineno]
                latest = max(earlier, key=lambda each: each.lineno, default=None)
                return self.spellings(latest, depth - 1) if latest else [_UNKNOWN]
            case ast.List(elts=elements) | ast.Tuple(elts=elements) | ast.Set(elts=elements):
                return [spelling for each in elements for spelling in self.spellings(each, depth)] or [""]
            case ast.Call(func=ast.Attribute(value=owner), args=arguments) if ast.unparse(owner) not in _PATH_MODULES:
                parts = [owner, *arguments]
            case ast.Call(args=parts) | ast.JoinedStr(values=parts):
                pass
            case ast.BinOp(left=left, right=right):
                parts = [left, right]
            case ast.Attribute(value=inner) | ast.Subscript(value=inner) | ast.FormattedValue(value=inner):
                parts = [inner]
            case ast.ListComp(elt=inner) | ast.GeneratorExp(elt=inner):
                parts = [inner]
            case _:
                return [_UNKNOWN]
        joined = itertools.product(*(self.spellings(part, depth) for part in parts))
        return ["/".join(each) for each in itertools.islice(joined, _MOST_SPELLINGS)]


def _added_by(node: ast.AST, helpers: Collection[str]) -> ast.expr | None:
    match node:
        case ast.Expr(value=ast.Call(func=function, args=[*_, last])):
            return last if _ADDS.fullmatch(ast.unparse(function)) or ast.unparse(function) in helpers else None
        case ast.Assign(targets=[target], value=value) | ast.AugAssign(target=target, value=value):
            return value if re.match(r"\w*sys\.path\b|.*environ\['PYTHONPATH", ast.unparse(target)) else None
    return None


def _one_line_source(text: str, node: ast.stmt) -> str:
    return " ".join(line.strip() for line in text.split("\n")[node.lineno - 1 : node.end_lineno])
