import signal
import subprocess
import time

import pytest

from tests.helpers.files import write_tree
from tests.helpers.lab import TOOL
from vendorbox.workflows.add.source_argument import parse_source


@pytest.mark.parametrize(
    ("text", "key", "name"),
    [
        ("https://example.org/roy/Detectron.pytorch.git", "git", "detectron-pytorch"),
        ("https://example.org/a/My_Repo/", "git", "my-repo"),
        ("git@example.org:lab/yolov5.git", "git", "yolov5"),
        ("git+https://example.org/stylegan-2", "git", "stylegan-2"),
        ("pypi:efficientnet_pytorch==0.7.1", "pypi", "efficientnet-pytorch"),
        ("https://example.org/torch_scatter-1.4.0.tar.gz?download=1", "archive", "torch-scatter"),
        ("https://example.org/lpips-0.1.4-py3-none-any.whl", "archive", "lpips"),
        ("https://example.org/lab/RAFT/archive/refs/tags/v1.0.zip", "archive", "raft"),
        ("https://example.org/lab/RAFT/-/archive/main/RAFT-main.zip", "archive", "raft"),
        ("efficientnet", "recipe", "efficientnet-pytorch"),
    ],
)
def test_source_and_default_name(text, key, name, tmp_path):
    source = parse_source(text, tmp_path)
    assert (source.key, source.name) == (key, name)


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["lpip"], 2, "did you mean `lpips`?"),
        (["./no/folder"], 2, "there is no folder"),
        (["."], 2, "holds the project itself"),
        (["file:///no/such/repo"], 1, "could not fetch"),
        (["URL", "--rev", "mian"], 1, "did you mean `main`?"),
        (["URL", "--rev", "1" * 40], 1, "has no revision"),
        (["URL", "--rev=--upload-pack=touch x"], 2, "not a revision"),
        (["--", "--upload-pack=touch x"], 2, "is not a source"),
        (["ext::sh -c touch% x"], 2, "is not a source"),
        (["URL", "--name", "../out"], 2, "cannot be the name"),
        (["URL", "--name", "Flow"], 2, "is taken"),
        (["URL", "--name", "mine"], 2, "external/mine exists"),
        (["URL", "--root", "lib"], 2, "has no folder `lib`"),
        (["URL", "--root", ".."], 2, "leaves the box"),
        (["pypi:torch", "--rev", "v1"], 2, "only to a git source"),
        (["--package", "not-on-the-index"], 1, "the project requires not-on-the-index"),
        (["--package", "a b"], 2, "not a requirement"),
        ([], 2, "either a SOURCE, --package or --script"),
        (["URL", "--script", "flow:net.py"], 2, "either a SOURCE, --package or --script"),
        (["--script", "net.py"], 2, "does not name a box and a file"),
        (["--script", "flwo:net.py"], 2, "did you mean `flow`?"),
        (["--script", "flow:../../vendorbox.toml"], 2, "has no Python file"),
    ],
)
def test_bad_input_changes_nothing(lab, flow, upstream, arguments, status, said):
    lab.write({"external/mine/notes.txt": "mine"})
    url = upstream("other").url
    assert said in lab.refuses("add", *(url if word == "URL" else word for word in arguments), status=status)
    assert lab.json("status")["synced"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["https://me:s3/cret@example.invalid/a.git"],
        ["https://me:s3#cret@example.invalid/a.zip"],
        ["https://me:s3 cret@example.invalid/a.git"],
        ["me:s3cret@example.invalid/a.git"],
        ["--package", "a @ https://me:s3cret@example.invalid/a.whl"],
    ],
)
def test_login_that_cannot_be_used_is_not_shown(lab, arguments):
    said = lab.refuses("add", *arguments, status=2)
    assert "login" in said
    assert "s3" not in said


def test_offline_add_takes_what_the_cache_has(lab, flow, upstream):
    flow.commit({"new.py": ""})
    lab("add", flow.url, "--name", "again", "--offline")
    assert lab.lock["boxes"]["again"]["commit"] == flow.first
    assert "without --offline" in lab.refuses("add", upstream("other").url, "--offline")


def test_first_add_that_fails_leaves_an_empty_folder(lab, upstream):
    lab.refuses("add", upstream().url, "--root", "lib", status=2)
    assert list(lab.root.iterdir()) == []


def test_install_that_fails_takes_the_box_back(lab, flow, upstream, index):
    index.wheel("broken", "1.0")
    lab.write({"recipes/other/recipe.toml": f'git = "{upstream("other").url}"\nrequires = ["broken"]'})
    lab("lock")
    (index.folder / "broken/broken-1.0-py3-none-any.whl").write_bytes(
        index.wheel("broken", "1.0").read_bytes() + b"not what the index promised"
    )
    assert "installing packages" in lab.refuses("add", "other")
    assert lab.json("status")["synced"]


def test_interrupt_takes_the_box_back(lab, flow, upstream, tmp_path):
    slow = write_tree(tmp_path, {"python": f"#!/bin/sh\ntouch {tmp_path / 'started'}\nsleep 60"}) / "python"
    slow.chmod(0o755)
    before = lab.snapshot()
    adding = subprocess.Popen([*TOOL, "add", upstream("other").url, "--env", slow], cwd=lab.root)
    while not (tmp_path / "started").exists() and adding.poll() is None:
        time.sleep(0.02)
    assert (lab.root / "external/other/utils.py").exists()
    adding.send_signal(signal.SIGTERM)
    assert adding.wait(30) == 130
    assert lab.snapshot() == before


def test_folder_from_a_subfolder_is_written_relative(lab, flow):
    lab.write({"third_party/Old_Code/lib/utils.py": "WHO = 'old'"})
    lab("add", "Old_Code", "--root", "lib", cwd=lab.root / "third_party")
    assert lab.lock["boxes"]["old-code"] == {"path": "third_party/Old_Code"}
    assert lab.python("import vendorbox; print(vendorbox.load('old-code', 'utils:WHO'))") == "old"
    lab("remove", "old-code")
    assert (lab.root / "third_party/Old_Code/lib/utils.py").exists()


def test_no_sync_pins_and_makes_no_environment(lab, upstream):
    assert lab.json("add", upstream().url, "--no-sync")["synced"] is False
    assert lab.states == {"flow": "ok"}
    assert "vendorbox sync" in lab.refuses("run", "python", "-V")


def test_adds_at_the_same_time_take_turns(lab, flow, upstream):
    adding = [subprocess.Popen([*TOOL, "add", upstream(name).url], cwd=lab.root) for name in "abc"]
    assert [each.wait(120) for each in adding] == [0, 0, 0]
    assert lab.states == dict.fromkeys(["flow", *"abc"], "ok")
