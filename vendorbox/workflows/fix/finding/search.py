"""Looks for one box's check: follows the leads in confined processes, and fits each candidate that they give."""

import logging
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from vendorbox.engine.checks import prepare_for_checks
from vendorbox.engine.options import Options
from vendorbox.errors import UsageError, nearest
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.checks import ModelCheck
from vendorbox.project.paths import Project
from vendorbox.runtime.cures import CURES
from vendorbox.smoke.gpu_skips import with_need_for_gpu
from vendorbox.smoke.jobs import Job
from vendorbox.smoke.local import one_by_one
from vendorbox.smoke.results import Result
from vendorbox.smoke.settings import SmokeSettings
from vendorbox.smoke.verdict import Outcome
from vendorbox.support.text import one_line
from vendorbox.survey.code_map import CodeMap, map_code
from vendorbox.survey.entry_modules import does_work, starts_a_run
from vendorbox.survey.models import FoundModel
from vendorbox.survey.ranking.roles import is_half_name
from vendorbox.survey.repo_files import list_repo_files
from vendorbox.workflows.fix.finding.candidates import Candidate, Candidates, Option
from vendorbox.workflows.fix.finding.leads import Lead, Leads
from vendorbox.workflows.fix.finding.main_model import class_name
from vendorbox.workflows.fix.remedies import Remedy

log = logging.getLogger(__name__)

_SECONDS = 170  # for all of one box's search, so that it has given up within three minutes
_SECONDS_FOR_A_LEAD = 25
_SECONDS_FOR_A_FIT = 90
_SECONDS_KEPT_FOR_A_FIT = 45
_SECONDS_OF_GRACE = 8  # for a process to report, after its own time is up
_MOST_FITS = 4
_MOST_HALVES = 3
REDIRECT = "cpu-redirect"


class Attempt(NamedTuple):
    """How far one candidate got. `found` is the report of runtime/checks/finding/fitting/fitter.py."""

    candidate: Candidate
    check: ModelCheck
    result: Result
    found: Mapping[str, Any]
    options: Mapping[str, Option]  # those that were known by then

    @property
    def progress(self) -> int:
        """How many of its steps have passed."""
        return sum(step.status == "passed" for step in self.result.steps)


