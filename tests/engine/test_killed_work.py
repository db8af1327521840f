"""Kills of the commands that move the user's own files about: `edit`, `patch` and `adopt --move`.

test_crashes.py samples them on a submodule. Here each kind of box is tried, and the slow tests leave out no point.
"""

import hashlib
import signal
from pathlib import Path

import pytest

from tests.helpers.faults import Replay, contents_after_sync, differences
from tests.helpers.files import git, write_tar

FILES = {"net.py": "N = 0\n", "utils.py": "", "old.py": "", "tools/cut.py": "", ".gitignore": "*.pth\n"}
PATCH = "--- a/net.py\n+++ b/net.py\n@@ -1 +1 @@\n-N = 0\n+N = 7\n"
KINDS = ["git", "archive", "path"]
SCENES = [*(f"{command} {kind}" for command in ("edit", "patch") for kind in KINDS), "adopt clone", "adopt submodule"]


def add_patched_box(lab, upstream, kind):
    if kind == "git":
        origin = f'git = "{upstream(files=FILES).url}"'
    elif kind == "archive":
        archive = write_tar(lab.root / "flow.tar.gz", FILES)
        origin = f'archive = "{archive.name}"\nsha256 = "{hashlib.sha256(archive.read_bytes()).hexdigest()}"'
    else:
        lab.write({f"mine/flow/{name}": text for name, text in FILES.items()})
        origin = 'path = "mine/flow"'
    lab.write({"patches/flow/01-n.patch": PATCH})
    lab.append(f'[boxes.flow]\n{origin}\npatches = ["patches/flow/01-n.patch"]')
    lab("sync")


def before_edit(lab, upstream, kind):
    add_patched_box(lab, upstream, kind)
    lab.edit(".vendorbox/overlays/flow/net.py", "N = 7", "N = 'edited in the overlay'")
    lab.write({".vendorbox/overlays/flow/helper.py": "# made in the overlay\n"})
    return ["edit", "flow"], ["edited in the overlay", "made in the overlay"]


def before_patch(lab, upstream, kind):
    add_patched_box(lab, upstream, kind)
    tree = Path(lab("edit", "flow").stdout.strip())
    work = {"net.py": "# over a patch\n", "utils.py": "# over upstream\n", "new/a.py": "# new\n", "a.pth": "weights"}
    lab.write({tree / name: text for name, text in work.items()})
    (tree / "tools/cut.py").unlink()
    return ["patch", "flow"], list(work.values())


def before_adopt(lab, upstream, kind):
    lab.git("init", "--quiet")
    url = upstream(files=FILES).url
    if kind == "clone":
        lab.git("clone", "--quiet", url, "third_party/flow")
    else:
        lab.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", url, "third_party/flow")
    tree = lab.root / "third_party/flow"
    (tree / "old.py").write_text("# stashed\n")
    git(tree, "stash", "--quiet")
    work = {"net.py": "# staged\n", "utils.py": "# unstaged\n", "new/a.py": "# new\n", "a.pth": "weights"}
    lab.write({tree / name: text for name, text in work.items()})
    git(tree, "add", "net.py")
    named = ["third_party/flow"] if kind == "clone" else []  # a submodule is found wherever it lies
    return ["adopt", "--move", *named], list(work.values())


def prepare(scene, lab, upstream):
    """Gives the command's arguments, and texts that the user wrote."""
    command, kind = scene.split()
    return {"edit": before_edit, "patch": before_patch, "adopt": before_adopt}[command](lab, upstream, kind)


def run_whole(replay, work):
    """Gives the project as the command leaves it, and how many changes that takes."""
    ended, changes = replay.run("none", 0)
    assert ended.returncode == 0, ended.stderr.decode()
    done = contents_after_sync(replay.lab)
    kept = b"".join(data for data in done.values() if isinstance(data, bytes)).decode("latin-1")
    assert [text for text in work if text not in kept] == []
    return done, changes


def spread_over(changes, kills):
    return [changes * number // (kills + 1) for number in range(1, kills + 1)]


def kill_at(replay, point):
    ended, count = replay.run("kill", point)
    print("killed at", point)
    assert count < point or ended.returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    ("scene", "everywhere"),
    [("patch path", False), *(pytest.param(scene, True, marks=pytest.mark.slow) for scene in SCENES)],
)
def test_a_sync_leaves_it_done_or_undone(plain, upstream, shim, scene, everywhere):
    plain("init")
    arguments, work = prepare(scene, plain, upstream)
    replay = Replay(plain, arguments, shim)
    undone = contents_after_sync(plain)
    done, changes = run_whole(replay, work)
    assert done != undone
    for point in range(1, changes + 1) if everywhere else spread_over(changes, 2):
        kill_at(replay, point)
        found = contents_after_sync(plain)
        assert [] in (differences(found, undone), differences(found, done))


@pytest.mark.parametrize(
    ("scene", "kills"),
    [
        ("adopt clone", 1),
        *(pytest.param(scene, 10, marks=pytest.mark.slow) for scene in SCENES),
    ],
)
def test_the_same_command_again_finishes_it(plain, upstream, shim, scene, kills):
    """Here `adopt` is the project's first command, as it mostly is."""
    arguments, work = prepare(scene, plain, upstream)
    replay = Replay(plain, arguments, shim)
    done, changes = run_whole(replay, work)
    for point in spread_over(changes, kills):
        kill_at(replay, point)
        again = plain(*arguments, status=None)  # it may refuse, if the first had all but ended
        print(again.stderr)
        assert "Traceback" not in again.stderr
        assert differences(contents_after_sync(plain), done) == []
