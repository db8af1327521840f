import pytest

from tests.helpers.files import write_tree
from vendorbox.sources.condition import in_full
from vendorbox.sources.overlay.sorting import OTHER, OUTPUT, SECRET, left_out

KEY = "hf_" + "a" * 34
UPSTREAM = {
    "train.py": "",
    "leaky.py": f"TOKEN = '{KEY}'\n",
    "labels.txt": "",
    ".env": "",
    "results/plot.py": "",
    "results/table.csv": "",
    "best.pth": "",
    "secrets.py": "",
    "demo.ipynb": "",
}


@pytest.mark.parametrize(
    ("files", "reasons"),
    [
        ({"net.py": "", "ops/k.cu": "", "run.sh": "", "NOTES.md": "", "requirements-dev.txt": ""}, {}),
        ({"big.yaml": "", "configs/new/big.json": "", "labels.txt": "cat"}, {}),
        ({"results/more.py": "", "results/plot.py": "x"}, {}),
        ({"mynet/__init__.py": "", "mynet/w.pth": ""}, {"mynet/w.pth": OUTPUT}),
        ({"checkpoint/__init__.py": "", "checkpoint/saving.py": ""}, {}),
        ({"leaky.py": UPSTREAM["leaky.py"] + "x = 1\n"}, {}),
        ({"train.py": f"login('{KEY}')"}, {"train.py": SECRET}),
        ({".env": "A=1", "id_rsa": "", "secrets.yaml": ""}, dict.fromkeys([".env", "id_rsa", "secrets.yaml"], SECRET)),
        ({"secrets.py": "PW = 'x'"}, {"secrets.py": SECRET}),
        ({"demo.ipynb": "#\n" * (1 << 20) + KEY}, {"demo.ipynb": SECRET}),
        ({"best.pth": "x", "results/table.csv": "x"}, {"best.pth": OUTPUT, "results/table.csv": OUTPUT}),
        ({"metrics.json": "", "hparams.yaml": ""}, {"metrics.json": OUTPUT, "hparams.yaml": OUTPUT}),
        ({"wandb/run/code/train.py": ""}, {"wandb/run/code/train.py": OUTPUT}),
        ({"lightning_logs/v0/config.yaml": ""}, {"lightning_logs/v0/config.yaml": OUTPUT}),
        ({"try3/config.yaml": "", "try3/loss.csv": ""}, {"try3/config.yaml": OUTPUT, "try3/loss.csv": OTHER}),
        ({"predictions.json": "", "huge.py": "#" * (2 << 20)}, {"predictions.json": OTHER, "huge.py": OTHER}),
    ],
)
def test_what_a_patch_leaves(tmp_path, files, reasons):
    base, checkout = write_tree(tmp_path / "base", UPSTREAM), write_tree(tmp_path / "box", UPSTREAM | files)
    assert left_out(files, checkout, base, is_upstream=True) == reasons


def test_a_secret_that_is_taken_out_of_a_folder_of_ones_own_is_in_no_patch(tmp_path):
    base = write_tree(tmp_path / "base", UPSTREAM)
    checkout = write_tree(tmp_path / "box", {"leaky.py": "TOKEN = None"})
    reasons = left_out([".env", "leaky.py", "labels.txt", "train.py"], checkout, base, is_upstream=False)
    assert reasons == {".env": SECRET, "leaky.py": SECRET, "labels.txt": OTHER}


def test_every_file_is_named_except_in_a_data_set():
    images = [f"data/train/{label}/{number}.jpg" for label in range(101) for number in range(2)]
    names = ["a", "b", "c", "d", "data/.env", *images]
    assert in_full(names) == "a, b, c, d, data/.env, 202 files in data/train/"
