"""Brings together the advice on a box and on the boxes that it needs, with the project as it is at the moment."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from vendorbox.engine.options import Options
from vendorbox.engine.status import BoxStatus, status
from vendorbox.environment.existing import ExistingEnvironment
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.paths import Project
from vendorbox.runtime import layout
from vendorbox.runtime.boxes import needed_by
from vendorbox.smoke.results import Result
from vendorbox.workflows.fix.adviser import Adviser
from vendorbox.workflows.fix.failure import Failure
from vendorbox.workflows.fix.older.libraries import Libraries
from vendorbox.workflows.fix.older.releases import Releases
from vendorbox.workflows.fix.reading import BoxReading
from vendorbox.workflows.fix.remedies import Remedy


class Advisers:
    """The advice of one command. It keeps what it has read of boxes and of the package index."""

    def __init__(self, project: Project, options: Options) -> None:
        self._project = project
        self._options = options
        self._users_own = {name: _chosen_packages(box) for name, box in project.read_manifest().boxes.items()}
        self._readings: dict[tuple[Path, str, tuple[str, ...]], BoxReading] = {}
        self._releases: dict[Path, Releases] = {}

    def releases_for(self, python: Path) -> Releases:
        """What the package index has for an interpreter."""
        return self._releases.setdefault(python, Releases(python, self._project.root, offline=self._options.offline))

    def remedies(self, name: str, failures: Sequence[Result]) -> Iterator[tuple[Result, Remedy]]:
        """The remedies for a box's failures. One that has happened in a box that it needs is first mended there."""
        manifest = self._project.read_manifest()
        found = status(self._project, manifest, self._options.environment)
        placed = {box.name: box for box in found.boxes}
        own_python = placed[name].python
        environment = ExistingEnvironment.probe(own_python) if own_python else found.environment
        assert environment is not None
        needed = needed_by(name, {each.name: each.needs for each in manifest.boxes.values()})
        for result in failures:
            failure = Failure(result)
            for each in [*_innermost(failure, [placed[other] for other in needed]), placed[name]]:
                box = replace(manifest.boxes[each.name], isolation=manifest.boxes[name].isolation)
                environment_name = self._project.environment_name(environment.prefix)
                private = Path(layout.private_folder(str(self._project.state_folder), environment_name, box.name))
                adviser = Adviser(
                    box,
                    self._readings.setdefault((each.path, each.pin, box.roots), BoxReading(each.path, box.roots)),
                    Libraries(private, environment.path),
                    self.releases_for(environment.python),
                    self._users_own.get(box.name, ()),
                )
                for remedy in adviser.remedies(failure):
                    yield result, remedy if box.name == name else remedy.for_box(box.name)


def _chosen_packages(box: BoxSpec) -> set[str]:
    chosen = (*box.private, *box.requirements.constraints)
    return {canonicalize_name(each.name) for each in chosen if each.specifier or each.url}


def _innermost(failure: Failure, boxes: Sequence[BoxStatus]) -> list[BoxStatus]:
    """The one among these boxes whose code was the last to run, if any was."""
    files = [frame.file for frame in failure.frames if not frame.is_installed][-1:]
    return [box for box in boxes for file in files if file.is_relative_to(box.overlay or box.path)]
