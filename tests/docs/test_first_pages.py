"""The README and the tutorial, with real torch from the index that this machine's uv uses."""

import pytest

from tests.docs.reader import follow
from tests.helpers.files import git
from tests.helpers.lab import REPOSITORY

pytestmark = [pytest.mark.index, pytest.mark.slow]

OLD_REPO = {
    "requirements.txt": "torch==1.1.0\nnumpy\n",
    "utils.py": """
        import numpy as np

        def grid(height, width):
            rows, columns = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
            return np.stack([columns, rows], -1).astype(np.float)
    """,
    "models/__init__.py": "",
    "models/net.py": """
        import torch
        from torch import nn

        import utils

        class FlowNet(nn.Module):
            def __init__(self, width):
                super().__init__()
                self.layers = nn.Sequential(
                    nn.Conv2d(6, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, 2, 3, padding=1)
                )

            def forward(self, first, second):
                flow = self.layers(torch.cat([first, second], 1))
                grid = torch.from_numpy(utils.grid(*first.shape[2:])).to(first)
                return nn.functional.grid_sample(second, grid + flow.permute(0, 2, 3, 1))
    """,
    "train.py": """
        import argparse
        from models.net import FlowNet

        parser = argparse.ArgumentParser()
        parser.add_argument("--width", type=int, default=64)
        model = FlowNet(parser.parse_args().width)
    """,
}


def test_readme(tmp_path, upstream, monkeypatch):
    with monkeypatch.context() as back_then:
        for who in ("AUTHOR", "COMMITTER"):
            back_then.setenv(f"GIT_{who}_DATE", "2019-05-01T12:00:00")
        repo = upstream("flow", OLD_REPO)
    lab = tmp_path / "lab"
    lab.mkdir()
    follow(REPOSITORY / "README.md", lab, stand_ins={"https://example.org/lab/flow.git": repo.url})
    assert git(lab / "external/flow", "status", "--porcelain", "--ignored") == ""


def test_tutorial(tmp_path):
    follow("tutorial/first-project.md", tmp_path)
    assert git(tmp_path / "colleague", "status", "--porcelain") == ""
