"""Random programs that must compute the same term uncured on an old library, and cured on a new one.

It runs on any Python: `random_programs.py FIRST_SEED COUNT`, or with files, whose expressions' extents it then checks.
"""

import ast
import builtins
import random
import re
import sys
from types import SimpleNamespace

from vendorbox.runtime import cures
from vendorbox.runtime.cures.syntax.tree import Tree

CURES = ("numpy-aliases", "grid-corners", "integer-division", "cpu-redirect", "mask-complement", "torch-load-tensors")


class Term:
    """A value that records what is done to it. `age` says how its division and its `.cuda()` behave."""

    age = "old"

    def __init__(self, text, is_passed=False):
        self.text = text
        self.is_passed = is_passed

    def __repr__(self):
        return self.text

    def __format__(self, specification):
        return f"{self.text}:{specification}"

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        assert name != "cuda" or Term.age == "old" or self.is_passed, "no GPU"
        return Term(f"{self}.{name}")

    def __call__(self, *arguments, **options):
        return Term(f"{self}({show(arguments)}, {show(options)})")

    def __truediv__(self, other):
        return Term(f"({self} {Term.age}/ {other})")

    def __rsub__(self, other):
        return Term(f"({other} - {self})")

    def __neg__(self):
        return Term(f"-{self}")

    def __getitem__(self, index):
        return Term(f"{self}[{show(index)}]")


for _name in ("add", "mul", "pow", "matmul", "floordiv"):
    setattr(Term, f"__{_name}__", lambda self, other, name=_name: Term(f"({self} {name} {other})"))


def show(value):
    if isinstance(value, dict):
        return show(sorted(value.items(), key=str))
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(show, value)) + "]"
    return show(value(Term("p"), Term("q"))) if type(value).__name__ == "function" else repr(value)


