"""Commands that are killed or run out of space at seeded points, run at once, or meet an awkward file system."""

import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.helpers.faults import Replay, contents_after_sync, differences
from tests.helpers.files import git
from tests.helpers.lab import TOOL, Lab
from tests.helpers.requirements import skip_without
from vendorbox.project.lock import read_lock

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="faults are planted with LD_PRELOAD")

LINES = "".join(f"{name} = 0\n" for name in "ABCDEFN")
PATCH = "--- a/m0.py\n+++ b/m0.py\n@@ -4,4 +4,4 @@\n D = 0\n E = 0\n F = 0\n-N = 0\n+N = 7\n"
COMMANDS = {
    "add": ["add", "{url}"],
    "recipe": ["add", "flow"],
    "sync": ["sync"],
    "update": ["update", "flow"],
    "remove": ["remove", "flow", "released"],
    "force": ["sync", "--force", "flow", "released"],
    "edit": ["edit", "flow"],
    "patch": ["patch", "flow"],
    "adopt": ["adopt", "--move"],
    "fix": ["smoke", "--fix", "flow"],
}
MINE = {"external/kept/utils.py": "WHO = 'edited'\n", "external/kept/run.pth": "weights", "notes.txt": "mine"}


class Scene:
    """A project with work of the user's in it, on the point of a command."""

    def __init__(self, lab, upstream, index, command):
        self.lab, self.top = lab, lab.root.parent
        git(lab.root, "config", "--global", "protocol.file.allow", "always")
        modules = {f"m{number}.py": f"N = {number}\n" for number in range(1, 6)}
        old = "import collections, six\nS = collections.Sequence\n"
        self._flow = upstream("flow", {**modules, "m0.py": LINES, "model.py": old})
        self._flow.add_submodule(upstream("inner"), "third")
        for name in ("six", "released"):
            index.wheel(name, "1.0")
        lab("add", upstream("kept").url)
        if command == "recipe":
            recipe = f'git = "{self._flow.url}"\nrequires = ["six"]\npatches = ["n.patch"]'
            lab.write({"recipes/flow/recipe.toml": recipe, "recipes/flow/n.patch": PATCH})
        elif command == "adopt":
            lab.git("submodule", "add", "--quiet", self._flow.url, "third_party/flow")
            lab.git("submodule", "update", "--quiet", "--init", "--recursive")
        elif command != "add":
            lab.write({"patches/flow/01-n.patch": PATCH})
            lab.append(f'[boxes.flow]\ngit = "{self._flow.url}"\npatches = ["patches/flow/01-n.patch"]')
            lab.append('[[boxes.flow.smoke]]\nimport = ["model"]')
            lab("add", "pypi:released")
        lab.commit()
        self._prepare(command)
        self.lab.write(MINE)
        self.arguments = [word.format(url=self._flow.url) for word in COMMANDS[command]]

    def _prepare(self, command):
        lab = self.lab
        if command == "update":  # whose patch needs a merge
            (self._flow.folder / "m5.py").unlink()
            self._flow.commit({"new.py": "", "m0.py": LINES.replace("D = 0", "D = 1"), "m1.py": "", "m2.py": "N = 20"})
        if command == "sync":
            self.lab = lab.clone(self.top / "clone")
            self.lab.git("submodule", "update", "--init", "external/kept")
            shutil.rmtree(self.top / "cache")
        if command == "edit":
            lab.write({".vendorbox/overlays/flow/m1.py": "N = 'in the overlay'\n"})
        if command == "patch":
            lab("edit", "flow")
        if command in ("patch", "force"):
            lab.write({f"external/flow/{name}.py": "N = 'mine'\n" for name in ("m1", "m2", "sub/new", "third/utils")})
            (lab.root / "external/flow/m3.py").unlink()
            git(lab.root / "external/flow", "add", "m1.py")
        if command == "force":
            lab.write({".vendorbox/sources/released/mine.py": ""})
        if command == "adopt":
            lab.write({"third_party/flow/m1.py": "N = 'mine'\n"})


