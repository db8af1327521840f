import pytest

from vendorbox.smoke.results import Result, StepResult
from vendorbox.workflows.fix.failure import Failure
from vendorbox.workflows.fix.progress import has_surely_helped


def failed(*frames, message="Error"):
    trace = "".join(f'  File "{file}", line {line}, in <module>\n' for file, line in frames)
    return Result("old", "import", "failed", message=message, traceback=trace, steps=(StepResult("import", "failed"),))


@pytest.mark.parametrize(
    ("after", "is_further"),
    [
        (failed(("/box/net.py", 9)), True),
        (failed(("/box/net.py", 5), ("/box/parts.py", 1)), True),
        (failed(("/box/net.py", 2)), False),
        (failed(("/box/net.py", 5), ("/env/site-packages/lib/other.py", 1)), False),
        (failed(message="it crashed"), False),
    ],
)
def test_only_the_boxs_own_code_shows_progress(after, is_further):
    before = failed(("/box/net.py", 5), ("/env/site-packages/lib/core.py", 7))
    assert has_surely_helped([before], [after]) == is_further


def test_the_reason_in_the_manifest_holds_no_login():
    reason = Failure(failed(message="OSError: cannot reach https://me:hunter2@example.invalid/w.pt")).reason
    assert reason == "import: OSError: cannot reach https://example.invalid/w.pt"
