"""What each cause looks like. Of the rules that fit a line the first wins, so the specific come before the general.

Patterns see lines as `cleaning.body_of` gives them. One that starts with plain text is found many times faster.
"""

from vendorbox.diagnosis.rules import binaries, building, checkpoints, gpus, imports, installing, training
from vendorbox.diagnosis.rules.rule import Rule, compiled

__all__ = ["RULES", "Rule", "compiled"]

RULES = (
    *installing.RULES,
    *building.RULES,
    *binaries.RULES,
    *checkpoints.RULES,
    *imports.RULES,
    *gpus.RULES,
    *training.RULES,
)
