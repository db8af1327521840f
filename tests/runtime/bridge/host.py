"""Runs a test's body in a lab's interpreter that stays up, since two torches take seconds to start."""

import importlib
import inspect
import json
import os
import subprocess
import sys
import sysconfig
import traceback
from pathlib import Path

import pytest

IN_LAB = "VENDORBOX_TEST_HOSTED" in os.environ


class Host:
    def __init__(self, project):
        # Last on the path, so that they bring pytest and the tests, and hide nothing.
        borrowed = [sysconfig.get_path("purelib"), str(Path(__file__).parents[3])]
        code = f"import sys; sys.path += {borrowed!r}; from tests.runtime.bridge.host import serve; serve()"
        variables = {name: value for name, value in os.environ.items() if not name.startswith(("VENDORBOX", "PYTHON"))}
        self._process = subprocess.Popen(
            [project.python, "-c", code],
            cwd=project.root,
            env={**variables, "VENDORBOX_TEST_HOSTED": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, body):
        print(body.__module__, body.__name__, file=self._process.stdin, flush=True)
        if failure := json.loads(self._process.stdout.readline() or '"the lab\'s process died"'):
            pytest.fail(failure, pytrace=False)

    def close(self):
        self._process.communicate(timeout=60)


def hosted(fixture):
    def decorate(body):
        def test(**fixtures):
            fixtures[fixture].run(body)

        test.__signature__ = inspect.Signature([inspect.Parameter(fixture, inspect.Parameter.KEYWORD_ONLY)])
        return body if IN_LAB else test

    return decorate


def serve():
    verdicts = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        module, name = line.split()
        failure = None
        try:
            getattr(importlib.import_module(module), name)()
        except BaseException:
            failure = traceback.format_exc()
        print(json.dumps(failure), file=verdicts, flush=True)
