"""Resolves all targets at once, around one release of torch where one serves them all."""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

from packaging.version import Version

from vendorbox.environment.resolving import index_probes
from vendorbox.environment.resolving.resolver import warn_of_source_builds
from vendorbox.environment.resolving.torch_search import TorchSearch
from vendorbox.project.lock import PackageSet

log = logging.getLogger(__name__)

_AT_ONCE = 8


def resolve_together(searches: Sequence[TorchSearch], root: Path, offline: bool) -> list[PackageSet]:
    """Finishes the searches in parallel, and gives a package set for each.

    A target that sets its own `torch` stands apart.
    """
    agreeing = _agreeing(searches)
    alone = {search.target.name: next(iter(search.versions()), None) for search in agreeing}
    roles = {role for search in searches for role in search.roles()}
    with ThreadPoolExecutor(_AT_ONCE) as pool, nullcontext() if offline else index_probes.watching(roles, root):
        shared = _shared_release(agreeing, pool) if len(agreeing) > 1 else None
        sets = list(pool.map(lambda search: search.finish(shared if search in agreeing else None), searches))
    locked = [package for search in searches if search.locked for package in search.locked.every_package]
    warn_of_source_builds((package for each in sets for package in each.packages), locked)
    if not any(map(TorchSearch.is_news, searches, sets)):
        return sets
    if shared and (held_back := [name for name, version in alone.items() if version and version > shared]):
        names = ", ".join(held_back)
        log.info("torch %s serves every target; a `torch` key on a target would let %s go newer", shared, names)
    elif shared is None and len(agreeing) > 1:
        builds = ", ".join(f"{each.key[0]} has {each.torch}" for each in sets if each.key[0] in alone)
        message = "no one release of torch serves every target: %s. Results may differ between these targets"
        log.warning(message, builds)
    return sets


def tell_of_newer_torch(searches: Sequence[TorchSearch], sets: Sequence[PackageSet]) -> None:
    """Says how to move on, if the targets could now share a newer torch than they have. It asks no index.

    The searches are ones that keep no version.
    """
    agreeing = _agreeing(searches)
    names = [search.target.name for search in agreeing]
    locked = [Version(Version(each.torch).public) for each in sets if each.torch and each.key[0] in names]
    newest = _best_in_common(agreeing) if locked else None
    if newest and newest > min(locked):
        message = (
            "torch stays at %s, though the targets now allow %s: `vendorbox lock --upgrade-package torch` moves it"
        )
        log.info(message, min(locked), newest)


def _agreeing(searches: Sequence[TorchSearch]) -> list[TorchSearch]:
    return [search for search in searches if search.uses_solver and search.target.torch is None]


def _shared_release(searches: Sequence[TorchSearch], pool: Executor) -> Version | None:
    while version := _best_in_common(searches):
        if all(list(pool.map(TorchSearch.attempt, searches, [version] * len(searches)))):
            return version
    return None


def _best_in_common(searches: Sequence[TorchSearch]) -> Version | None:
    ranks = [search.versions() for search in searches]

    def merit(version: Version) -> tuple[int, bool, Version]:
        is_kept, is_safe = zip(*(rank[version] for rank in ranks), strict=True)
        return sum(is_kept), all(is_safe), version

    return max(set(ranks[0]).intersection(*ranks), key=merit, default=None)
