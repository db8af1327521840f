"""What one Python file imports, defines and needs. It is searched as text, which is quicker than parsing it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from vendorbox.survey.entry_modules import is_script
from vendorbox.survey.repo_files import RepoFiles
from vendorbox.survey.source_text import SourceText

# `except OSError, error:` is Python 2, and `except OSError, ValueError:` Python 3.14.
_PYTHON_2 = re.compile(r"""\n[ \t]*(?:print[ \t]+[\w">]|exec[ \t]+[\w"]|except[ \t]+[\w.]+ *, *[a-z_]\w*[ \t]*:)""")
_CLASS = re.compile(r"\nclass (\w+) *\(([^()]*)\)")
_DEFINITION = re.compile(r"(?m)^(?:def|class) .*(?:\n(?:[ \t)].*)?$)*")
_GUARD = re.compile(r"\s*(try|except)\b|.*TYPE_CHECKING")
_SEARCH_PATH = re.compile(r"(?:sys\.path\.(?:append|insert|extend)|add_path|addsitedir)\(|sys\.path *\+?= *(?=\[)")
_CHECKED_VERSION = re.compile(r"""torch\.__version__\)? *(==|>=|\.startswith\() *(?:[\w.]+\()?['"](\d+\.\d[\d.]*)""")


class ImportUse(NamedTuple):
    """One import in a file."""

    module: str
    line: int
    is_optional: bool  # under `try` or `if`, or in a function
    is_guarded: bool = False  # directly under `try` or `except`, or only for type checkers
    is_fallback: bool = False  # under an `except` at the top of the file


class ClassDefinition(NamedTuple):
    """A class at a file's top level."""

    name: str
    bases: tuple[str, ...]  # their last names


@dataclass(frozen=True)
class Module:
    """One Python file of a repo."""

    path: str
    source: SourceText
    is_script: bool
    uses: tuple[ImportUse, ...]
    classes: tuple[ClassDefinition, ...]

    def search_paths(self) -> Iterator[tuple[list[str], int | None]]:
        """For each edit of `sys.path`: its strings, and how many folders above the file's own it starts, if it does."""
        source = self.source
        if "sys" in source.words:
            for found in _SEARCH_PATH.finditer(source.code):
                arguments, _ = source.arguments_at(found.end() - found[0].endswith("("))
                for argument in arguments[-1:]:
                    text = self._with_variables(source.text[argument.start : argument.end], argument.start)
                    ups = text.count("dirname(") + len(re.findall(r"\.parent\b", text)) - 1
                    ups += sum(int(number) + 1 for number in re.findall(r"\.parents\[(\d)\]", text))
                    if ups < 0:  # joined to the file itself, so the first `..` only reaches its folder
                        text = re.sub(r"""(__file__\W*,\s*['"])\.\./?""", r"\1./", text)
                    yield re.findall(r"""['"]([^'"]*)['"]""", text), max(ups, 0) if "__file__" in text else None

    def _with_variables(self, text: str, position: int, depth: int = 3) -> str:
        def value(name: re.Match[str]) -> str:
            values = re.findall(rf"(?m)^[ \t]*{name[0]} *= *(.*)", self.source.text[:position])
            return self._with_variables(values[-1][:300], position, depth - 1) if values else name[0]

        return re.sub(r"""(?<![\w.'"/])[A-Za-z_]\w*(?![\w('"/])""", value, text[:300]) if depth else text

    def imports_by_name_as_it_loads(self) -> bool:
        """Whether it calls `import_module` or `__import__` outside its functions and classes."""
        if self.source.words.isdisjoint(("import_module", "__import__")):
            return False
        return re.search(r"(import_module|__import__)\(", _DEFINITION.sub("", self.source.code)) is not None

    def checked_torch(self) -> str | None:
        """The range of torch's versions that the code asserts, if it does."""
        if "__version__" in self.source.words:
            for found in _CHECKED_VERSION.finditer(self.source.text):
                if self.source.line_at(found.start()).lstrip().startswith("assert"):
                    return (">=" if found[1] == ">=" else "==") + found[2].rstrip(".")
        return None


def read_module(repo: RepoFiles, path: str) -> Module | None:
    """Reads one of a repo's Python files. None, with a note, for Python 2."""
    source = SourceText(repo.read(path))
    code = "\n" + source.code
    if not source.words.isdisjoint(("print", "exec", "except")) and (found := _PYTHON_2.search(code)):
        repo.note(f"{path}:{source.line_of(found.end() - 1)}", "skipped, since the file is written in Python 2")
        return None
    classes = [
        ClassDefinition(name, tuple(base.strip().rpartition(".")[2] for base in bases.split(",")))
        for name, bases in _CLASS.findall(code)
    ]
    return Module(path, source, is_script(path, source), tuple(_uses(source)), tuple(classes))


def _uses(source: SourceText) -> Iterator[ImportUse]:
    line = 1
    counted = 0
    for statement in source.imports:
        line = line + source.text.count("\n", counted, statement.start)
        counted = statement.start
        is_optional = statement.start > 0 and source.code[statement.start - 1] != "\n"
        header = source.header_of(statement.start) if is_optional else ""
        is_guarded = _GUARD.match(header) is not None
        for name, _ in statement.names:
            yield ImportUse(statement.dotted(name), line, is_optional, is_guarded, header.startswith("except"))
