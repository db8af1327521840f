"""Takes one candidate for a box's model from its name to a whole check, or as far as it can get."""

from __future__ import annotations

import copy
import pickle
import re
import time
import warnings
from contextlib import suppress
from typing import Any

from vendorbox.runtime.checks.confine import was_redirected
from vendorbox.runtime.checks.faults import first_line
from vendorbox.runtime.checks.finding.descriptions import UNKNOWN, changed, walk
from vendorbox.runtime.checks.finding.fitting.building import (
    build_until_it_works,
    complete_arguments,
    enlarge_sizes_of_data,
)
from vendorbox.runtime.checks.finding.fitting.draft import SHRUNK, Draft
from vendorbox.runtime.checks.finding.fitting.effort import timeout_for
from vendorbox.runtime.checks.finding.fitting.pruning import WatchingMaker, words_in_source_of
from vendorbox.runtime.checks.finding.fitting.shrinking import shrink
from vendorbox.runtime.checks.finding.fitting.training_step import Step, find_step
from vendorbox.runtime.checks.finding.signatures import named_parameters_of
from vendorbox.runtime.checks.journal import CheckJournal
from vendorbox.runtime.checks.kinds.model.identity import report_model
from vendorbox.runtime.checks.kinds.model.making.weights import do_without_weights
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.redaction import hide_secrets

_LARGEST_UNSHRUNK = 400_000_000  # parameters, for a model that does not run once it is shrunk
_SHARE_FOR_SEARCHING = 0.7  # of the time. The rest is for the passes with what was found
_TOO_LARGE = 1_500_000_000
_ATTRIBUTE_OR_KEY = r"""[."'](\w+)"""


def fit(job: Job, device: Any, journal: CheckJournal) -> None:
    """Reports the check in the journal, whole or not. Its steps pass or fail as those of that check would."""
    warnings.simplefilter("ignore")  # they would be about guesses
    fitter = _Fitter(job, device, journal)
    try:
        fitter.fit()
    finally:
        journal.write(found=fitter.report())


class _Fitter:
    def __init__(self, job: Job, device: Any, journal: CheckJournal) -> None:
        self._job = job
        self._journal = journal
        self._request = job["search"]
        self._deadline = time.monotonic() + self._request["seconds"] * _SHARE_FOR_SEARCHING
        self._draft = Draft(job, device)
        self._facts: dict[str, Any] = {"skip": {}}

    def fit(self) -> None:
        draft, options = self._draft, self._request["options"]
        # Now, since libraries take torch's functions as they are imported.
        do_without_weights(lambda source: draft.keys.update(random_weights=True))
        with self._journal.step("import"):
            factory = self._import()
        if self._request["only_import"]:
            return
        with self._journal.step("build"):
            complete_arguments(draft, factory, options)
            size = self._facts["full_size"] = build_until_it_works(draft, options)
            whole = copy.deepcopy(draft.call)
            smaller = shrink(draft, factory, size)
            if smaller > _TOO_LARGE:
                raise MemoryError(f"the model has {smaller:,} parameters, and no argument was found that shrinks it")
            model = draft.subject().build()
            report_model(model, self._journal)
            self._journal.write(found=self.report())  # in case the time runs out in the middle of a pass
        with self._journal.step("forward"):
            step = self._find_step(model, share_of_time=0.6 if smaller < size <= _LARGEST_UNSHRUNK else 1)
            if step.error and smaller < size <= _LARGEST_UNSHRUNK:
                draft.call = whole
                draft.origins = {name: origin for name, origin in draft.origins.items() if origin != SHRUNK}
                step = self._find_step(draft.subject().build(), share_of_time=1)
            if step.error and enlarge_sizes_of_data(draft):
                step = self._find_step(draft.subject().build(), share_of_time=1)
            if step.error:
                self._prune(factory, has_trained=False)
            if step.error and step.stopped_in == "forward":
                raise step.error
        with self._journal.step("backward"):
            if step.error:
                raise step.error
            self._finish(factory)

    def _import(self) -> Any:
        try:
            self._draft.subject()
        except SystemExit:  # it parses the command line as it loads
            if not self._request["argv"]:
                raise
            self._draft.keys["argv"] = self._request["argv"]
            self._draft.subject()
        return self._draft.load(self._job["check"]["model"])

    def _find_step(self, model: Any, share_of_time: float) -> Step:
        deadline = time.monotonic() + (self._deadline - time.monotonic()) * share_of_time
        step = find_step(self._draft, model, self._request["options"], self._request["inputs"], deadline)
        self._draft.keys.update(step.keys)
        self._draft.keys["timeout"] = timeout_for(step.effort)
        self._facts.update(share=step.share, is_observed=step.is_observed)
        return step

    def _finish(self, factory: Any) -> None:
        """Leaves out the options that the model never reads, and the steps that it fails by design."""
        self._prune(factory, has_trained=True)
        subject = self._draft.subject()
        model = subject.construct()
        try:
            pickle.Pickler(_Nowhere()).dump(model)
        except Exception as error:
            said = re.sub(r" at 0x\w+|^[\w.]+: ", "", hide_secrets(first_line(error)))
            self._facts["skip"]["spawn"] = f"the model cannot be pickled: {said}"

    def _prune(self, factory: Any, *, has_trained: bool) -> None:
        draft = self._draft
        named = {each.name for each in named_parameters_of(factory)}
        has_tables = any(isinstance(part, dict) and len(part) > 1 for path, part in walk(draft.call) if len(path) > 1)
        if not has_tables and named.issuperset(draft.call["kwargs"]):
            return
        watching = WatchingMaker(self._job["box"], draft.device)
        try:
            subject = draft.subject(maker=watching)
            model = subject.build()
            expected = _outline(model)
            spared: set[str] = set()
            if has_trained:
                draft.subject().batch().through(model)
                with suppress(Exception):  # the check itself will say so
                    draft.subject().evaluate(model)
            else:  # a whole pass might read any option that the source names
                spared = words_in_source_of(model, _ATTRIBUTE_OR_KEY)
            call = {key: watching.pruned(part, spared) for key, part in draft.call.items()}
            known = named | words_in_source_of(model)
            call["kwargs"] = {name: each for name, each in call["kwargs"].items() if name in known}
            if call != draft.call and _outline(draft.subject(call).build()) == expected:
                draft.call = call
        except Exception:
            pass  # the check is only longer

    def report(self) -> dict[str, Any]:
        unknown = {path: "?" for path, part in walk(self._draft.call) if part == UNKNOWN}
        return {
            **self._facts,
            "keys": {**changed(self._draft.call, unknown), **self._draft.keys},
            "origins": self._draft.origins,
            "is_redirected": was_redirected(),
        }


class _Nowhere:
    def write(self, data: bytes) -> None:
        pass


def _outline(model: Any) -> list[tuple[str, Any]]:
    return [(name, tuple(each.shape)) for name, each in model.state_dict().items() if hasattr(each, "shape")]
