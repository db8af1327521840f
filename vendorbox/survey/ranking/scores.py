"""Weighs the evidence that each of a repo's networks is its main model."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from vendorbox.survey.imports.graph import ImportGraph
from vendorbox.survey.modules import Module
from vendorbox.survey.ranking.definitions import Definition, Definitions
from vendorbox.survey.ranking.mentions import Mention, Mentions, class_paths
from vendorbox.survey.ranking.name_index import NameIndex, squeezed
from vendorbox.survey.ranking.networks import Networks
from vendorbox.survey.ranking.roles import is_auxiliary, is_named_as_block, is_named_as_half, lies_aside, runs_training
from vendorbox.survey.repo_files import RepoFiles

# The most that each kind of evidence gives.
_TRAINED = 5.0
_CONFIGURED = 4.5
_NAMED_AFTER_REPO = 4.0
_IN_HUBCONF = 3.5
_IN_SNIPPET = 3.0
_IN_COMMAND = 3.0
_USED_BY_SCRIPT = 2.0
_COMPOSED = 2.0

_STRONG = 2.5  # from this on, a network that others hold may still be a model
_MOST_SCRIPTS = 30
_MOST_PARTS = 12


class RankedNetwork(NamedTuple):
    """A network, with how likely it is to be the main model."""

    lineage: Sequence[Definition]  # its class, and then that one's ancestors
    score: float
    evidence: str
    is_part: bool

    @property
    def path(self) -> str:
        """The file that defines it."""
        return self.lineage[0].module.path


class _Clue(NamedTuple):
    network: Definition
    points: float
    words: str


def rank_networks(
    repo: RepoFiles, graph: ImportGraph, mentions: Mentions, trainers: Sequence[tuple[Module, float]], name: str
) -> list[RankedNetwork]:
    """All the networks of the repo with this name, the likeliest main model first and building blocks last."""
    definitions = Definitions(graph)
    networks = Networks(definitions)
    if not networks.all:
        return []
    finder = _ClueFinder(definitions, networks)
    trained = {module.path for module, _ in trainers}
    others = [each for each in graph.modules.values() if _is_other_script(each, trained, mentions)]
    hubconf = [(graph.modules["hubconf.py"], 1.0)] if "hubconf.py" in graph.modules else []
    kinds = [
        finder.built_by(trainers, _TRAINED),
        finder.configured(mentions),
        finder.built_by(hubconf, _IN_HUBCONF),
        finder.mentioned(mentions.in_snippets(), _IN_SNIPPET, "{file} shows it", exactly=True),
        finder.mentioned(mentions.in_commands(), _IN_COMMAND, "{file} chooses {name}"),
        finder.built_by([(each, 1 if mentions.is_in_readme(each.path) else 0.7) for each in others], _USED_BY_SCRIPT),
    ]
    clues: dict[Definition, list[_Clue]] = defaultdict(list)
    for kind in kinds:
        for network, clue in _strongest(kind).items():
            clues[network].append(clue)
    judge = _Judge(networks, clues, _strongest(_named_after(mentions.names_of_repo(name), networks)))
    scores = {each: judge.score(each) - 3 * repo.is_in_submodule(each.module.path) for each in networks.all}
    ranked: list[RankedNetwork] = []
    has_model = False
    for each in sorted(scores, key=lambda each: -scores[each]):
        is_part = judge.is_part(each, has_model=has_model)
        has_model |= not is_part
        ranked.append(RankedNetwork(networks.lineage(each), scores[each], judge.evidence(each), is_part))
    return sorted(ranked, key=lambda each: each.is_part)


class _Judge:
    """Holds what speaks for a network against how the networks are made of each other."""

    def __init__(
        self, networks: Networks, uses: Mapping[Definition, Sequence[_Clue]], namesakes: Mapping[Definition, _Clue]
    ) -> None:
        self._networks = networks
        self._uses = uses
        self._namesakes = namesakes
        self._auxiliary = {each for each in networks.all if is_auxiliary(each) and not self._has_repos_name(each)}
        trainers = (each for each in networks.all if not networks.computes(each) and runs_training(each))
        self._trainers = {each for each in trainers if not self._joins_halves(each)}

    def score(self, network: Definition) -> float:
        """The higher, the likelier that it is the main model."""
        score = sum(each.points for each in self._clues(network))
        score += _COMPOSED * math.log1p(self._networks.size(network, _MOST_PARTS)) / math.log1p(_MOST_PARTS)
        if holders := self._holders(network):
            score -= 2.5 if any(each in self._uses for each in holders) else 1
        if network in self._networks.heirs and network not in self._uses:
            score -= 1
        score -= 5 * (network in self._auxiliary) + 3 * is_named_as_block(network) + 2 * lies_aside(network)
        return score - (not self._networks.computes(network)) - 0.05 * network.module.path.count("/")

    def is_part(self, network: Definition, *, has_model: bool) -> bool:
        """Whether it is no model of its own. `has_model` says that a likelier network is one."""
        networks = self._networks
        if network in self._auxiliary or network in self._trainers or not networks.has_weights(network):
            return True
        use = sum(each.points for each in self._uses.get(network, ()))
        if self._has_repos_name(network) and (use or not has_model):
            return False
        if any(map(is_named_as_block, networks.lineage(network))):
            return has_model or use < _STRONG or bool(self._holders(network))
        if self._holders(network):
            return use < _STRONG
        if not networks.computes(network):
            return use < _STRONG and (has_model or network in networks.heirs)
        # What nothing speaks of is a spare part, if it is small and there is a model beside it.
        is_small = is_named_as_half(network) or not (networks.size(network, 1) or networks.lineage(network)[1:])
        return has_model and is_small and not self._clues(network)

    def evidence(self, network: Definition) -> str:
        """The best two reasons, in words."""
        if best := sorted(self._clues(network), key=lambda each: -each.points)[:2]:
            return ", and ".join(each.words for each in best)
        holders = self._holders(network)
        return f"{holders[0].name} holds it" if holders else "no other module holds it"

    def _clues(self, network: Definition) -> list[_Clue]:
        return [*self._uses.get(network, ()), *filter(None, [self._namesakes.get(network)])]

    def _has_repos_name(self, network: Definition) -> bool:
        return network in self._namesakes and self._namesakes[network].points == _NAMED_AFTER_REPO

    def _joins_halves(self, network: Definition) -> bool:
        """Whether its training step is all that makes one model of an encoder and a decoder."""
        return "def training_step" in network.code and sum(map(is_named_as_half, self._networks.parts[network])) > 1

    def _holders(self, network: Definition) -> list[Definition]:
        holders = self._networks.holders.get(network, ())
        return [each for each in holders if each not in self._trainers and each not in self._auxiliary]


class _ClueFinder:
    """Finds the networks that scripts build and that texts name."""

    def __init__(self, definitions: Definitions, networks: Networks) -> None:
        self._definitions = definitions
        self._networks = networks
        self._index = NameIndex(definitions, networks)

    def built_by(self, scripts: Sequence[tuple[Module, float]], most: float) -> Iterator[_Clue]:
        """A script that can build one of many networks says less of each."""
        for script, weight in scripts[:_MOST_SCRIPTS]:
            code = [each for each in self._definitions.in_file(script.path) if each not in self._networks.all]
            if script.path == "hubconf.py":  # what it imports is what it offers
                code += filter(None, (self._definitions.at(script.path, use.module) for use in script.uses))
            built = {each: 0 for each in code if each in self._networks.all}
            built |= self._networks.built_by(each for each in code if each not in built)
            built |= {each: 0 for name in class_paths(script) for each in self._index.networks_for(name, exactly=True)}
            rivals = sum(not is_auxiliary(each) and not is_named_as_block(each) for each in built)
            for network, depth in built.items():
                yield _Clue(network, most * weight * 0.95**depth / max(rivals, 1) ** 0.2, f"{script.path} builds it")

    def configured(self, mentions: Mentions) -> Iterator[_Clue]:
        """In a config the whole model comes before its parts."""
        votes: dict[Definition, float] = defaultdict(float)
        words: dict[Definition, str] = {}
        for config in mentions.in_configs():
            named: dict[Definition, Mention] = {}
            for mention in config:
                for network in self._index.networks_for(mention.name):
                    if not is_auxiliary(network):
                        named.setdefault(network, mention)
            for position, (network, mention) in enumerate(named.items()):
                weight = 0.1 if mention.is_of_part else 0.25 if position else 1
                votes[network] += weight * (3 if mentions.is_in_readme(mention.file) else 1)
                words.setdefault(network, f"{mention.file} names it")
        return _shares(votes, words, _CONFIGURED)

    def mentioned(
        self, mentions: Iterable[Mention], most: float, said: str, *, exactly: bool = False
    ) -> Iterator[_Clue]:
        """The first mention counts most."""
        votes: dict[Definition, float] = defaultdict(float)
        words: dict[Definition, str] = {}
        for mention, count in Counter(mentions).items():
            named = self._index.networks_for(mention.name, exactly=exactly)
            weight = (1 if votes else 2) * count**0.5
            for network in named:
                votes[network] += weight / len(named)
                words.setdefault(network, said.format(**mention._asdict()))
        return _shares(votes, words, most)


def _shares(votes: Mapping[Definition, float], words: Mapping[Definition, str], most: float) -> Iterator[_Clue]:
    top = max(votes.values(), default=1)
    return (_Clue(network, most * (count / top) ** 0.7, words[network]) for network, count in votes.items())


def _strongest(clues: Iterable[_Clue]) -> dict[Definition, _Clue]:
    found: dict[Definition, _Clue] = {}
    for clue in clues:
        if clue.network not in found or found[clue.network].points < clue.points:
            found[clue.network] = clue
    return found


def _named_after(names: Iterable[str], networks: Networks) -> Iterator[_Clue]:
    for name in names:
        whole = squeezed(name)
        words = [each for each in re.findall(r"[a-z0-9]+", name.lower()) if len(each) > 2]
        for network in networks.all if len(whole) > 2 else ():
            own = squeezed(network.name)
            if whole in (own, f"{own}s", re.sub(r"(model|net|network)$", "", own)):
                yield _Clue(network, _NAMED_AFTER_REPO, "it has the repo's name")
            elif whole in own or (len(own) > 3 and whole.startswith(own)) or (words and all(w in own for w in words)):
                yield _Clue(network, _NAMED_AFTER_REPO / 2, "it is named after the repo")
            elif whole == squeezed(network.module.path.rpartition("/")[2].removesuffix(".py")):
                yield _Clue(network, _NAMED_AFTER_REPO / 3, "its file has the repo's name")


def _is_other_script(module: Module, trainers: set[str], mentions: Mentions) -> bool:
    if module.path in trainers or module.path == "hubconf.py" or re.search(r"(^|/)tests?/", module.path):
        return False
    return module.is_script or (
        module.path.count("/") == 0 and mentions.is_in_readme(module.path) and "argparse" in module.source.words
    )
