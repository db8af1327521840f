"""Writes the tables in moved_names/, by comparing real releases.

    python -m tests.runtime.cures.compare_releases STORE NEW_PYTHON NEWEST_STDLIB_PYTHON [TABLE…]

Old releases are installed into the folder STORE. NEW_PYTHON has today's release of each library.
"""

import gc
import re
import sys
import textwrap
from functools import cache
from pathlib import Path

from tests.runtime.cures.moves import by_import
from tests.runtime.cures.moves.by_import import WHICH_EXIST, ask, top
from tests.runtime.cures.moves.by_source import Comparison
from tests.runtime.cures.moves.installing import environment, unpacked
from tests.runtime.cures.moves.libraries import LIBRARIES
from tests.runtime.cures.moves.release import Release
from tests.runtime.cures.moves.renamed import RENAMED
from vendorbox.runtime.cures import moved_names

TABLES = Path(moved_names.__file__).parent
IMPORTED = ("stdlib", "torch", "torchvision", "numpy", "scipy", "PIL")
VERSION = """
import importlib, json, platform, sys
name = json.load(sys.stdin)
try:
    print('"%s"' % (platform.python_version() if name == "stdlib" else importlib.import_module(name).__version__))
except ImportError:
    print("null")
"""
FOLDER = "import importlib.util, json, sys; print(json.dumps(importlib.util.find_spec(json.load(sys.stdin)).origin))"


class Writer:
    def __init__(self, store, new, newest_stdlib):
        self.store, self.new, self.newest_stdlib = Path(store).resolve(), new, newest_stdlib
        self.by_import = cache(self._by_import)

    def which_exist(self, names):
        standard = {name for name in names if top(name) in moved_names.STANDARD}
        questions = ((self.new, set(names) - standard), (self.newest_stdlib, standard))
        return {name for python, asked in questions if asked for name in ask(python, WHICH_EXIST, sorted(asked))}

    def _by_import(self):
        pythons = [environment(self.store, *each.split()) for each in by_import.ENVIRONMENTS]
        rows = [by_import.rows_from(python, self.which_exist) for python in pythons]
        return pythons, {name: place for each in rows for name, place in each.items()}

    def _mirrored(self, olds):
        """The rows of pytorch_lightning that hold for lightning.pytorch, which is a copy of it."""
        rows = moved_names.moved_in("pytorch_lightning").items()
        rows = [
            [re.sub(r"^(pytorch)_lightning|^lightning_(fabric)", r"lightning.\1\2", each) for each in row]
            for row in rows
        ]
        present = self.which_exist([each for row in rows for each in row])
        gone = {name: place for name, place in rows if name not in present and place in present}
        return {name: place for name, place in gone.items() if any(old.has(name) for old in olds)}

    def write(self, table):
        def belongs(name):
            return moved_names.table_for(top(name)) == table

        renamed = {name: place for name, place in RENAMED.items() if belongs(name)}
        rows, versions, once = {}, [], set()
        if table in IMPORTED:
            pythons, found = self.by_import()
            rows = {name: place for name, place in found.items() if belongs(name)}
            versions += [version for python in pythons if (version := ask(python, VERSION, table))]
            once |= {name for python in pythons for name in ask(python, WHICH_EXIST, list(renamed))}
        if library := LIBRARIES.get(table):
            versions += library.releases.split()
            folders = [unpacked(self.store, library.distribution, each) for each in library.releases.split()]
            olds = [Release(folder, (table, *library.kin), library.left_out) for folder in folders]
            today = Release(Path(ask(self.new, FOLDER, table)).parents[1], (table, *library.kin), library.left_out)
            taken = {*rows, *renamed}
            found = Comparison(table, library, olds, today).rows(self.which_exist)
            rows |= {name: place for name, place in found.items() if not {name, name.rpartition(".")[0]} & taken}
            if table == "lightning":
                rows |= self._mirrored(olds)
            once |= {name for name in renamed for old in olds if old.has(name)}
        assert once == renamed.keys(), f"no old release has {renamed.keys() - once}"
        present = self.which_exist([*renamed, *renamed.values()])
        assert present.issuperset(renamed.values()), f"today's release lacks {set(renamed.values()) - present}"
        for name in sorted(present.intersection(renamed)):
            print(f"{name} is still there")

        new = ask(self.newest_stdlib if table == "stdlib" else self.new, VERSION, table)
        compared = ", ".join(dict.fromkeys(each.partition("+")[0] for each in versions))
        heading = textwrap.fill(f"It compared {compared} with {new.partition('+')[0]}.", 120)
        lines = "".join(f"{name} {place}\n" for name, place in sorted((rows | renamed).items()))
        (TABLES / f"{table}.py").write_text(
            f'"""Written by tests/runtime/cures/compare_releases.py.\n\n{heading}\n"""\n\nROWS = """\n{lines}"""\n'
        )


def main(store, new, newest_stdlib, *tables):
    gc.disable()  # it would go through the syntax trees again and again
    writer = Writer(store, new, newest_stdlib)
    for table in tables or dict.fromkeys((*IMPORTED, *LIBRARIES)):
        writer.write(table)


if __name__ == "__main__":
    main(*sys.argv[1:])
