"""Finds moved names by reading the source of old releases and of today's.

An old name is today's if the two take the same calls, and either an old release imported the one from the other or
their code is much the same. A module has moved as a whole if all that it offered has gone to one module.
"""

import ast
import re
from collections import Counter, defaultdict

from tests.runtime.cures.moves.likeness import keeps_signature, likeness
from tests.runtime.cures.moves.release import is_public

_ALIKE = 0.75
_SHORT = 250  # nodes


class Comparison:
    def __init__(self, name, library, olds, today):
        self._name, self._library, self._olds, self._today = name, library, olds, today
        self._namesakes = defaultdict(list)
        for module in filter(self._may_be_a_home, today.files):
            for word in today.names(module):
                self._namesakes[word].append(f"{module}.{word}")

    def _counts(self, module):
        top, _, rest = module.partition(".")
        return top == self._name and re.fullmatch(self._library.modules, rest) is not None

    def _may_be_a_home(self, module):
        plain = module.replace("._", ".").removesuffix("_impl")
        return self._counts(module) or self._counts(plain) or module.partition(".")[0] in self._library.kin

    def _old_names(self):
        """Each name that a module has offered and seems to have lost, with what it was in releases, newest first."""
        found = defaultdict(list)
        for old in self._olds:
            for module in filter(self._counts, filter(is_public, old.files)):
                for word in old.offered(module):
                    found[f"{module}.{word}"] = []
        for name, history in found.items():
            if not (re.search(self._library.left_out, name) or self._today.definition(name)):
                history += [(old, each) for old in reversed(self._olds) if (each := old.definition(name))]
        return {name: history for name, history in found.items() if history}

    def _places(self, name, history):
        """Today's names for it, best first."""
        word = name.rpartition(".")[2]
        for old, then in history:
            scores = {}
            for place in sorted({*self._namesakes[word], *self._namesakes[then.name]}):
                now = self._today.definition(place)
                if now and keeps_signature(old, then, self._today, now):
                    score = 2 if old.definition(place) == then else likeness(then.node, now.node)
                    scores[now] = max(score, scores.get(now, 0))
            best = max(scores, key=scores.get, default=None)
            if best and scores[best] >= _ALIKE:
                places = {*self._namesakes[word], *self._namesakes[best.name]}
                return sorted((each for each in places if self._today.definition(each) == best), key=self._rank)
            if not _only_forwards(then.node):
                break  # it was something else when it went
        return []

    def _rank(self, place):
        """A name that older releases have too serves more environments."""
        module, _, word = place.rpartition(".")
        is_offered = word in self._today.offered(module) and not self._today.is_deprecated(module)
        was_there = sum(old.definition(place) is not None for old in self._olds)
        is_kins = module.partition(".")[0] != self._name
        return not is_offered, is_kins, not is_public(place), -was_there, place.count("."), len(place), place

    def rows(self, which_exist):
        history = self._old_names()
        places = {name: self._places(name, each) for name, each in history.items()}
        modules = {name.rpartition(".")[0] for name in places if places[name]}
        found = {name for name in places if places[name]}
        present = which_exist([*found, *modules, *(place for each in places.values() for place in each)])
        places = {name: [each for each in places[name] if each in present] for name in places.keys() - present}
        rows = {name: each[0] for name, each in places.items() if each}
        for module in sorted(modules - present):
            inside = {name: each for name, each in places.items() if name.rpartition(".")[0] == module}
            home = self._home_of(module, inside)
            if home:
                rows = {name: place for name, place in rows.items() if name not in inside} | {module: home}
        return rows

    def _home_of(self, module, inside):
        """The module that has all of a gone module's names, and no namesake of one."""
        if any(module in old.files and old.is_package(module) for old in self._olds):
            return None  # its row would speak for its submodules too
        if any(old.definition(module) for old in self._olds):
            return None  # a function has had that name too
        words = {name.rpartition(".")[2]: places for name, places in inside.items()}
        homes = Counter(self._today.definition(places[0]).module for places in words.values() if places).most_common(1)
        for home, _ in homes:
            there = {word for word in words if self._today.definition(f"{home}.{word}")}
            moved = {word for word, places in words.items() if places}
            same = {word for word in moved if f"{home}.{word}" in words[word]}
            if there == moved == same and 2 * len(moved) > len(words) and _stem(home) == _stem(module):
                return home
        return None


def _stem(module):
    return module.rpartition(".")[2].strip("_")


def _only_forwards(node):
    """Whether a definition is the stand-in that a release leaves behind, with a warning."""
    methods = [each.name for each in ast.iter_child_nodes(node) if isinstance(each, ast.FunctionDef)]
    is_short = methods == ["__init__"] or len(list(ast.walk(node))) < _SHORT
    return is_short and re.search(r"(?i)deprecat", ast.unparse(node)) is not None
