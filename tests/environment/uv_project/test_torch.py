"""uv's torch: its companions, its extras, and how it suits the cards."""

import re
import shlex
import textwrap

import pytest

from tests.helpers.nvidia import A100, V100
from tests.helpers.uv_lab import folder_package

pytestmark = pytest.mark.slow


def indexes(torch_index, *variants):
    return "".join(
        f'[[tool.uv.index]]\nname = "{v}"\nurl = "{torch_index.url}/{v}"\nexplicit = true\n' for v in variants
    )


def test_doctors_lines_mend_a_torch_that_a_target_cannot_run(uv_lab, upstream, torch_index):
    uv_lab.write(folder_package("labtools", "labtools"))
    uv_lab.begin(["torch", "labtools"], '[tool.uv.sources]\nlabtools = { path = "labtools" }\n')
    uv_lab("add", upstream().url)
    said = uv_lab("target", "add", "cluster", "--gpu", "V100", "--driver", "535.104.05").stderr
    assert said.count("is not for target `cluster`") == 1
    uv_lab("sync")
    (problem,) = (each for each in uv_lab.machine()["problems"] if "cluster" in each["message"])
    lines, commands = problem["hint"].partition(":\n")[2].split("  Then run ")
    uv_lab.write({"pyproject.toml": f"{uv_lab.read('pyproject.toml')}\n{textwrap.dedent(lines)}"})
    add, sync = map(shlex.split, re.findall("`(.*?)`", commands))
    uv_lab.uv(*add[1:])
    uv_lab(*sync[1:])
    assert uv_lab.installed == {"torch": "2.14.1+cu126", "torchvision": "0.29.1+cu126", "labtools": "0"}
    assert not [each for each in uv_lab.machine()["problems"] if "cluster" in each["message"]]


def test_doctor_judges_the_installed_torch_against_this_machines_card(uv_lab, upstream, torch_index, gpus):
    uv_lab.begin(["torch==2.14.1"], '[tool.uv.sources]\ntorch = { index = "cpu" }\n' + indexes(torch_index, "cpu"))
    uv_lab("add", upstream().url)
    assert uv_lab.installed == {"torch": "2.14.1+cpu", "torchvision": "0.29.1+cpu"}
    card = gpus(A100)
    uv_lab("sync", "--locked", **card)
    (problem,) = (each for each in uv_lab.machine(**card)["problems"] if each["cause"] == "cpu-only-torch")
    assert "in place of those for the same packages" in problem["hint"]
    assert "uv add torch==2.14.1 torchvision==0.29.1" in problem["hint"]


def test_the_extra_that_uv_installed_keeps_its_torch(uv_lab, upstream, torch_index):
    extras = """
        [project.optional-dependencies]
        cpu = ["torch==2.14.1"]
        cu126 = ["torch==2.14.1"]
        [tool.uv]
        conflicts = [[{ extra = "cpu" }, { extra = "cu126" }]]
        [tool.uv.sources]
        torch = [{ index = "cpu", extra = "cpu" }, { index = "cu126", extra = "cu126" }]
    """
    uv_lab.begin(["helper"], textwrap.dedent(extras) + indexes(torch_index, "cpu", "cu126"))
    repo = upstream()
    assert "`uv sync --extra cpu` or `uv sync --extra cu126`" in uv_lab.refuses("add", repo.url)
    uv_lab.uv("sync", "--extra", "cu126")
    uv_lab("add", repo.url)
    assert uv_lab.installed == {"helper": "2.0", "torch": "2.14.1+cu126", "torchvision": "0.29.1+cu126"}
    uv_lab.uv("add", "--optional", "cpu", "helper", "--no-sync")
    assert re.findall(r'"(.*)",  # vendorbox', uv_lab.read("pyproject.toml")) == ["torchvision"] * 2
    uv_lab.uv("sync", "--extra", "cpu")
    assert "torch 2.14.1+cpu; packages: unchanged" in uv_lab("sync").stdout
    uv_lab("sync", "--extra", "cu126")
    assert uv_lab.installed["torch"] == "2.14.1+cu126"


def test_a_project_with_no_torch_gets_one_that_runs_on_its_card(uv_lab, upstream, index, gpus):
    index.wheel("torch", "2.10.0")
    uv_lab.begin(["helper"])
    assert "is not for target" not in uv_lab("add", upstream().url, **gpus(V100)).stderr
    assert uv_lab.installed["torch"] == "2.10.0"
