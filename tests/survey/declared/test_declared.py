"""Dependency files as people really save them."""

import tomllib
from pathlib import Path

import pytest

from vendorbox.survey.declared.discovery import read_declared
from vendorbox.survey.repo_files import list_repo_files

CASES = sorted(Path(__file__).with_name("depfiles").glob("*/expected.toml"))
CONDA = "name: x\r\ndependencies:\r\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60))


def declared(folder):
    found = read_declared(list_repo_files(folder))
    versions = {key: found.versions[key].value for key in ("torch", "python", "cuda") if key in found.versions}
    return {"requires": sorted(name for name, each in found.packages.items() if not each.is_optional), **versions}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.parent.name)
def test_case(case):
    assert declared(case.parent) == tomllib.loads(case.read_text("utf-8"))


@pytest.mark.parametrize(
    ("name", "text", "requires", "versions"),
    [
        (
            "requirements.txt",
            "Package Version\n------- -------\npip 20.1\nnumpy   1.19.5\ntorch 1.7.1+cu110",
            "numpy",
            "==1.7.1 - 11.0",
        ),
        (
            "requirements.txt",
            "# Name Version Build\nlibpng 1.6 hbc8_0\npython 3.8.5 h75_1\nlibrosa 0.8.0 pypi_0 pypi",
            "librosa",
            "- 3.8 -",
        ),
        (
            "requirements.txt",
            "@EXPLICIT\nhttps://c.example.org/l/pytorch-1.4.0-py3.7_cuda10.1.243_0.tar.bz2",
            "",
            "==1.4.0 - 10.1",
        ),
        (
            "requirements.txt",
            "scipy==1.2 \\\n  --hash=sha256:ab \\\n  --hash=sha256:cd\n-e .\n-c limits.txt\nh5py#data",
            "h5py scipy",
            "",
        ),
        (
            "Requirements.txt",
            "You will need these\n- PyTorch >= 1.2\n* scipy (1.3)\nPython 3.6+\ntqdm, h5py\nyacs=0.1",
            "h5py scipy tqdm yacs",
            ">=1.2 3.6 -",
        ),
        (
            "requirements.txt",
            "pip install einops timm==0.3.2\n'ftfy'\nnumpy\xa0≥\xa01.1\rsix;python_version<'3'",
            "einops ftfy numpy six timm",
            "",
        ),
        (
            "requirements.txt",
            "nvidia-cudnn-cu12==8.9\ntriton==2.1\nargparse\nmkl-fft==1.3\ntorch>=1.4,<2",
            "",
            ">=1.4,<2 - -",
        ),
        ("requirements.txt", "torch===nightly\ntorchvision===x", "", ""),
        ("environment.yml", "name: x\rdependencies:\r  - scipy\r", "scipy", ""),
        ("requirements/dev.txt", "pytest", "", ""),
        (
            "env.yml",
            CONDA + "\t- python=3.10\r\n\t- pytorch>=1.9,<2\r\n\t- numpy 1.21.*\r\n\t- pip:\r\n\t\t- lpips",
            "lpips numpy",
            ">=1.9,<2 3.10 -",
        ),
        ("conda.yaml", CONDA + "  - scipy\r\n - broken: [\r\n  - h5py", "h5py scipy", ""),
        (
            "setup.cfg",
            "[options]\ninstall_requires =\n  scipy # x\n  torch>=1.8\n[options.extras_require]\na = six",
            "scipy",
            ">=1.8 - -",
        ),
        ("pyproject.toml", '[project]\ndependencies = ["scipy"]\noptional-dependencies.a = ["six"]', "scipy", ""),
        (
            "pyproject.toml",
            '[tool.poetry.dependencies]\npython = "^3.8"\ntorch = "1.9.0"\nrich = "*"',
            "rich",
            "==1.9.0 3.8 -",
        ),
        (
            "setup.py",
            "A = ['six']\nA += ['av']\nA.append('rich')\nsetup(**dict(install_requires=A + 'h5py\\nyacs'.split()))",
            "av h5py rich six yacs",
            "",
        ),
        ("setup.py", "print 'x'\nsetup(install_requires=['six', 'av'])", "av six", ""),
        (
            "Dockerfile",
            "ARG V=1.6.0\nFROM pytorch/pytorch:${V}-cuda10.1-devel\nRUN pip install -U \\\n  av && apt install vim",
            "av",
            "==1.6.0 - 10.1",
        ),
        (
            "README.md",
            "Tested with Python 3.7 and PyTorch 1.2.\n\nRun `pip install av` first, or pip install six and go.",
            "av six",
            "==1.2 3.7 -",
        ),
        (
            "README.md",
            "```\nconda create -n env python=3.8\nconda install pytorch=1.7.1 cudatoolkit=11.0 scipy -c pytorch\n```",
            "scipy",
            "==1.7.1 3.8 11.0",
        ),
    ],
)
def test_other_ways_to_say_it(tmp_path, name, text, requires, versions):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(text.encode())
    stated = {
        key: value for key, value in zip(("torch", "python", "cuda"), versions.split(), strict=False) if value != "-"
    }
    assert declared(tmp_path) == {"requires": requires.split(), **stated}


def test_nothing_outside_the_repo_is_read_and_nothing_is_endless(tmp_path):
    (repo := tmp_path / "repo").mkdir()
    (tmp_path / "secret.txt").write_text("leaked")
    (repo / "linked.txt").symlink_to(tmp_path / "secret.txt")
    (repo / "loop").symlink_to(repo)
    (repo / "more.txt").write_text("-r requirements.txt\nsix")
    (repo / "environment.yml").write_text(BOMB + "dependencies: [*a59]")
    outside = ["../secret.txt", tmp_path / "secret.txt", "linked.txt", "https://example.org/r.txt", "more.txt"]
    lines = [*(f"-r {name}" for name in outside), "-i https://example.org/simple", f"own @ {tmp_path.as_uri()}"]
    (repo / "requirements.txt").write_text("\n".join(lines))
    found = read_declared(list_repo_files(repo))
    assert [str(each.requirement) for each in found.packages.values()] == ["six", "own"]
    assert sum("is not read" in note for note in found.repo.notes) == 4
    assert any("too many YAML aliases" in note for note in found.repo.notes)
