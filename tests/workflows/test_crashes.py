"""Commands that are killed or run out of space at seeded points, run at once, or meet an awkward file system."""

import errno
import os
import random
import shutil
import signal
import struct
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.files import git
from tests.support.lab import TOOL, Lab
from vendorbox.project.lock import read_lock

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="faults are planted with LD_PRELOAD")

PATCH = "--- a/m0.py\n+++ b/m0.py\n@@ -1 +1 @@\n-N = 0\n+N = 7\n"
MINE = {"external/kept/utils.py": "WHO = 'edited'\n", "external/kept/run.pth": "weights", "notes.txt": "mine"}


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    source = Path(__file__).parents[1] / "support/faults.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return library


class Scene:
    """A project on the point of a command, to go back to before each fault."""

    def __init__(self, lab, upstream, index, command):
        self.lab, self.top = lab, lab.root.parent
        git(lab.root, "config", "--global", "protocol.file.allow", "always")
        modules = {f"m{number}.py": f"N = {number}\n" for number in range(6)}
        flow = upstream("flow", modules)
        flow.add_submodule(upstream("inner"), "third")
        for name in ("six", "released"):
            index.wheel(name, "1.0")
        lab("add", upstream("kept").url)
        recipe = f'git = "{flow.url}"\nrequires = ["six"]\npatches = ["n.patch"]'
        lab.write({"recipes/flow/recipe.toml": recipe, "recipes/flow/n.patch": PATCH})
        if command != "add":
            lab("add", "flow")
            lab("add", "pypi:released")
        lab.commit()
        if command == "update":
            (flow.folder / "m5.py").unlink()
            flow.commit({"new.py": "", **{f"m{number}.py": f"N = {number}0\n" for number in range(1, 5)}})
        if command == "sync":
            self.lab = lab.clone(self.top / "clone")
            self.lab.git("-c", "protocol.file.allow=always", "submodule", "update", "--init", "external/kept")
            shutil.rmtree(self.top / "cache")
        self.lab.write(MINE)
        self.arguments = {"sync": ["sync"], "remove": ["remove", "flow", "released"]}.get(command, [command, "flow"])
        self._folders = [self.lab.root, self.top / "cache"]
        for folder in self._folders:
            folder.mkdir(exist_ok=True)
            shutil.copytree(folder, f"{folder}.before", symlinks=True)

    def run(self, shim, fault, point):
        """Gives how it ended, and how many changes it had made."""
        for folder in self._folders:
            shutil.rmtree(folder)
            shutil.copytree(f"{folder}.before", folder, symlinks=True)
        (counter := self.top / "counter").write_bytes(bytes(8))
        env = os.environ | {
            "LD_PRELOAD": str(shim),
            "FAULT": fault,
            "FAULT_AT": str(point),
            "FAULT_COUNTER": str(counter),
        }
        done = subprocess.run(
            [*TOOL, *self.arguments], cwd=self.lab.root, env=env, capture_output=True, start_new_session=True
        )
        return done, struct.unpack("l", counter.read_bytes())[0]

    def check_that_sync_repairs_it(self):
        lab = self.lab
        tomllib.loads(lab.read("vendorbox.toml"))
        assert read_lock(lab.root / "vendorbox.lock")
        lab("sync")
        status = lab.json("status")
        states = {box["name"]: box["state"] for box in status["boxes"]}
        assert status["synced"]
        assert states.pop("kept") == "edited"
        assert set(states.values()) <= {"ok"}
        assert {name: lab.read(name) for name in MINE} == MINE
        assert {path.name for path in (lab.root / "external").iterdir()} == {"kept", *states} - {"released"}
        if "flow" in states:
            assert lab.python("import six, vendorbox; print(vendorbox.load('flow', 'm0:N'))") == "7"
        assert not [*(lab.root / ".git").rglob("*.lock"), *lab.root.glob(".*.tmp"), *lab.root.glob(".*.lock")]
        assert ("external/flow" in lab.git("submodule", "status")) == ("flow" in states)
        assert lab.git("diff", "--name-only", "--", ".gitmodules") == ""


@pytest.mark.parametrize("command", ["add", "sync", "update", "remove"])
@pytest.mark.parametrize(
    ("fault", "points"),
    [
        ("kill", 2),
        ("full", 1),
        pytest.param("kill", 25, marks=pytest.mark.slow),
        pytest.param("full", 10, marks=pytest.mark.slow),
    ],
)
def test_the_next_sync_repairs_it(lab, upstream, index, shim, command, fault, points):
    scene = Scene(lab, upstream, index, command)
    scene.run(shim, "none", 0)  # which fills uv's cache, so that the count holds
    done, changes = scene.run(shim, "none", 0)
    assert done.returncode == 0, done.stderr.decode()
    seeded = random.Random(f"{command} {fault} {os.environ.get('VENDORBOX_TEST_SEED', '')}")
    for point in seeded.sample(range(1, changes - 20), points):
        done, _ = scene.run(shim, fault, point)
        print(point, done.stderr.decode())
        assert done.returncode in ([-signal.SIGKILL] if fault == "kill" else [0, 1])  # the rest may need no space
        assert b"Traceback" not in done.stderr.partition(b"error: ")[0]
        assert b"unexpected" not in done.stderr.partition(b"error: ")[2][:20]
        scene.check_that_sync_repairs_it()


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


def test_a_read_only_project_works_or_says_what_to_do(lab, flow, tmp_path):
    def read_only(*arguments, **variables):
        script = 'mount --bind -o ro "$0" "$0" && cd "$0" && exec "$@"'
        command = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, lab.root, *arguments]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    if read_only("true").returncode:
        pytest.skip("this machine allows no mount namespace")
    use = ["run", "python", "-c", "import vendorbox; vendorbox.load('flow', 'utils')"]
    for arguments in (use, ["sync"], ["status"], ["smoke"], ["lock", "--check"]):
        done = read_only(*TOOL, *arguments)
        assert done.returncode == 0, done.stderr
    assert "VENDORBOX_STATE_DIR" in read_only(*TOOL, "remove", "flow").stderr
    for arguments in (["sync", "--locked"], use):
        done = read_only(*TOOL, *arguments, VENDORBOX_STATE_DIR=str(tmp_path / "mine"))
        assert done.returncode == 0, done.stderr
