"""Cures: named repairs for what torch, NumPy or Python has removed, applied to one box as it is imported.

A cure edits the source's text and keeps its line numbers. TorchScript reads the source again, and would
drop a change that was made only to the syntax tree. A cure's id never changes its meaning.
"""

from __future__ import annotations

from typing import Collection

from vendorbox.runtime.cures.catalogue import cuda, libraries, operators, python, silent, torch_calls, torch_names
from vendorbox.runtime.cures.cure import BY_CONSENT, STUB, Cure
from vendorbox.runtime.cures.edits import apply_edits
from vendorbox.runtime.cures.gone_names import GoneNames
from vendorbox.runtime.cures.source import SourceText

# In the order in which they are applied. Where two edit one call, the one that adds an argument must come first.
_PARTS = (python, operators, cuda, silent, torch_calls, libraries, torch_names)
CURES = {cure.id: cure for part in _PARTS for cure in part.CURES}


def apply(ids: Collection[str], text: str) -> str:
    """The text of a source file with these cures applied, in the catalogue's order."""
    source = SourceText(text)
    for cure in [*(cure for cure in CURES.values() if cure.id in ids), *(_stub(id) for id in ids if id not in CURES)]:
        edits = list(cure.detect(source))
        if edits:
            source = SourceText(apply_edits(source.text, edits))
    return source.text


def _stub(id: str) -> Cure:
    """The cure `stub:MODULE`, for a stub inside an installed library, whose real package everybody shares."""
    module = id.partition(":")[2]
    return Cure(id, "", "", STUB, GoneNames({module: f"stubs.{module}"}), turned_on=BY_CONSENT)
