"""Whether the project's other boxes can live with the releases that one box needs."""

import logging
from collections.abc import Sequence

from vendorbox.engine.checks import run_checks
from vendorbox.engine.options import Options
from vendorbox.project.paths import Project
from vendorbox.smoke.settings import SmokeSettings
from vendorbox.support.text import one_line
from vendorbox.workflows.fix.applying import Applier
from vendorbox.workflows.fix.failure import Failure
from vendorbox.workflows.fix.progress import failures, has_fallen_back
from vendorbox.workflows.fix.remedies import Remedy

log = logging.getLogger(__name__)


class Objections:
    """Asks the other boxes' checks. The ranges that they state have had their say in the lock."""

    def __init__(self, project: Project, options: Options, settings: SmokeSettings) -> None:
        self._project = project
        self._options = options
        self._settings = settings

    def to(self, remedies: Sequence[Remedy], box: str, applier: Applier) -> str:
        """How another box's check does worse with one box's remedies than without. Empty if none does."""
        boxes = self._project.read_manifest().boxes_to_check([])
        others = [each.name for each in boxes if each.name != box and not each.isolation]
        if not others:
            return ""
        log.info("Checking that the other boxes work with those releases")
        applier.apply(remedies)
        failed = failures(run_checks(self._project, others, self._options, self._settings, both_ways=False))
        if not failed:
            return ""
        applier.apply([])
        names = [each.box for each in failed]
        results = run_checks(self._project, names, self._options, self._settings, both_ways=False)
        before = {(each.box, each.check): each for each in results}
        worse = (each for each in failed if has_fallen_back([before[each.box, each.check]], [each]))
        return next((f"box `{each.box}` then fails: {one_line(Failure(each).error_line)}" for each in worse), "")
