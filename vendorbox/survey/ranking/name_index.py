"""From a name in a config or a command to the networks that it may stand for."""

import re
from collections import defaultdict

from vendorbox.survey.ranking.definitions import Definition, Definitions
from vendorbox.survey.ranking.networks import Networks

_MOST_MEANINGS = 4  # a name that fits more says nothing


def squeezed(name: str) -> str:
    """A name without its case and punctuation, in which `DiT-XL/2` and `DiT_XL_2` agree."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


class NameIndex:
    """A repo's networks by their own names, those of their factories, and those of their files."""

    def __init__(self, definitions: Definitions, networks: Networks) -> None:
        self._networks = networks
        self._by_name: dict[str, list[Definition]] = defaultdict(list)
        self._by_file: dict[str, list[Definition]] = defaultdict(list)
        self._known: dict[tuple[str, bool], list[Definition]] = {}
        for network in networks.all:
            path = network.module.path
            if all(holder.module.path != path for holder in networks.holders.get(network, ())):
                self._by_file[squeezed(path.rpartition("/")[2].removesuffix(".py"))].append(network)
        with_networks = {network.module.path for network in networks.all}
        for path in definitions.graph.modules:
            if path in with_networks or re.search(r"build|factor|hub|regist", path):
                for each in definitions.in_file(path):
                    if each in networks.all or each.kind == "def":
                        self._by_name[squeezed(each.name)].append(each)

    def networks_for(self, name: str, *, exactly: bool = False) -> list[Definition]:
        """What a name may mean. With `exactly`, it must be spelled as a class or a function is."""
        if (name, exactly) not in self._known:
            found = self._search(name, exactly)
            self._known[name, exactly] = found if len(found) <= _MOST_MEANINGS else []
        return self._known[name, exactly]

    def _search(self, name: str, exactly: bool) -> list[Definition]:
        module, _, last = name.removesuffix(".py").rpartition(".")
        named = self._by_name.get(squeezed(last), [])
        if module:
            folder = f"/{module.replace('.', '/')}"
            inside = [each for each in named if f"/{each.module.path}".endswith(f"{folder}.py")]
            named = inside or [each for each in named if f"{folder}/" in f"/{each.module.path}"]
        spelled = [each for each in named if each.name == last]
        named = spelled if spelled or exactly else named
        classes = [each for each in named if each in self._networks.all]
        if found := classes or list(self._networks.built_by(named)):
            return found
        return [] if exactly else self._by_file.get(squeezed(last), [])
