"""A write in a project, in its snapshot or in the cache reaches neither of the others."""

import json
import os
import shutil
import stat

import pytest

from tests.helpers.busy_lab import SEEN, make_busy
from tests.helpers.files import git, write_tar, write_tree
from tests.helpers.index import write_wheel
from tests.helpers.lab import Lab
from vendorbox.support.destination import MadePaths, filling
from vendorbox.support.undo import Undo

LARGE_BINARY = "\0" * (2 << 20)
LARGE_CODE = "VALUE = 1\n" + "#" * (2 << 20)
MANIFEST = """
    [project]
    requires = ["helper"]
    [boxes.a]
    path = "a"
    private = ["rare"]
    [boxes.old]
    path = "old"
    isolation = "process"
    torch = "==2.14.1"
"""


def files_in(folder):
    """Not behind links, and not git's, which never writes into a file."""
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return [path for path in map(type(folder), paths) if not path.is_symlink() and ".git" not in path.parts]


def contents(folder):
    return {path: path.read_bytes() for path in files_in(folder)}


def is_open_to_others(path):
    return bool(stat.S_IMODE(path.stat().st_mode) & 0o077)


def test_a_job_can_write_over_every_file_of_its_snapshot(lab, index, upstream, tmp_path):
    make_busy(lab, index, upstream)
    lab.write({"best.pth": "x" * (33 << 20), "external/flow/last.pth": "x" * (33 << 20)})
    (tmp_path / "detour").symlink_to(lab.root / "best.pth")
    (lab.root / "latest.pth").symlink_to(tmp_path / "detour")
    lab("sync")
    lab.write({".vendorbox/discarded/old.py": "", ".vendorbox/logs/build.log": ""})
    assert lab.json("snapshot", tmp_path / "job")["linked"] == ["data"]
    job, before = tmp_path / "job", contents(lab.root) | contents(tmp_path / "cache")
    assert {"discarded", "logs", "unfinished", "change"}.isdisjoint(os.listdir(job / ".vendorbox"))

    for path in files_in(job):
        path.chmod(0o644)
    links = [path for path in job.rglob("*.pth") if path.is_symlink()]
    assert {path.name for path in links} == {"latest.pth", "last.pth", "a.pth"}
    for path in (*files_in(job), *links):
        path.write_text("from the job")
    assert contents(lab.root) | contents(tmp_path / "cache") == before
    assert lab("run", "train.py").stdout.strip() == SEEN


def test_a_snapshot_holds_no_login_and_keeps_secrets_to_its_owner(lab, upstream, server, tmp_path):
    wheel = write_wheel(server.folder, "extra", "1.0")
    lab("add", upstream(files={"utils.py": "WHO = 'flow'", ".gitignore": "local.py"}).url)
    lab.edit("vendorbox.toml", "[project]", f'[project]\nrequires = ["extra @ {server.url}/{wheel.name}?t=SEKRET"]')
    lab.write({".gitignore": "local.yaml\n", "local.yaml": "a: b", ".env": "A=b", "external/flow/local.py": ""})
    lab.write({"requirements.txt": "a @ git+https://SEKRET@example.org/a", "closed/a.txt": "", "train.py": ""})
    lab.write({"add.patch": "--- /dev/null\n+++ b/net.py\n@@ -0,0 +1 @@\n+WHO = 'a'\n"})
    lab.append('patches = ["add.patch"]\n[boxes.out]\npath = "../out"')
    write_tree(tmp_path / "out", {"m.py": ""})
    (lab.root / "closed").chmod(0o700)
    lab("sync")
    lab.commit()
    lab.git("remote", "add", "origin", "https://me:SEKRET@example.org/lab.git")
    git(lab.root / "external/flow", "remote", "set-url", "origin", "https://SEKRET@example.org/flow.git")
    lab("snapshot", tmp_path / "job")

    job = Lab(tmp_path / "job")
    assert [path for path in job.root.rglob("*") if path.is_file() and b"SEKRET" in path.read_bytes()] == []
    assert job.git("remote", "get-url", "origin") == "https://example.org/lab.git"
    closed = [".env", "local.yaml", "closed", ".git", "external/flow/local.py", ".vendorbox/overlays/flow/local.py"]
    assert [name for name in closed if is_open_to_others(job.root / name)] == []
    assert (job.root / "train.py").stat().st_mode == (lab.root / "train.py").stat().st_mode
    assert job.json("status")["problems"] == []

    lab.root.chmod(0o700)
    lab("snapshot", tmp_path / "second")
    assert not is_open_to_others(tmp_path / "second")


