import re
import sys
import tomllib

import pytest

from tests.helpers import pythons

MANIFEST = '[boxes.old]\npath = "old"\ncures = ["imp"]  # mine\n\n# about the check\n[[boxes.old.smoke]]\n'
CHAIN = """
    import argparse, numpy as np, torch
    from torch._six import inf

    class Net(torch.nn.Linear):
        def __init__(self):
            super().__init__(4, 4)
            torch.save(argparse.Namespace(scale=np.float(2)), "options.pt")
            self.scale = torch.load("options.pt").scale
        def forward(self, x):
            return (super().forward(x) + torch.ones(4).cuda()).t().view(-1) * self.scale
        def never_called(self, images):
            return torch.symeig(images), images.next()
"""


def box(lab):
    return tomllib.loads(lab.read("vendorbox.toml"))["boxes"]["old"]


def fixes(done):
    return [(each["status"], each["value"]) for each in done["fixes"]]


@pytest.mark.torch
@pytest.mark.slow
def test_a_chain_five_deep_clears_in_one_command(lab):
    lab.write({"vendorbox.toml": MANIFEST + 'model = "net:Net"\ninputs = [{ shape = [2, 4] }]', "old/net.py": CHAIN})
    (result,) = lab.json("smoke", "--fix", "--env", pythons.torch_python())["results"]
    assert box(lab)["cures"] == [
        "imp",
        "torch-six",
        "numpy-aliases",
        "torch-load-objects",
        "cpu-redirect",
        "view-reshape",
    ]
    text = lab.read("vendorbox.toml")
    assert "\"torch-six\",  # model: ModuleNotFoundError: No module named 'torch._six'" in text
    assert "# mine" in text
    assert "\n# about the check\n[[" in text
    assert [("not on a second" in each, "CPU redirect" in each) for each in result["warnings"]] == [
        (True, False),
        (False, True),
    ]


@pytest.mark.slow
def test_package_root_and_private_older_library(lab, index):
    index.wheel("tqdm", "4.0")
    index.wheel("my-extras", "1.0", files={"xtr.py": ""})
    index.wheel("timm", "0.3.2", files={"timm/__init__.py": "from collections import Mapping\ndef create(old): pass"})
    index.wheel("timm", "1.0", files={"timm/__init__.py": "def create(): pass"})
    files = {"old/net.py": "import tqdm, helper, xtr, timm\ntimm.create(old=1)", "old/lib/helper.py": ""}
    lab.write(
        {"vendorbox.toml": MANIFEST + 'import = ["net"]', "old/requirements.txt": "timm==0.3.2\nmy-extras", **files}
    )
    lab("sync")
    lab("smoke", "--fix")
    assert {key: box(lab)[key] for key in ("roots", "requires", "private", "cures")} == {
        "roots": [".", "lib"],
        "requires": ["tqdm", "my-extras"],  # the shared timm helped, until the private one made it needless
        "private": ["timm==0.3.2"],
        "cures": ["imp", "stdlib-moved"],
    }
    assert "timm" not in lab.installed
    lab("lock", "--check")


def test_what_does_not_help_leaves_no_trace(lab, index):
    index.wheel("timm", "0.3.2")
    index.wheel("timm", "1.0")
    lab.write({"old/net.py": "import timm\ntimm.never_was", "old/requirements.txt": "timm==0.3.2"})
    lab.write({"vendorbox.toml": MANIFEST.replace("cures", 'requires = ["timm"]\ncures') + 'import = ["net"]'})
    lab("sync")
    before = lab.snapshot()
    shown = lab("smoke", "--fix", status=1).stdout
    assert "a private timm==0.3.2 did not help\n  nothing is left to try" in shown
    assert lab.snapshot() == before
    assert lab.json("status")["synced"]


def test_a_stub_needs_consent_and_nothing_is_guessed_or_put_into_the_users_environment(lab, index):
    lab.write({"vendorbox.toml": MANIFEST + 'import = ["net"]', "old/net.py": "import mystery, visdom"})
    arguments = ["smoke", "--fix", "--env", sys.executable]
    assert fixes(lab.json(*arguments, status=1)) == [("proposed", "mystery")]
    assert "stubs" not in box(lab)
    assert re.search(r"pip install .*visdom`", lab(*arguments, "--allow", "stub:mystery", status=1).stdout)
    assert (box(lab)["stubs"], index.requests) == (["mystery"], [])
    assert "did you mean `torch-load-any`" in lab.refuses(*arguments, "--allow", "torch-load-all", status=2)


@pytest.mark.torch
@pytest.mark.slow
def test_a_checkpoint_runs_code_only_by_consent(lab):
    code = "import fractions, torch\ntorch.save(fractions.Fraction(1), 'x.pt')\ntorch.load('x.pt')"
    lab.write({"vendorbox.toml": MANIFEST + 'import = ["net"]', "old/net.py": code})
    arguments = ["smoke", "--fix", "--env", pythons.torch_python()]
    assert ("proposed", "torch-load-any") in fixes(lab.json(*arguments, status=1))
    assert box(lab)["cures"] == ["imp"]
    lab(*arguments, "--allow=torch-load-any")
    assert box(lab)["cures"] == ["imp", "torch-load-any"]