@pytest.mark.parametrize(
    ("command", "kills", "full_disks"),
    [
        *((command, 2, 1) for command in ("add", "update")),
        *((command, 1, 0) for command in ("patch", "remove", "edit")),
        *(pytest.param(command, 20, 5, marks=pytest.mark.slow) for command in COMMANDS),
    ],
)
def test_after_the_next_sync_it_is_done_or_undone(lab, upstream, index, shim, command, kills, full_disks):
    scene = Scene(lab, upstream, index, command)
    replay = Replay(scene.lab, scene.arguments, shim)
    undone = contents_after_sync(scene.lab)
    ended, changes = replay.run("none", 0)
    assert ended.returncode == 0, ended.stderr.decode()
    done = contents_after_sync(scene.lab)
    assert (done == undone) == (command == "sync")
    assert {name: done[name].decode() for name in MINE} == MINE
    if kills > 2:  # the first run has filled uv's cache, and a later one takes fewer steps
        changes = replay.run("none", 0)[1]
    seeded = random.Random(f"{command} {kills} {os.environ.get('VENDORBOX_TEST_SEED', '')}")
    faults = ["kill"] * kills + ["full"] * full_disks
    for fault, point in zip(faults, seeded.sample(range(1, changes), len(faults)), strict=True):
        ended, count = replay.run(fault, point)
        print(fault, point, ended.stderr.decode())
        assert fault == "full" or count < point or ended.returncode == -signal.SIGKILL
        assert b"Traceback" not in ended.stderr.partition(b"error: ")[0]
        assert b"unexpected" not in ended.stderr.partition(b"error: ")[2][:20]
        tomllib.loads(scene.lab.read("vendorbox.toml"))
        assert read_lock(scene.lab.root / "vendorbox.lock")
        found = contents_after_sync(scene.lab)
        assert [] in (differences(found, undone), differences(found, done))


def test_an_edit_made_after_a_kill_in_the_middle_of_a_move_is_kept(lab, flow):
    second = flow.commit({"utils.py": "WHO = 'new'\n", "more.py": "MORE = 1\n", ".gitignore": "*.pt\n"})
    checkout = lab.root / "external/flow"
    git(checkout, "fetch", "--quiet", "origin")
    (lab.root / ".git/modules/external/flow/vendorbox-moving").write_text(f"{flow.first} {second}")
    lab.write({".vendorbox/unfinished": "", "external/flow/more.py": "MO", "external/flow/utils.py": "mine"})
    (checkout / ".gitignore").unlink()
    lab("sync")
    assert git(checkout, "status", "--porcelain") == "M utils.py"


def test_a_lock_file_of_the_users_git_is_left_alone(lab, flow):
    flow.commit({"more.py": ""})
    lab.write({".git/index.lock": ""})
    assert "index.lock" in lab("update", status=1).stderr
    assert "index.lock" in lab("update", status=1).stderr


@pytest.mark.slow
def test_sixteen_at_once_agree(lab, flow, upstream, tmp_path):
    lab("add", upstream("other").url)
    lab.commit()
    clone = lab.clone(tmp_path / "clone")
    shutil.rmtree(tmp_path / "cache")
    code = "import torch, vendorbox; print(torch.__version__, vendorbox.load('other', 'utils:WHO'))"
    job = ["sh", "-ec", '"$@" sync --locked >&2; "$@" run python -c "$CODE"', "job", *TOOL]
    jobs = [
        subprocess.Popen(job, cwd=clone.root, env=os.environ | {"CODE": code}, stdout=subprocess.PIPE)
        for _ in range(16)
    ]
    assert {(each.communicate()[0], each.returncode) for each in jobs} == {(b"2.16.0 other\n", 0)}
    assert clone.git("status", "--porcelain") == ""


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_that_cannot_lock_is_an_error(lab, flow, shim, code):
    error = lab.refuses("remove", "flow", LD_PRELOAD=str(shim), FAULT="nolock", FAULT_AT=str(code))
    assert "cannot lock" in error
    assert "VENDORBOX_STATE_DIR" in error


def test_a_moved_project_works(lab, flow, tmp_path):
    moved = Lab(Path(shutil.move(lab.root, tmp_path / "elsewhere")))
    assert moved.python("import torch, vendorbox; print(vendorbox.load('flow', 'utils:WHO'))") == "flow"
    assert moved.json("status")["synced"]
    assert "unchanged" in moved("sync").stdout


@pytest.mark.slow
def test_a_read_only_project_works_or_says_what_to_do(lab, flow, tmp_path):
    def read_only(*arguments, **variables):
        script = 'mount --bind -o ro "$0" "$0" && cd "$0" && exec "$@"'
        command = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, lab.root, *arguments]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    if read_only("true").returncode:
        skip_without("namespaces", "this machine allows no mount namespace")
    use = ["run", "python", "-c", "import vendorbox; vendorbox.load('flow', 'utils')"]
    for arguments in (use, ["sync"], ["status"], ["smoke"], ["lock", "--check"]):
        done = read_only(*TOOL, *arguments)
        assert done.returncode == 0, done.stderr
    assert "VENDORBOX_STATE_DIR" in read_only(*TOOL, "remove", "flow").stderr
    for arguments in (["sync", "--locked"], use):
        done = read_only(*TOOL, *arguments, VENDORBOX_STATE_DIR=str(tmp_path / "mine"))
        assert done.returncode == 0, done.stderr