class CheckSearch:
    """The search for one box. `run` may be called again after a remedy."""

    _attempts: list[Attempt]  # the best of each run
    _run_job: Callable[[Job], Outcome]  # during a run

    def __init__(
        self,
        project: Project,
        box: BoxSpec,
        folder: Path,
        options: Options,
        settings: SmokeSettings,
        wanted: str | None,
    ) -> None:
        self._project = project
        self._name = box.name
        self._options = options
        self._settings = replace(settings, profile=False)
        repo = list_repo_files(folder, box.roots)
        self._code = map_code(repo, box.roots, name=box.name)
        self._wanted = _chosen_model(wanted, self._code, box.name) if wanted else None
        self.leads = Leads(repo, self._code, [self._wanted] if self._wanted else self._code.likeliest)
        self._seconds_left = float(_SECONDS)
        self._deadline = 0.0
        self._needs_redirect = False
        self._folder = folder
        self._known_options: Mapping[str, Option] = {}
        self._attempts = []

    @property
    def has_a_model(self) -> bool:
        """Whether the box defines any network that could be its model."""
        return bool(self._wanted or self._code.likeliest)

    def is_worth_trying(self, remedy: Remedy, failure: Result) -> bool:
        """Whether to search again with a remedy. Most errors of the search come from its own guesses."""
        last_file = re.findall(r'File "(.*)"', failure.traceback)[-1:]
        is_a_librarys = any(re.search(r"(-packages|private)[/\\](?!torch[/\\])", each) for each in last_file)
        is_pointed_to = not remedy.is_guess or is_a_librarys or self.attempt_behind([failure]).progress == 0
        return is_pointed_to and self._seconds_left > 2 * _SECONDS_OF_GRACE

    def attempt_behind(self, results: Sequence[Result]) -> Attempt:
        """The attempt that a run's results came from."""
        (attempt,) = [each for each in self._attempts if each.result is results[0]]
        return attempt

    def other_halves(self, attempt: Attempt) -> list[str]:
        """The networks that an encoder or a decoder is trained with. Alone, it would be half of the model."""
        is_half = not self._wanted and is_half_name(class_name(attempt.candidate.model))
        importable = [
            each for each in attempt.candidate.others if self._code.graph.file_from_roots(each.partition(":")[0])
        ]
        return importable[:_MOST_HALVES] if is_half else []

    def turn_to(self, model: str) -> None:
        """Makes the next run look for the check of another model, in the time that is left."""
        self._wanted = _chosen_model(model, self._code, self._name)
        self._attempts = []

    def run(self) -> list[Result]:
        """Searches with the project as it is now.

        The one result passes if a whole check was found. There is none if every network turns out to be a part.
        """
        environment, found = prepare_for_checks(
            self._project, self._project.read_manifest(), self._options, [self._name]
        )
        box = found.box(self._name)
        self._deadline = time.monotonic() + self._seconds_left
        self._folder = box.overlay or box.path
        with one_by_one(box.python or environment.python, self._project.root, self._settings) as self._run_job:
            best = self._search_again() if self._attempts else self._search()
        if best is None or best.progress or not self._attempts:  # mending an import takes none of the search's time
            self._seconds_left = self._deadline - time.monotonic()
        if best is None:
            return []
        result = replace(best.result, cures=tuple(each for each in best.result.cures if each in box.cures))
        if result.status == "failed" and self._settings.device_type == "cpu":
            result = with_need_for_gpu(result, [], may_skip=True)
        self._attempts.append(best._replace(result=replace(result, target=environment.target_name)))
        return [self._attempts[-1].result]

    def _search_again(self) -> Attempt:
        """After a remedy. What a script built while the model could not even be imported is not to be trusted."""
        earlier = next((each for each in reversed(self._attempts) if each.progress), self._attempts[-1])
        attempt = self._fit(earlier.candidate, only_import=earlier.progress == 0)
        imports_at_last = earlier.progress == 0 and attempt.progress > 0
        return (self._search() if imports_at_last else None) or attempt

    def _search(self) -> Attempt | None:
        attempts: list[Attempt] = []
        candidates = Candidates(self._code, self.leads, self._trace, self._wanted)
        for candidate in candidates:
            call = (candidate.model, candidate.args, candidate.kwargs)
            if any(call == (each.candidate.model, each.candidate.args, each.candidate.kwargs) for each in attempts):
                continue
            self._known_options = candidates.options
            attempts.append(self._fit(candidate))
            is_settled = attempts[-1].result.status == "passed" or _is_beyond_arguments(attempts[-1])
            if is_settled or len(attempts) == _MOST_FITS or self._seconds_for(1) <= 0:
                break
        return max(attempts, key=lambda each: each.progress, default=None)

    def _seconds_for(self, most: float, sparing: float = 0) -> float:
        return min(most, self._deadline - time.monotonic() - _SECONDS_OF_GRACE - sparing)

    def _errand(self, check: ModelCheck, seconds: float, *, is_redirected: bool, **errand: Any) -> Outcome:
        check = replace(check, timeout=max(seconds, 0) + _SECONDS_OF_GRACE)
        search = {"seconds": seconds, **errand}
        trying = (REDIRECT,) if is_redirected else ()
        return self._run_job(Job(self._name, self._folder, check, self._settings, trying=trying, search=search))

    def _trace(self, lead: Lead) -> Mapping[str, Any]:
        seconds = self._seconds_for(_SECONDS_FOR_A_LEAD, sparing=_SECONDS_KEPT_FOR_A_FIT)
        if seconds <= 1:
            return {}
        log.info("  Watching what %s builds", one_line(lead.evidence.partition(", as ")[0]))
        likeliest = [class_name(each.model) for each in ([self._wanted] if self._wanted else self._code.likeliest)]
        outcome = self._errand(
            ModelCheck(name="search", model=""),
            seconds,
            is_redirected=True,
            errand="trace",
            likeliest=likeliest,
            **asdict(lead),
        )
        log.debug("%s", outcome.result.output)
        return outcome.found or {}

    def _is_a_script(self, path: str) -> bool:
        """Whether importing a file would start work, or bring in all that training needs."""
        module = self._code.graph.modules.get(path)
        if module is None:
            return False
        is_main = module.is_script and (path in self._code.trainers or does_work(module.source.text))
        return is_main or starts_a_run(module.source)

    def _fit(self, candidate: Candidate, *, only_import: bool = False) -> Attempt:
        check = ModelCheck(name="train-step", model=candidate.model, definitions_only=self._is_a_script(candidate.file))
        log.info(
            "  Trying %s%s",
            one_line(candidate.model),
            f", with the arguments of {one_line(candidate.source)}" if candidate.source else "",
        )
        outcome = self._errand(
            check,
            self._seconds_for(_SECONDS_FOR_A_FIT),
            is_redirected=self._needs_redirect,
            errand="fit",
            only_import=only_import,
            options={name: each.value for name, each in self._known_options.items()},
            **{key: getattr(candidate, key) for key in ("args", "kwargs", "inputs", "attributes", "argv")},
        )
        if not self._needs_redirect and re.search(CURES[REDIRECT].symptom, outcome.result.message):
            self._needs_redirect = True  # so many models do that it is not left to the remedies, which take longer
            return self._fit(candidate, only_import=only_import)
        return Attempt(candidate, check, outcome.result, outcome.found or {}, dict(self._known_options))


def _is_beyond_arguments(attempt: Attempt) -> bool:
    """Whether other arguments would meet the same failure."""
    is_for_gpu = with_need_for_gpu(attempt.result, [], may_skip=True).status == "skipped"
    return attempt.progress == 0 or is_for_gpu or attempt.result.cause == "missing-package"


def _chosen_model(wanted: str, code: CodeMap, box: str) -> FoundModel:
    module, _, name = wanted.partition(":")
    file = code.graph.file_from_roots(module)
    if not file or name.partition(".")[0] not in code.graph.modules[file].source.words:
        known = [each.model for each in code.models]
        hint = nearest(wanted, known, f"its likeliest model is {known[0]}" if known else "write --model models.net:Net")
        raise UsageError(f"box `{box}` has no `{wanted}`", hint=hint)
    # The name may only be imported there.
    homes = [
        each.path
        for each in code.models
        if each.model.endswith(f":{name}") and each.path in code.graph.closure([file]).files
    ]
    return FoundModel(wanted, (), file if file in homes or not homes else homes[0], "--model names it", is_part=False)
