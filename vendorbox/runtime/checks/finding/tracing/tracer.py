"""Runs one lead to a box's model: a script, a snippet of code, or the functions of a module."""

from __future__ import annotations

import inspect
import os
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

from vendorbox.runtime.checks.finding.cheap_weights import unfilled_weights
from vendorbox.runtime.checks.finding.guesses import asks_for_weights
from vendorbox.runtime.checks.finding.tracing.guards import Guard, guard_statements
from vendorbox.runtime.checks.finding.tracing.recorder import Recorder
from vendorbox.runtime.checks.finding.tracing.stage import accept_any_command_line, require_nothing_of_click, set_stage
from vendorbox.runtime.checks.finding.tracing.unknown import Unknown
from vendorbox.runtime.checks.journal import CheckJournal
from vendorbox.runtime.checks.kinds.model.making.weights import do_without_weights
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.sandbox import authors, router
from vendorbox.runtime.sandbox.importlib_bootstrap import hooks
from vendorbox.runtime.sandbox.importlib_bootstrap.guard import guard
from vendorbox.runtime.sandbox.importlib_bootstrap.loader import BoxLoader


def trace(job: Job, journal: CheckJournal) -> NoReturn:
    """Runs the lead until it calls a model, ends or runs out of time. Then it reports, and ends the process."""
    tracer = _Tracer(job, journal)
    timer = threading.Timer(job["search"]["seconds"], tracer.finish)
    timer.daemon = True
    timer.start()
    with suppress(BaseException), unfilled_weights():
        tracer.run()
    tracer.finish()


class _Tracer:
    def __init__(self, job: Job, journal: CheckJournal) -> None:
        self._job = job
        self._lead = job["search"]
        self._journal = journal
        self._namespace = router.enter(job["box"])
        self._path = os.path.join(job["scratch"] if self._lead["code"] else job["copy"], self._lead["file"])
        self._recorder = Recorder(job["copy"], self._path, self._lead["likeliest"], self._plain_name, self.finish)
        self._options: list[Any] = []
        self._factory: str | None = None
        self._finishing = threading.Lock()

    def run(self) -> None:
        lead, namespace = self._lead, self._namespace
        Guard(self._recorder.is_building)
        set_stage(self._job["scratch"])
        do_without_weights(lambda _: None)
        config = lead["config"] and os.path.join(self._job["copy"], lead["config"])
        accept_any_command_line(config, self._options.append)
        router.start().when_imported("click", require_nothing_of_click)
        namespace.rewrite = guard_statements
        namespace.owns_process = True
        guard.enabled = False
        sys.argv[:] = [self._path, *lead["argv"]]
        os.chdir(os.path.join(self._job["copy"], lead["folder"]))
        if lead["module"] and lead["factories"]:
            self._call_factories(vars(hooks.import_module(namespace, lead["module"])))
        elif lead["factories"]:
            self._call_factories(self._run_file("hubconf"))
        else:
            self._run_file("__main__")

    def _run_file(self, name: str) -> dict[str, Any]:
        if self._lead["code"]:
            with open(self._path, "w", encoding="utf-8") as file:
                file.write(self._lead["code"])
        self._namespace.add_script_folder(os.getcwd())
        if not self._lead["code"] and not self._lead["module"]:
            self._namespace.add_script_folder(os.path.dirname(self._path))
        authors.scripts[authors.MAIN] = authors.scripts[self._path] = self._namespace
        loader = BoxLoader("__main__", self._path, self._namespace)
        main = sys.modules["__main__"] = type(sys)(name)
        vars(main).update(__file__=self._path, __loader__=loader)
        if self._lead["module"]:  # as with `python -m`
            package = self._lead["module"].rpartition(".")[0]
            main.__package__ = hooks.import_module(self._namespace, package).__name__ if package else None
        exec(loader.prepare(vars(main)), vars(main))
        return vars(main)

    def _call_factories(self, scope: dict[str, Any]) -> None:
        """Calls each of the named functions, until one has built a network."""
        for name in self._lead["factories"]:
            with suppress(Exception):
                kwargs: dict[str, Any] = {}
                for each in inspect.signature(scope[name]).parameters.values():
                    if asks_for_weights(each.name) and each.default is True:
                        kwargs[each.name] = False
                    elif each.default is each.empty and each.kind == each.POSITIONAL_OR_KEYWORD:
                        kwargs[each.name] = Unknown.named(each.name)
                scope[name](**kwargs)
            if self._recorder.has_built():
                self._factory = name
                return

    def _plain_name(self, module: str) -> str:
        if module == "__main__":
            return str(self._lead["module"] or os.path.splitext(os.path.basename(self._path))[0])
        return self._namespace.plain_name(module)

    def finish(self) -> NoReturn:
        self._finishing.acquire()  # the timer and the script may both get here
        try:
            given = {name: value for each in self._options for name, value in vars(each).items()}
            options = self._recorder.describer.table(given)
            sightings = self._recorder.sightings()
            self._journal.write(found={"sightings": sightings, "options": options, "factory": self._factory})
            self._journal.write(done=True)
        finally:
            os._exit(0)  # no `except` of the script's can hold this up
