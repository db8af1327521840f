"""Makes the project have exactly some remedies, so that one that is dropped leaves no trace."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from packaging.requirements import Requirement

from vendorbox.engine.change import Change, changing
from vendorbox.engine.locking import LockResult, lock_project, read_whole_lock
from vendorbox.engine.onboarding.needed_boxes import add_needed_box
from vendorbox.engine.onboarding.package_trial import PackageTrial
from vendorbox.engine.sync import sync_to
from vendorbox.environment.programs.uv import UvError
from vendorbox.environment.wheel_tags import wheel_for
from vendorbox.errors import VendorboxError
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime.redaction import hide_secrets
from vendorbox.support.text import one_line
from vendorbox.support.urls import without_credentials
from vendorbox.workflows.fix.older.releases import Releases
from vendorbox.workflows.fix.remedies import Remedy, write_remedies


class Applier:
    """Applies one box's remedies, each time to the manifest and the lock as they were before any of them."""

    def __init__(self, change: Change, box: str, releases: Releases) -> None:
        self._project = change.project
        self._options = change.options
        self._undo = change.undo
        self._box = box
        self._releases = releases
        self._manifest_before = change.project.read_manifest()  # with what has mended other boxes
        self._lock_before = change.undo.seen(change.project.lock_path)
        self.applied: list[Remedy] | None = []  # None after a failure, since an install cannot be taken back

    def apply(self, remedies: Sequence[Remedy]) -> None:
        """Locks and syncs with these remedies, in a part of the change that can fail by itself."""
        if remedies == self.applied:
            return
        before = self.applied or []
        trial = PackageTrial(may_build=any(part.package for each in remedies for part in each.parts()))
        present = {(each.name, each.version) for one in read_whole_lock(self._project).sets for each in one.packages}

        def attempt() -> None:
            part.manifest = self._manifest_before
            with part.editing_manifest() as text:
                trial.write_build_constraints(text, self._box)
                write_remedies(text, self._manifest_before, self._box, remedies)
            locked = lock_project(part)
            if any(each.chooses_a_release and each not in before for each in remedies):
                self._refuse_to_compile(locked, present)
            sync_to(part, locked, must_build=[each.box or self._box for each in remedies if each.key == "build"])

        with self._from_the_start() as part:
            trial.until_it_works(attempt)
        self.applied = list(remedies)

    def bring_along(self, remedy: Remedy) -> None:
        """Adds a box that is needed. It stays, whatever becomes of the other remedies."""
        with self._from_the_start() as part:
            add_needed_box(part, remedy.box or self._box, Requirement(remedy.value), remedy.reason)
        self._manifest_before = self._project.read_manifest()
        self._lock_before = self._undo.seen(self._project.lock_path)
        self.applied = []

    @contextmanager
    def _from_the_start(self) -> Iterator[Change]:
        self.applied = None
        with changing(self._project, self._options) as part:
            part.undo.require_unchanged(self._project.manifest_path)
            part.undo.write(self._project.lock_path, self._lock_before)
            part.manifest = self._manifest_before
            yield part

    def in_brief(self, remedy: Remedy, error: VendorboxError) -> str:
        """Why a remedy could not be applied, on one line. All that uv has said goes to a file."""
        if not isinstance(error, UvError):
            return one_line(error.message, 400)
        file = self._project.state_entry(StateEntry.LOGS) / "fix" / self._box / f"{remedy.package or remedy.key}.log"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(without_credentials(hide_secrets(error.output)), "utf-8", "replace")
        first_line = error.reason.partition("\n")[0]
        return f"{one_line(first_line)}; the log is {file}"

    def _refuse_to_compile(self, locked: LockResult, present: set[tuple[str, str | None]]) -> None:
        """An old release of a large library takes minutes to compile, and mostly fails."""
        for one in locked.lock.sets:
            for each in one.packages:
                is_new = each.index and each.version and (each.name, each.version) not in present
                has_no_wheel = is_new and not wheel_for(each, one.request)
                if has_no_wheel and self._releases.compiles(each.name, str(each.version), one.request.python):
                    raise VendorboxError(
                        f"{each.name} {each.version} has no wheel for Python {one.request.python}, "
                        "and would have to be compiled"
                    )
