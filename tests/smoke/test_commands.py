"""`command` checks, and the synthetic data that they and scripts get."""

import random
import sys

import pytest

TRAIN = """
    import os, random, sys, utils
    assert (utils.WHO, sys.argv[1:]) == ("a", ["--device=cpu", "$HOME; {x}"])
    open("utils.py", "w").close()
    open(os.path.dirname(utils.__file__) + "/out.log", "w").close()
    print(random.random())
"""


def test_command_runs_as_the_box_in_its_copy(bench, runtime_python):
    bench.write(
        {"a/tools/train.py": TRAIN, "a/utils.py": "WHO = 'a'", "utils.py": "", "beside.py": "import utils; utils.WHO"}
    )
    checks = {
        "script": 'command = ["tools/train.py", "--device={device}", "$HOME; {x}"]',
        "module": 'command = ["-m", "tools.train", "--device=cpu", "$HOME; {x}"]',
        "shell": """command = ["sh", "-c", "python tools/train.py --device=cpu '$HOME; {x}'"]""",
        "the lab's": 'command = ["beside.py"]',
    }
    results = list(bench.smoke(checks, python=runtime_python).values())
    assert [each.steps("passed") for each in results] == [["command", "finite"]] * 4, results
    assert {float(each["output"]) for each in results[:3]} == {random.Random(0).random()}
    assert (bench.read("a/utils.py"), list(bench.root.rglob("out.log"))) == ("WHO = 'a'", [])


def test_command_that_fails(bench):
    scripts = {
        "missing": ("import visdom", "missing-package"),
        "plain": ("raise SystemExit('no data')", None),
        "abort": ("import os; os.abort()", "crash"),
        "nan": ("print('step 1 loss: 0.7\\nstep 2 loss: nan')", "non-finite-loss"),
        "download": ("import urllib.request as u; u.urlopen('http://example.invalid')", "network-access"),
        "hang": ("import time\ntime.sleep(600)", "timeout"),
    }
    bench.write({f"a/{name}.py": text for name, (text, _) in scripts.items()})
    checks = {name: f'command = ["{name}.py"]' + "\ntimeout = 3" * (name == "hang") for name in scripts}
    results = bench.smoke(checks | {"absent": 'command = ["nowhere"]'}, python=sys.executable)
    assert {name: results[name]["cause"] for name in scripts} == {name: cause for name, (_, cause) in scripts.items()}
    assert {each["status"] for each in results.values()} == {"failed"}
    assert results["missing"]["missing_module"] == "visdom"
    assert results["plain"]["message"] == "the command exited with status 1\nno data"
    assert 'hang.py", line 2' in results["hang"]["traceback"]


HELPERS = """
    import json, h5py, torch, torchvision
    from vendorbox import synthetic

    def check(device):
        assert synthetic.images(height=8).shape == (2, 3, 8, 32)
        clips = synthetic.video_clips(frames=4)
        assert clips.shape == (2, 3, 4, 32, 32) and torch.equal(clips[:, :, 0, :, 1:], clips[:, :, 1, :, :-1])
        objects = synthetic.boxes(50, classes=4, height=20, width=30)
        last_pixels = torchvision.ops.masks_to_boxes(objects["masks"])
        assert torch.equal(last_pixels + torch.tensor([0, 0, 1, 1]), objects["boxes"])
        assert set(objects["labels"].tolist()) == {1, 2, 3}
        cloud = synthetic.point_clouds(features=2)
        assert cloud.shape == (2, 256, 5) and torch.allclose(cloud[..., :3].norm(dim=2), torch.tensor(1.0))
        assert set(synthetic.token_ids(9, vocabulary=4).flatten().tolist()) == {1, 2, 3}
        matrix = synthetic.sparse_matrix(40, 30, 0.1)
        assert matrix.is_coalesced() and matrix.to_dense().sum(1).min() > 0 and 100 < len(matrix.values()) <= 120

        folder = torchvision.datasets.ImageFolder("data/train")
        assert (len(folder), len(folder.classes), folder[0][0].size) == (6, 3, (16, 32))
        document = json.loads((synthetic.coco("coco", count=2) / "annotations.json").read_text())
        assert len(document["annotations"]) == 4
        assert torchvision.io.read_image("coco/images/" + document["images"][0]["file_name"]).shape == (3, 64, 64)
        with h5py.File("data/clips.h5") as file:
            assert (file["a/b"].shape, str(file["a/b"].dtype), file["a/b"][:].max()) == ((50, 2), "uint8", 4)
"""


@pytest.mark.torch
def test_synthetic_data_and_the_real_data_that_it_stands_in_for(bench, tmp_path):
    (real := tmp_path / "real/train/precious").mkdir(parents=True)
    bench.write({"check.py": HELPERS, "a/nets.py": ""})
    (bench.root / "a/data").symlink_to(tmp_path / "real")
    keys = """script = "check.py"
        data."data/train" = { make = "image_folder", classes = 3, per_class = 2, width = 16 }
        data."data/clips.h5" = { make = "hdf5", arrays."a/b" = { shape = [50, 2], dtype = "uint8", high = 5 } }"""
    result = bench.smoke({"helpers": keys})["helpers"]
    assert result["status"] == "passed", result["traceback"]
    assert sorted((tmp_path / "real").rglob("*")) == [real.parent, real]


def test_helper_names_the_library_that_it_lacks(bench, bare_python):
    result = bench.smoke({"x": 'command = ["true"]\ndata.x = { make = "coco" }'}, python=bare_python)["x"]
    assert (result["cause"], result["missing_module"]) == ("missing-package", "PIL")
    assert "--package pillow" in result["message"]
