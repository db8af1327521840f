"""The lines that a manifest puts into pyproject.toml."""

import tomllib

import pytest

from vendorbox.environment.uv_project.wishes import Wishes
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.errors import VendorboxError
from vendorbox.project.manifest.document import parse_manifest

PROJECT = '[project]\nname = "depth"\ndependencies = ["torch"]\n'
NOTHING = '[project]\nenvironment = "uv"\n[targets.default]\n'
BOX = f'{NOTHING}[boxes.flow]\npath = "."\nrequires = ["scipy"]\nconstraints = ["numpy<2"]\n'


def written(folder, pyproject, manifest, companions=(), lock=b""):
    data = pyproject if isinstance(pyproject, bytes) else pyproject.encode()
    (folder / "pyproject.toml").write_bytes(data)
    workspace = Workspace(folder, folder)
    files = {workspace.pyproject_path: data, workspace.lock_path: lock}
    changes = Wishes(workspace, parse_manifest(manifest, folder), files).changes(companions)
    return changes.get(workspace.pyproject_path, data).decode()


@pytest.mark.parametrize(
    "rest",
    [
        "",
        "# the end, with no line break",
        '[tool.uv.sources]\nx = { path = "x" }\n',
        '[tool.uv.sources]\nx = { path = "x" }\n\n[tool.ruff]\nfix = true\n\n[[tool.uv.index]]\nurl = "u"\n',
        '[tool.ruff]\nfix = true\n\n[dependency-groups]\ndev = ["pytest"]  # ours\n\n[tool.uv]\npackage = false\n',
        '[tool]\nuv.package = false\nuv.sources.x = { path = "x" }\n',
        "[tool]\nuv = { package = false }\n",
        '[tool.uv]\nconstraint-dependencies = [\n  "a<1",  # why\n  # more\n  "b<1"  # last\n]\n',
        '[tool.uv]\nconstraint-dependencies = ["a<1"]\ndev-dependencies = ["pytest"]\n',
    ],
)
def test_lines_come_and_go_and_the_rest_stays(tmp_path, rest):
    before = tomllib.loads(PROJECT + rest).get("tool", {}).get("uv", {})
    text = written(tmp_path, PROJECT + rest, BOX)
    now = tomllib.loads(text)
    assert now["dependency-groups"]["vendorbox"] == ["scipy"]
    bounds = [*before.get("constraint-dependencies", ()), "numpy<2"]
    assert now["tool"]["uv"] == before | {"constraint-dependencies": bounds, "default-groups": ["dev", "vendorbox"]}
    assert ("dev" in now["dependency-groups"]) != ("dev-dependencies" in before)
    assert '"scipy",  # vendorbox: box `flow`' in text
    assert written(tmp_path, text, BOX) == text

    emptied = written(tmp_path, text, NOTHING)
    assert tomllib.loads(emptied)["tool"]["uv"] == before | {"default-groups": ["dev", "vendorbox"]}
    assert tomllib.loads(emptied)["dependency-groups"]["vendorbox"] == []
    assert all(line[line.index("#") :] in emptied for line in rest.splitlines() if "#" in line)


def test_a_manifest_that_asks_nothing_writes_nothing(tmp_path):
    assert written(tmp_path, PROJECT, NOTHING) == PROJECT


def test_the_users_own_entries_are_neither_doubled_nor_removed(tmp_path):
    theirs = '[dependency-groups]\nvendorbox = ["scipy", "rich"]\n[tool.uv]\ndefault-groups = "all"\n'
    theirs += 'constraint-dependencies = ["numpy<2"]\n'
    assert written(tmp_path, PROJECT + theirs, BOX) == PROJECT + theirs
    assert written(tmp_path, PROJECT + theirs, NOTHING) == PROJECT + theirs


def test_a_broken_file_is_refused_by_its_line(tmp_path):
    with pytest.raises(VendorboxError, match=r"pyproject\.toml.*line 4"):
        written(tmp_path, f"{PROJECT}<<<<<<< HEAD\n", BOX)


def test_a_file_from_windows_stays_one(tmp_path):
    text = written(tmp_path, PROJECT.replace("\n", "\r\n").encode("utf-8-sig"), BOX)
    assert text.startswith("\ufeff[project]")
    assert text.count("\n") == text.count("\r\n")
    assert '"scipy"' in text


def test_a_box_for_one_platform_has_a_marker(tmp_path):
    manifest = f'{BOX}targets = ["default"]\n[targets.mac]\nplatform = "macos-arm64"\n'
    (line,) = tomllib.loads(written(tmp_path, PROJECT, manifest))["dependency-groups"]["vendorbox"]
    assert line == 'scipy; sys_platform == "linux" and platform_machine == "x86_64"'


def test_a_box_cannot_exclude_what_the_lab_needs(tmp_path):
    lock = b"""package = [
        { name = "depth", source = { virtual = "." }, dependencies = [{ name = "tool" }] },
        { name = "tool", source = { registry = "r" }, dependencies = [{ name = "opencv-python" }] },
    ]"""
    text = written(tmp_path, PROJECT, f'{BOX}exclude = ["opencv-python", "torch", "wandb"]\n', lock=lock)
    assert tomllib.loads(text)["tool"]["uv"]["exclude-dependencies"] == ["wandb"]


def test_torchvision_comes_from_where_torch_does_and_goes_with_its_source(tmp_path):
    source = (
        '[tool.uv.sources]\ntorch = [{ index = "cuda", marker = "sys_platform == \'linux\'" }, { index = "cpu" }]\n'
    )
    text = written(tmp_path, PROJECT + source, BOX, ["torchvision"])
    sources = tomllib.loads(text)["tool"]["uv"]["sources"]
    assert sources["torchvision"] == sources["torch"]
    assert list(tomllib.loads(written(tmp_path, text, BOX))["tool"]["uv"]["sources"]) == ["torch"]


def test_torchvision_keeps_its_source_once_the_user_names_it(tmp_path):
    text = written(tmp_path, PROJECT + '[tool.uv.sources]\ntorch = { index = "cpu" }\n', BOX, ["torchvision"])
    now = tomllib.loads(written(tmp_path, text.replace('["torch"]', '["torch", "torchvision>=0.2"]'), BOX))
    assert now["tool"]["uv"]["sources"]["torchvision"] == {"index": "cpu"}
    assert now["dependency-groups"]["vendorbox"] == ["scipy"]


def test_a_version_that_uv_add_writes_into_a_line_beside_torch_stays(tmp_path):
    extras = '[project.optional-dependencies]\ncpu = ["torch"]\ncuda = ["torch"]\n[tool.uv.sources]\n'
    extras += 'torch = [{ index = "cpu", extra = "cpu" }, { index = "cuda", extra = "cuda" }]\n'
    text = written(tmp_path, PROJECT + extras, BOX, ["torchvision"])
    text = text.replace('"torchvision",', '"torchvision==0.29.1",', 1)
    assert written(tmp_path, text, BOX, ["torchvision"]) == text
    now = tomllib.loads(written(tmp_path, text, NOTHING))
    lists = {"cpu": ["torch", "torchvision==0.29.1"], "cuda": ["torch", "torchvision"]}
    assert now["project"]["optional-dependencies"] == lists


def test_the_mark_that_uv_remove_leaves_goes_when_the_line_comes_back(tmp_path):
    text = written(tmp_path, PROJECT, BOX)
    assert written(tmp_path, text.replace('"scipy",  ', ""), BOX) == text
