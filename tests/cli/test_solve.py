import pytest


def test_answer_says_why_newer_builds_lose(lab):
    said = lab("solve", "--gpu", "A100,Tesla V100-SXM2-32GB", "--driver=535.104.05", "--with=torchvision").stdout
    assert said.startswith("torch 2.14.1+cu126 is the best build")
    assert "torch==2.14.1 torchvision==0.29.1" in said
    assert "no kernels for V100" in said


def test_old_torch_comes_with_its_bounds(lab):
    answer = lab.json("solve", "--gpu=V100", "--python=3.8", "--torch=1.12.1", "--with=torchaudio", "--pypi-only")
    assert answer["best"] == "1.12.1+cu102"
    assert answer["packages"] == ["torch==1.12.1", "torchaudio==0.12.1", "numpy<2", "setuptools<70"]
    assert answer["rejected"]["1.12.1+cu113"] == ["not-on-pypi"]


def test_no_answer(lab):
    arguments = ["solve", "--gpu=RTX 2080 Ti", "--driver=535.183.01", "--python=3.9", "--torch===1.3.1"]
    said = lab.refuses(*arguments)
    assert all(text in said for text in ("no wheel for Python 3.9", "use Python 3.7", "use torch 1.7.1"))
    answer = lab.json(*arguments, status=1)
    assert (answer["best"], answer["usable"]) == (None, {})
    assert [each["change"] for each in answer["remedies"]] == ["python", "torch"]


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--gpu=RTX 4900", "did you mean"),
        ("--driver=12.2", "a CUDA version"),
        ("--torch=>>2", "not a version range"),
        ("--python=three", "not a version of Python"),
        ("--platform=linux-x64", "linux-x86_64"),
        ("--glibc=2.12", "from 2.17"),
    ],
)
def test_bad_input(lab, option, said):
    assert said in lab.refuses("solve", option, status=2)
