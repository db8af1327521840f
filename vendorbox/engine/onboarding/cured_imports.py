"""Imports of no known package that need none, since one of the box's cures stands in for them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from vendorbox.runtime.cures import CURES
from vendorbox.runtime.cures.syntax.source import Source
from vendorbox.survey.needs import Dependency
from vendorbox.survey.survey import Survey


def is_cured(module: str, cures: Collection[str]) -> bool:
    """Whether one of the cures rewrites the import of a dotted name."""
    parent, _, name = module.rpartition(".")
    source = Source(f"from {parent} import {name}" if parent else f"import {name}")
    return any(any(CURES[cure].detect(source)) for cure in cures if cure in CURES)


def unknown_imports(found: Survey) -> Iterator[Dependency]:
    """A new box's imports of no known package, but for those that its cures serve wherever they are."""
    for each in found.unknown:
        uses = [
            (use.module, f"{module.path}:{use.line}")
            for module in found.graph.modules.values()
            for use in module.uses
            if use.module.partition(".")[0] == each.module
        ]
        places = [place for name, place in uses if not is_cured(name, found.cures)]
        if each.place in places or not uses:
            yield each
        elif places:
            yield replace(each, place=places[0])