def installed_python_files(lab):
    files = [path for name in ("envs", "private") for path in (lab.root / ".vendorbox" / name).rglob("__init__.py")]
    assert {path.parent.name for path in files} >= {"helper", "rare", "torch"}
    assert any("+old" in str(path) for path in files)
    return files


def share_with_uvs_cache(lab, cache, link):
    """As uv leaves an environment, with records that do not say otherwise."""
    cached = {(path.parent.name, path.read_bytes()): path for path in cache.glob("archive-v*/*/*/__init__.py")}
    for path in installed_python_files(lab):
        source = cached[path.parent.name, path.read_bytes()]
        path.unlink()
        link(source, path)
    for file in (*lab.root.glob(".vendorbox/envs/*/vendorbox.json"), *lab.root.glob(".vendorbox/private/*/*/.*.json")):
        record = json.loads(file.read_text())
        del record["is_unshared"]
        file.write_text(json.dumps(record))


@pytest.mark.parametrize("link", [None, os.link, pytest.param(os.symlink, marks=pytest.mark.slow)])
def test_an_edit_in_an_environment_stays_there(lab, index, tmp_path, link):
    index.wheel("helper", "1.0", files={"helper/__init__.py": LARGE_CODE, "helper/lib.so": LARGE_BINARY})
    index.wheel("rare", "1.0")
    lab.write({"vendorbox.toml": MANIFEST, "a/m.py": "", "old/m.py": ""})
    lab("sync")
    if link:
        share_with_uvs_cache(lab, tmp_path / "uv-cache", link)
    lab("snapshot", tmp_path / "job")
    if link:
        assert lab.json("sync")["packages"]["installed"] == []
    job = Lab(tmp_path / "job")
    assert not any(path.is_symlink() for path in installed_python_files(job))
    before = contents(job.root) | contents(tmp_path / "uv-cache")

    for path in installed_python_files(lab):
        with path.open("a") as file:
            file.write("\nVALUE = 'debugging'\n")
    assert contents(job.root) | contents(tmp_path / "uv-cache") == before
    ours, theirs = (next(each.root.glob(".venv/lib/*/site-packages/helper/lib.so")) for each in (lab, job))
    assert ours.samefile(theirs)


def test_a_synced_project_needs_neither_the_cache_nor_its_sources(lab, index, upstream, server, tmp_path):
    flow = make_busy(lab, index, upstream)
    write_tar(server.folder / "old.tgz", {"m.py": "x = 1\n"})
    lab("add", f"{server.url}/old.tgz")
    for folder in (tmp_path / "cache", tmp_path / "uv-cache", flow.folder, index.folder, server.folder):
        shutil.rmtree(folder)
    for path in lab.root.glob(".vendorbox/files/*/*"):
        os.utime(path)  # as `cp -r` leaves it

    lab("sync", "--offline")
    assert lab("run", "train.py").stdout.strip() == SEEN
    lab.write({".vendorbox/sources/old/m.py": "x = 2\n"})
    assert "+x = 2" in lab.read(lab.json("patch", "old")["patch"])


def test_a_failure_takes_back_only_what_the_command_made(tmp_path):
    job, release = write_tree(tmp_path / "job", {}), write_tree(tmp_path / "release", {})

    def fail():
        with Undo() as undo, filling(release) as staged:
            made = MadePaths(undo)
            write_tree(job, {"code/ours.py": "", "code/theirs.log": "", "state/a/ours": ""})
            made.add(job / "code")
            made.add(job / "code/ours.py")
            made.add_tree(job / "state")
            write_tree(staged, {"ours.py": ""})
            write_tree(release, {"theirs.txt": ""})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (sorted(job.rglob("*")), os.listdir(release)) == ([job / "code", job / "code/theirs.log"], ["theirs.txt"])


def test_a_snapshot_that_fails_leaves_what_was_written_beside_it(lab, flow, tmp_path):
    job = tmp_path / "job"
    script = f'case "$PWD $*" in {job}/external*read-tree*) echo mine > {job}/notes.txt; exit 1;; esac'
    wrapper = write_tree(tmp_path / "bin", {"git": f'#!/bin/sh\n{script}\nexec {shutil.which("git")} "$@"\n'})
    (wrapper / "git").chmod(0o755)
    assert "read-tree" in lab.refuses("snapshot", job, PATH=f"{wrapper}:{os.environ['PATH']}")
    assert os.listdir(job) == ["notes.txt"]
