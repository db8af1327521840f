"""What `smoke --fix` has to tell of one box."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from vendorbox.smoke.results import Result
from vendorbox.workflows.fix.remedies import Remedy


@dataclass(frozen=True)
class FoundCheck:
    """A check that was looked for."""

    lines: Sequence[str]  # of its table, in TOML
    is_written: bool  # or else it is only the best attempt


@dataclass(frozen=True)
class Dropped:
    """A remedy that was not kept."""

    remedy: Remedy
    status: Literal["no-help", "not-enough", "not-installed", "objected"]
    detail: str = ""


@dataclass
class Repair:
    """What became of one box."""

    box: str
    results: list[Result]
    kept: list[Remedy] = field(default_factory=list)
    # Remedies that need --allow, and packages for an environment of the user's.
    proposed: list[Remedy] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    checks: list[FoundCheck] = field(default_factory=list)

    def take_remedies_of(self, stage: "Repair") -> None:
        """Adds what one stage of the work has tried."""
        self.kept += stage.kept
        self.proposed += stage.proposed
        self.dropped += stage.dropped
