"""Brings together the advice on a box and on the boxes that it needs, with the project as it is at the moment."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from vendorbox.engine.change import Change
from vendorbox.engine.deferred_builds import deferred_build_behind
from vendorbox.engine.status import BoxStatus, status
from vendorbox.environment.base import Environment
from vendorbox.environment.existing import ExistingEnvironment
from vendorbox.errors import VendorboxError
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.origins import PypiOrigin
from vendorbox.runtime import layout
from vendorbox.smoke.results import Result
from vendorbox.support.text import one_line
from vendorbox.survey.declared.declarations import Declarations
from vendorbox.workflows.fix.adviser import Adviser
from vendorbox.workflows.fix.failure import Failure
from vendorbox.workflows.fix.older.libraries import Libraries, Library
from vendorbox.workflows.fix.older.releases import Releases
from vendorbox.workflows.fix.reading import BoxReading
from vendorbox.workflows.fix.remedies import Remedy
from vendorbox.workflows.fix.tied_packages import with_ties_to_torch


class Advisers:
    """The advice of one command. It keeps what it has read of boxes and of the package index."""

    def __init__(self, change: Change) -> None:
        self._project = change.project
        self._options = change.options
        self._undo = change.undo
        self._users_own = {name: _chosen_packages(box) for name, box in change.project.read_manifest().boxes.items()}
        self._readings: dict[tuple[Path, str, tuple[str, ...]], BoxReading] = {}
        self._releases: dict[Path, Releases] = {}
        self._untied: set[Remedy] = set()
        self._dead_ends: dict[tuple[str, str], list[str]] = {}  # by box and error

    def releases_for(self, python: Path) -> Releases:
        """What the package index has for an interpreter."""
        return self._releases.setdefault(python, Releases(python, self._project.root, offline=self._options.offline))

    def remedies(
        self, name: str, failures: Sequence[Result], allowed: Collection[str]
    ) -> Iterator[tuple[Result, Remedy]]:
        """The remedies for a box's failures. One that has happened in a box that it needs is first mended there."""
        now = Change(self._project, self._options, self._undo)
        found = status(self._project, now.manifest, self._options.environment)
        placed = {box.name: box for box in found.boxes}
        own_python = placed[name].python
        environment = ExistingEnvironment.probe(own_python) if own_python else found.environment
        assert environment is not None
        needed = [placed[box.name] for box in now.manifest.needed_boxes(name)]
        for result in failures:
            failure = Failure(result)
            told = "\n".join([result.traceback or result.output, result.message])
            if deferred := deferred_build_behind(told, now.manifest, name):
                yield result, Remedy("build", "the operators", failure.reason, box=deferred)
            for each in [*_innermost(failure, needed), placed[name]]:
                box = replace(now.manifest.boxes[each.name], isolation=now.manifest.boxes[name].isolation)
                reading = self._reading(each, box)
                libraries = self._libraries(box, now.manifest, placed, environment)
                releases = self.releases_for(environment.python)
                adviser = Adviser(box, reading, libraries, releases, self._users_own.get(box.name, ()))
                for remedy in adviser.remedies(failure, allowed):
                    if remedy.package:
                        remedy = self._with_ties(remedy, now, name, reading.survey.stated)
                    yield result, remedy if box.name == name else remedy.for_box(box.name)
                self._dead_ends[name, failure.error_line] = adviser.dead_ends

    def dead_ends(self, result: Result) -> list[str]:
        """Why the advice on a failure had no older release of some library, in sentences."""
        return list(dict.fromkeys(self._dead_ends.get((result.box, Failure(result).error_line), ())))

    def _with_ties(self, remedy: Remedy, now: Change, box: str, stated: Declarations) -> Remedy:
        if remedy in self._untied:
            return remedy
        try:
            tied = with_ties_to_torch(remedy, now, box, stated)
        except VendorboxError as error:
            return replace(remedy, obstacle=one_line(error.message))
        if tied is remedy:
            self._untied.add(remedy)
        return tied

    def _reading(self, placed: BoxStatus, box: BoxSpec) -> BoxReading:
        return self._readings.setdefault((placed.path, placed.pin, box.roots), BoxReading(placed.path, box.roots))

    def _libraries(
        self, box: BoxSpec, manifest: Manifest, placed: Mapping[str, BoxStatus], environment: Environment
    ) -> Libraries:
        environment_name = self._project.environment_name(environment.prefix)
        private = Path(layout.private_folder(str(self._project.state_folder), environment_name, box.name))
        pins = self._project.read_lock().boxes
        boxed: dict[str, Library] = {}
        for each in manifest.needed_boxes(box.name):
            if each.is_brought_along and isinstance(each.origin, PypiOrigin):
                library = Library(each.origin.requirement.name, Version(str(pins[each.name].version)), is_a_box=True)
                packages = (
                    file for root in each.roots for file in (placed[each.name].path / root).glob("*/__init__.py")
                )
                boxed |= {file.parent.name: library for file in packages}
        return Libraries(private, environment.path, boxed)


def _chosen_packages(box: BoxSpec) -> set[str]:
    chosen = (*box.private, *box.requirements.constraints)
    pinned = (each for each in box.requirements.requires if each.url or "==" in str(each.specifier))
    return {canonicalize_name(each.name) for each in (*chosen, *pinned) if each.specifier or each.url}


def _innermost(failure: Failure, boxes: Sequence[BoxStatus]) -> list[BoxStatus]:
    """The one among these boxes whose code was the last to run, if any was."""
    files = [frame.file for frame in failure.frames if not frame.is_installed][-1:]
    return [box for box in boxes for file in files if file.is_relative_to(box.overlay or box.path)]
