"""Arguments that no run gives, which are taken by name from the repo's options."""

import tomllib

import pytest

pytestmark = pytest.mark.torch

NET = """
    from torch import nn

    class Net(nn.Module):
        def __init__(self, hparams):
            super().__init__()
            self.hparams = hparams
            self.layer = nn.Linear(hparams.zeta, hparams.num_classes)
        def forward(self, x):
            return self.layer(x) * self.hparams.gain
"""
REPO = {
    "net.py": NET,
    "settings.py": """
        import absent_library
        def create():
            return absent_library.HParams(zeta=5, gain=2.0, epochs=90, num_classes=len(absent_library.LABELS))
    """,
    "train.py": """
        import torch
        from net import Net
        from settings import create
        model = Net(create())
        torch.optim.Adam(model.parameters())
    """,
    ".gitmodules": "path = other",
    "other/config.json": '{"zeta": 7, "num_classes": 3, "flows": 12}',
}
OPTIONS = {"zeta": 5, "gain": 2.0, "num_classes": 10}


def test_the_repos_own_options_are_taken_and_the_comment_says_from_where(finding):
    finding.fix(REPO)
    assert finding.checks[0]["kwargs"] == {"hparams": {"_attrdict_": OPTIONS}}
    said = "Arguments: matched by name to the repo's options. From settings.py: gain, zeta. Guessed: num_classes."
    assert said in finding.unwrapped
    comments = [line for line in finding.text.splitlines() if line.startswith("# ")]
    assert all(25 < len(line) <= 75 for line in comments)


def test_a_failed_attempt_keeps_only_the_options_that_the_model_may_read(finding):
    finding.fix({**REPO, "net.py": NET.replace("return self.layer(x)", "return 1 / 0")}, status=1)
    (attempt,) = [each["value"] for each in finding.report["fixes"] if each["key"] == "smoke"]
    assert tomllib.loads(attempt)["kwargs"] == {"hparams": {"_attrdict_": OPTIONS}}