def world(is_old):
    """The globals of a program: its libraries, and for a cured one the replacements."""

    def grid_sample(x, grid, align_corners=is_old):
        return Term(f"sample({x}, {grid}, {align_corners})")

    def load(file, map_location=None):
        return Term(f"load({file}, {show(map_location)})")

    def aligning(function):
        return (lambda *a: grid_sample(*a, align_corners=True)) if function is grid_sample else function

    functional = SimpleNamespace(grid_sample=grid_sample)
    numpy = SimpleNamespace(**({"Inf": Term("Inf"), "product": Term("product")} if is_old else {}))
    torch = SimpleNamespace(nn=SimpleNamespace(functional=functional), load=load)
    modules = {"numpy": numpy, "torch": torch, "torch.nn.functional": functional, "other": Term("other")}
    moved = SimpleNamespace(numpy__Inf=Term("Inf"), numpy__product=Term("product"))
    modules["vendorbox.runtime.cures.replacements.moved"] = moved
    replacements = SimpleNamespace(
        moved=moved,
        arithmetic=SimpleNamespace(divide=lambda a, b: Term(f"({a} old/ {b})"), subtract=lambda a, b: a - b),
        cpu=SimpleNamespace(staying=lambda x: Term(x.text, True), place=lambda x: x, storage_place=lambda: None),
        checkpoints=SimpleNamespace(load_tensors=load),
        old_defaults=SimpleNamespace(aligning_grids=aligning),
        python=SimpleNamespace(stands_for=SimpleNamespace(numpy=lambda value: value is numpy)),
    )

    def load_module(name, _globals=None, _locals=None, fromlist=(), _level=0):
        return modules[name if fromlist else name.partition(".")[0]]

    scope = {"__builtins__": {**vars(builtins), "__import__": load_module}, "__cured__": replacements}
    return {**scope, "a": Term("a"), "ä": Term("ä"), "t": Term("t"), "results": []}


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0

    def gap(self, in_string):
        gaps = ["", "", " "] if in_string else ["", "", " ", "\n", "  # np.Inf / (',\n  ", " \\\n"]
        return self.random.choice(gaps)

    def expression(self, depth, in_string=False):
        leaves = ["a", "ä", "np.Inf", "np .product", "Inf", "np . Inf"]
        forms = [
            "<~/~<", "<~*~<~/~<", "<~+~<", "-<~**~<", "<~//~<~/~-<", "1~-~t(@)", "(a + <)~.~cuda~(~)", "t(@).cuda(@,~)",
            "t(@, device=@)", "t(*[@], device~=~(@),~)", "t[@, ~1:2]", "t[@]", "F.grid_sample(@,~@~)",
            "F~.~grid_sample(@, (@),~)", "F.grid_sample(*(@, @))", "torch.load(@)", "t((@,), [], ())",
            "torch.load(@, map_location=lambda p, q: t(p, @))", "t(lambda np, F, device=@: @)", "(@ if a else @)",
            "t([@ for np in [t(@)]])", "t([@ for F in [t(@)] if a])", "t({1: @, **{}})", "t(*(@ for _ in [@]))",
        ]  # fmt: skip
        if not in_string:
            forms += ["t('np.Inf / (' \"ü\", @)", "t('''\nä ) ''', @)", "t(f'{{é}} {%} {%!r:>3} \\N{EN DASH}')"]
            forms += ["t('x'~f'''\n{%:{%}}'''~'y')", "__import__('numpy').Inf"]
        if depth == 0:
            return self.random.choice(leaves)
        fill = {
            "~": lambda: self.gap(in_string),
            "@": lambda: self.expression(self.random.randrange(depth), in_string),
            "<": lambda: self.operand(self.random.randrange(depth), in_string),
            "%": lambda: f" ({self.expression(self.random.randrange(depth), True)})",
        }
        form = self.random.choice(forms)
        return re.sub("[~@<%]", lambda found: fill[found[0]](), form)

    def operand(self, depth, in_string):
        return self.random.choice(["({})", "t({})", "(({}))"]).format(self.expression(depth, in_string))

    def block(self, depth, indent):
        return "".join(self.statement(depth, indent) for _ in range(self.random.randint(1, 3)))

    def statement(self, depth, indent):
        self.count += 1
        name = f"f{self.count}"
        inner = indent + "    "
        value = f"({self.expression(3)})"
        kind = self.random.randrange(7 if depth else 1)
        if kind <= 1:
            return f"{indent}results.append({value})\n"
        body = self.block(depth - 1, inner)
        if kind == 2:
            parameter = self.random.choice(["np", "F", "Inf", "unused"])
            return f"{indent}def {name}({parameter}: {value} = t{value}):\n{body}{indent}{name}()\n"
        if kind == 3:
            first = self.random.choice(["import other as np", "import other as F", "import numpy as np", "np = t"])
            return f"{indent}def {name}():\n{inner}{first}\n{body}{indent}{name}()\n"
        if kind == 4:
            return f"{indent}class {name}:\n{inner}{self.random.choice(['np = F = t', 'pass'])}\n{body}"
        if kind == 5:
            flag = self.random.choice(["0", "1"])
            choice = f"{inner}if {flag}:\n{inner}  import other as np\n{inner}else:\n{inner}  import numpy as np\n"
            return f"{indent}def {name}():\n{choice}{body}{indent}{name}()\n"
        return f"{indent}for _ in range(2):\n{body}"

    def program(self):
        star = "from numpy import (  # all\n  Inf,\n)" if self.random.random() < 0.5 else "from numpy import *"
        return f"import numpy as np, torch\nimport torch.nn.functional as F; {star}\n" + self.block(3, "")


def run(text, is_old):
    Term.age = "old" if is_old else "new"
    scope = world(is_old)
    exec(compile(text, "program", "exec"), scope)
    return show(scope["results"])


def shape_of(node):
    return re.sub(r", ctx=\w+\(\)", "", ast.dump(node))


def check_extents(text):
    """Each expression's text must parse to that expression."""
    tree = Tree(text)
    assert tree.module
    for node in tree.parents:
        is_whole = isinstance(node, ast.expr) and not isinstance(node, (ast.Starred, ast.FormattedValue, ast.Slice))
        in_text = isinstance(tree.parents[node], ast.JoinedStr) or getattr(tree.parents[node], "format_spec", 0) is node
        if is_whole and not in_text and not any(isinstance(each, ast.Slice) for each in getattr(node, "elts", ())):
            again = Tree(f"({tree.text_of(node)})").module
            assert again, tree.text_of(node)
            assert shape_of(again.body[0].value) == shape_of(node), tree.text_of(node)


def check_program(seed):
    text = Writer(seed).program()
    cured = cures.apply(CURES, text)
    assert cured.count("\n") == text.count("\n"), (seed, text, cured)
    assert run(cured, is_old=False) == run(text, is_old=True), (seed, text, cured)
    if seed % 5 == 0:
        check_extents(text)
    return cured != text


if __name__ == "__main__":
    if sys.argv[1].isdigit():
        first, count = map(int, sys.argv[1:])
        print(sum(check_program(seed) for seed in range(first, first + count)))
    else:
        for path in sys.argv[1:]:
            with open(path, encoding="utf-8") as file:
                check_extents(file.read())
        print(len(sys.argv[1:]))
