"""Cures: named repairs for what torch, NumPy or Python has removed, applied to one box as it is imported.

A cure edits the source's text and keeps its line numbers. TorchScript reads the source again, and would
drop a change that was made only to the syntax tree. A cure's id never changes its meaning.
"""

from __future__ import annotations

from typing import NamedTuple

from vendorbox.runtime.cures.moves import Moves
from vendorbox.runtime.cures.source import Edit, Source

EXACT, STUB = "exact", "stub"

_JIT_NAMES = (
    *("script", "script_method", "interface", "trace", "trace_module", "load", "save"),
    *("fork", "wait", "freeze", "optimize_for_inference"),
)


class Cure(NamedTuple):
    id: str
    summary: str
    broke_in: str
    fidelity: str
    moves: Moves

    def edits(self, text: str) -> list[Edit]:
        """The cure's detector too: source that needs no cure gets no edit."""
        return self.moves.edits(Source(text)) if self.moves.may_occur_in(text) else []


CURES = {
    cure.id: cure
    for cure in (
        Cure(
            "torch-six",
            "`torch._six`, torch's helpers for Python 2",
            "torch 2.0; some of its names in 1.9",
            EXACT,
            Moves({"torch._six": "torch_six"}),
        ),
        Cure(
            "torch-jit-script",
            "`torch.jit.script`, `trace` and the other ways into TorchScript",
            "torch 2.16",
            EXACT,
            Moves({f"torch.jit.{name}": f"torch_jit.{name}" for name in _JIT_NAMES}),
        ),
    )
}


def named(name: str) -> Cure:
    """`stub:MODULE` is for a stub inside an installed library, whose real package everybody shares."""
    if name in CURES:
        return CURES[name]
    module = name.partition(":")[2]
    return Cure(name, f"`{module}` imports, and raises when used", "", STUB, Moves({module: f"stubs.{module}"}))


def apply(cures: list[Cure], text: str) -> str:
    for cure in cures:
        # From the end, so that an edit does not shift those that are still to come.
        for edit in sorted(cure.edits(text), reverse=True):
            text = edit.apply(text)
    return text
