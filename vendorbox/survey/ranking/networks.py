"""A repo's subclasses of torch's `Module`, and which are made of which."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from vendorbox.survey.ranking.definitions import Definition, Definitions

_BASES = re.compile(r"class \w+ *\(([^()]*)")
_MODULE_BASES = frozenset(
    {"Module", "Sequential", "ModuleList", "ModuleDict", "ScriptModule", "LightningModule"}
    | {"PreTrainedModel", "ModelMixin", "BaseModule", "MessagePassing"}
)
# What these libraries offer under such names are modules, whatever the subclass itself defines.
_LIBRARY_MODULE = re.compile(
    r"(transformers|diffusers)\..*(Model|For[A-Z]\w+)|(torch|torch_geometric|dgl)\.nn\.(?!.*Parameter).*"
    r"|(timm|torchvision|mm[a-z3]+|detectron2|fairseq)\.model\w*\.(?!.*(Config|Weights)).*"
)
_LIBRARIES = frozenset({"transformers", "diffusers", "nn", "models", "modeling", "model"})
_FORWARD = re.compile(r"def (?:forward|compute_loss)\( *\s*self(?![^\n]*\n\s*(?:raise NotImpl|pass\b))")
_LAYER = re.compile(
    r"Parameter|\bnn\.[A-Z]\w*\(|self\.(?!register_buffer)\w+(\(|\[|\.(forward|encode|module))| in self\."
)
_DEEPEST_CALL = 6


class Networks:
    """The classes of a repo that are torch modules."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._bases: dict[Definition, list[Definition]] = {}  # those that the repo defines
        self._outside_bases: dict[Definition, list[str]] = {}
        self.all = dict.fromkeys(self._find())
        self.parts = {each: self._parts_of(each) for each in self.all}
        self.holders: dict[Definition, list[Definition]] = defaultdict(list)
        self.heirs: dict[Definition, list[Definition]] = defaultdict(list)
        for each in self.all:
            for part in self.parts[each]:
                self.holders[part].append(each)
            for base in self._bases[each]:
                self.heirs[base].append(each)

    def lineage(self, network: Definition) -> list[Definition]:
        """A class, and then its ancestors in the repo."""
        found = [network]
        for each in found:
            found += [base for base in self._bases.get(each, ()) if base not in found]
        return found

    def computes(self, network: Definition) -> bool:
        """Whether it can be called. A trainer or a solver may be a module too, and only holds the model."""
        return any(
            _FORWARD.search(each.code) or any(map(_brings_forward, self._outside_bases.get(each, ())))
            for each in self.lineage(network)
        )

    def has_weights(self, network: Definition) -> bool:
        """Whether it may have anything to train: a parameter, a layer, or a member that it calls."""
        return any(
            self.parts.get(each)
            or _LAYER.search(each.code)
            or any(map(_brings_forward, self._outside_bases.get(each, ())))
            for each in self.lineage(network)
        )

    def built_by(self, users: Iterable[Definition]) -> dict[Definition, int]:
        """The networks that some code builds, itself or through factories and trainers, each with how many of those."""
        level = list(users)
        seen = set(level)
        found = {}
        for depth in range(_DEEPEST_CALL):
            reached = dict.fromkeys(used for each in level for used in self._definitions.used_by(each))
            level = []
            for each in reached:
                if each not in seen:
                    seen.add(each)
                    if each in self.all:
                        found[each] = depth
                    if each not in self.all or not self.computes(each):
                        level.append(each)
        return found

    def size(self, network: Definition, most: int) -> int:
        """How many of the repo's other networks it is made of, counted up to `most`."""
        found = self.lineage(network)
        own = len(found)
        for each in found:
            found += [part for part in self.parts.get(each, ()) if part not in found]
            if len(found) - own >= most:
                return most
        return len(found) - own

    def _parts_of(self, network: Definition) -> list[Definition]:
        level = [network]
        seen = set(self.lineage(network))
        found = []
        for _ in range(3):  # itself, a factory, and the table that the factory reads
            reached = dict.fromkeys(used for each in level for used in self._definitions.used_by(each))
            new = [each for each in reached if each not in seen]
            seen.update(new)
            found += [each for each in new if each in self.all]
            level = [each for each in new if each.kind != "class"]
        return found

    def _find(self) -> Iterator[Definition]:
        modules = [each for each in self._definitions.graph.modules.values() if each.classes]
        known = set(_MODULE_BASES)
        pending = modules
        found: set[Definition] = set()
        classes: list[Definition] = []
        # A file is taken apart only if it may hold a network, or names one that was found as a base.
        chosen = [each for each in pending if "forward" in each.source.words or each.source.words & _LIBRARIES]
        while chosen := chosen or [m for m in pending if any(known.intersection(c.bases) for c in m.classes)]:
            paths = {each.path for each in chosen}
            pending = [each for each in pending if each.path not in paths]
            classes += [each for module in chosen for each in self._classes_in(module.path)]
            while new := [each for each in classes if each not in found and self._is_network(each, found)]:
                found.update(new)
            known |= {each.name for each in found}
            chosen = []
        return (each for each in classes if each in found)

    def _classes_in(self, path: str) -> Iterator[Definition]:
        for each in self._definitions.in_file(path):
            if each.kind == "class" and (header := _BASES.match(each.code)):
                self._bases[each], self._outside_bases[each] = [], []
                for written in re.findall(r"[\w.]+", re.sub(r"\w+ *=.*", "", header[1])):
                    base = self._definitions.look_up(path, written.split("."))
                    if base and base is not each and base.kind == "class":
                        self._bases[each].append(base)
                    else:
                        self._outside_bases[each].append(self._definitions.imported_as(path, written))
                yield each

    def _is_network(self, candidate: Definition, found: set[Definition]) -> bool:
        outside = self._outside_bases[candidate]
        if not found.isdisjoint(self._bases[candidate]):
            return True
        if any(name.rpartition(".")[2] in _MODULE_BASES or _LIBRARY_MODULE.fullmatch(name) for name in outside):
            return True
        unknown = [name for name in outside if not re.search(r"\b(object|ABC|Generic|Protocol)$|Function$", name)]
        return bool(unknown) and "super(" in candidate.code and _FORWARD.search(candidate.code) is not None


def _brings_forward(base: str) -> bool:
    name = base.rpartition(".")[2]
    return name == "Sequential" or (name not in _MODULE_BASES and _LIBRARY_MODULE.fullmatch(base) is not None)
