"""Hints lead to `smoke --fix` before it has run, and elsewhere afterwards."""

import sys

import pytest

from vendorbox.diagnosis import CAUSES
from vendorbox.smoke.hints import hint_for
from vendorbox.smoke.results import Result
from vendorbox.workflows.fix.last_hints import with_last_hint

HINTS = [
    *((id, each.fix) for id, cause in CAUSES.items() for each in (cause, *cause.cases) if "--fix" in each.fix),
    ("nothing-to-check", hint_for("nothing-to-check", "")),
    ("extension-not-built", "Box `b` is not compiled yet: run `smoke --fix`, or take `deferred` out of its `build`."),
]


@pytest.mark.parametrize(("cause", "hint"), HINTS)
def test_something_else_is_left(cause, hint):
    last = with_last_hint(Result("old", "import", "failed", cause, hint=hint)).hint
    assert "--fix" not in last
    assert last[0].isupper()
    assert last.endswith(".")


@pytest.mark.parametrize(
    "error",
    [
        "RuntimeError('Found no NVIDIA driver on your system.')",
        "AssertionError('Torch not compiled with CUDA enabled')",
    ],
)
def test_cuda_on_a_cpu(lab, error):
    manifest = '[boxes.old]\npath = "old"\n[[boxes.old.smoke]]\nimport = ["net"]'
    lab.write({"vendorbox.toml": manifest, "old/net.py": f"raise {error}"})
    before, after = (lab("smoke", *more, "--env", sys.executable, status=1).stdout for more in ([], ["--fix"]))
    assert "Run `vendorbox smoke --fix`, which tries the cure cpu-redirect" in before
    assert "smoke --fix" not in after
    assert "needs_gpu = true" in after
