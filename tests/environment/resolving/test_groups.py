"""Dependency groups and extras in a project with no uv.lock."""

import re

import pytest

from tests.helpers.packages import project_table
from vendorbox.project.lock import format_lock, parse_lock

TORCH = {"torch", "torchvision"}


@pytest.fixture(autouse=True)
def packages(lab, index):
    for name in ("helper", "plotter", "linter", "socks"):
        index.wheel(name, "1.0")
        index.wheel(name, "2.0")
    index.wheel("checker", "1.0", ["helper<2", "linter"])
    index.wheel("fetcher", "1.0", ['socks; extra == "socks"'])
    lab.write({"vendorbox.toml": '[project]\npython = "3.11"\ntorch-index = "pypi"\n[targets.default]\n'})


def declare(lab, more, requires=("helper",)):
    lab.write({"pyproject.toml": project_table("lab", requires, more)})


def exported(lab, *options):
    return set(re.findall(r"(?m)^(\w+)==", lab("export", "--format", "requirements", *options).stdout)) - TORCH


def test_all_are_locked_together_and_installed_as_asked(lab):
    parts = """
        [project.optional-dependencies]
        plots = ["plotter"]
        [dependency-groups]
        dev = [{ include-group = "Test" }]
        test = ["checker", "fetcher[socks]"]
    """
    declare(lab, parts, ["helper", "fetcher"])
    lab("sync")
    assert set(lab.installed) - TORCH == {"helper", "fetcher", "checker", "linter", "socks"}
    assert lab.installed["helper"] == "1.0"
    assert exported(lab) == {"helper", "fetcher"}
    locked = lab.read("vendorbox.lock")
    lab("sync", "--no-dev", "--extra", "plots")
    assert lab.read("vendorbox.lock") == locked
    assert lab.installed["helper"] == "1.0"
    lab("add", "--package", "linter")  # which keeps the selection
    assert set(lab.installed) - TORCH == {"helper", "fetcher", "plotter", "linter"}


@pytest.mark.slow
def test_plain_sync_goes_back_to_the_defaults_and_exports_take_what_is_named(lab):
    declare(lab, '[project.optional-dependencies]\nplots = ["plotter"]\n[tool.uv]\ndev-dependencies = ["linter"]')
    for _ in range(2):
        lab("sync")
    lab("sync", "--all-extras")
    assert lab.json("status")["synced"]
    assert lab.json("sync")["packages"]["removed"] == ["plotter"]
    assert exported(lab, "--extra", "plots") == {"helper", "plotter"}
    assert exported(lab, "--group", "dev") == {"helper", "linter"}
    assert "`plots`" in lab.refuses("sync", "--extra", "plot", status=2)
    lab("sync", "--extra", "plots")
    lab.edit("pyproject.toml", 'plots = ["plotter"]', "")
    lab("add", "--package", "socks")
    assert set(lab.installed) - TORCH == {"helper", "linter", "socks"}


@pytest.mark.slow
def test_conflicting_extras_are_locked_apart(lab):
    extras = """
        [project.optional-dependencies]
        old = ["helper<2", "torch<2.16"]
        new = ["helper>=2", "plotter"]
        [dependency-groups]
        dev = ["linter"]
    """
    declare(lab, extras)
    said = lab("lock", status=1).stderr
    assert "extra `old` of pyproject.toml requires helper<2" in said
    assert "`conflicts`" in said
    declare(lab, extras + '[tool.uv]\nconflicts = [[{ extra = "old" }, { extra = "new" }]]')
    assert "torch 2.14.1" in lab("sync", "--extra", "old").stdout
    assert lab.installed == {"helper": "1.0", "linter": "2.0", "torch": "2.14.1", "torchvision": "0.29.1"}
    assert "differs from the lock" not in lab("doctor", status=None).stdout
    lab("sync", "--locked", "--extra", "new", "--no-dev")
    assert lab.installed == {"helper": "2.0", "plotter": "2.0", "torch": "2.16.0", "torchvision": "0.29.2"}
    assert "extra `new` with extra `old`" in lab.refuses("sync", "--all-extras", status=2)
    assert format_lock(parse_lock(lab.read("vendorbox.lock"))) == lab.read("vendorbox.lock")
    lab("bundle", lab.root.parent / "both.zip")


@pytest.mark.slow
def test_extra_that_a_target_cannot_have_stops_nothing_else(lab, index):
    index.sdist("flash", "1.0", {"setup.py": "import torch"})
    index.wheel("setuptools", "1.0")
    index.wheel("kernels", "1.0", tag="py3-none-manylinux_2_17_x86_64")
    lab.append('[targets.mac]\nplatform = "macos-arm64"')
    parts = """
        [project.optional-dependencies]
        fast = ["flash"]
        cuda = ["kernels"]
        [dependency-groups]
        docs = ["plotter"]
        [tool.uv.dependency-groups]
        docs.requires-python = ">=3.13"
    """
    declare(lab, parts)
    assert "extra `fast` is left out of the lock" in lab("sync", "--extra", "cuda").stderr
    assert [each["left-out"] for each in lab.lock["sets"]] == [
        ["extra:fast", "group:docs"],
        ["extra:cuda", "extra:fast", "group:docs"],
    ]
    assert "extra `fast` is not locked" in lab.refuses("sync", "--extra", "fast")
    assert "left out" not in lab("add", "--package", "linter").stderr
    lab.edit("pyproject.toml", "docs = [", 'dev = ["flash"]\ndocs = [')
    lab("lock", status=1)


@pytest.mark.slow
def test_cpu_and_cuda_extras_as_uvs_guide_writes_them(lab, torch_index):
    lab.edit("vendorbox.toml", '"pypi"', '"pytorch"')
    extras = """
        [project.optional-dependencies]
        cpu = ["torch>=2.7", "torchvision"]
        cu128 = ["torch>=2.7", "torchvision"]
        [tool.uv]
        conflicts = [[{ extra = "cpu" }, { extra = "cu128" }]]
        sources.torch = [{ index = "cpu", extra = "cpu" }, { index = "cu128", extra = "cu128" }]
        index = [
            { name = "cpu", url = "file:///nowhere/cpu", explicit = true },
            { name = "cu128", url = "file:///nowhere/cu128", explicit = true },
        ]
    """
    declare(lab, extras)
    assert "gives torch is not used" in lab("sync", "--extra", "cpu").stderr
    assert lab.installed["torch"] == "2.16.0+cpu"
    assert lab.read("vendorbox.lock").count('name = "torch"') == 1


@pytest.mark.slow
def test_upgrade_moves_a_package_of_a_group_and_nothing_else_does(lab, index):
    declare(lab, '[dependency-groups]\ndev = ["linter"]')
    lab("lock")
    index.wheel("linter", "3.0")
    lab("add", "--package", "socks")
    assert lab.installed["linter"] == "2.0"
    lab("lock", "--upgrade-package", "linter")
    assert lab.locked_versions["linter"] == "3.0"


@pytest.mark.slow
def test_extra_takes_torchaudio_from_the_index_of_torch(lab, torch_index):
    torch_index["cpu"].wheel("torchaudio", "2.11.1+cpu", ["torch"])
    lab.edit("vendorbox.toml", '"pypi"', '"pytorch"')
    declare(lab, '[project.optional-dependencies]\naudio = ["torchaudio"]')
    lab("sync")
    assert set(lab.installed) == {"helper", *TORCH}
    lab("sync", "--extra", "audio")
    assert lab.installed["torchaudio"] == "2.11.1+cpu"
