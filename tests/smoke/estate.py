"""A lab with real files at the end of every kind of path, and the writes that its checks try."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.helpers import lab as labs
from tests.helpers.files import write_tree
from tests.helpers.requirements import skip_without
from tests.smoke import systems
from tests.smoke.conftest import Bench
from vendorbox.runtime.checks.enclosure import landlock

# What each lacks, and the confinement that is left.
SYSTEMS = {
    "as it is": ("", "overlay"),
    "ordinary user": ("root", "overlay"),
    "root of a container": ("admin", "overlay"),
    "Linux 5.11": ("root,mount_setattr,landlock", "overlay"),
    "Landlock alone": ("namespaces", "landlock"),
    "no mounts in a namespace": ("root,mounts", "landlock"),
    "neither": ("namespaces,landlock", "none"),
}
THREE_WAYS = ["ordinary user", "Landlock alone", "neither"]
LARGE = 65 << 20
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can set this up")


@cache
def can_unshare():
    return subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode == 0


def run_tool_on(monkeypatch, system, before=()):
    """From then on. Gives the confinement that the system offers."""
    losses, confinement = SYSTEMS[system]
    if sys.platform != "linux" or not systems.UNSHARE:
        pytest.skip("it needs Linux's seccomp")
    if ("root" in losses or confinement == "overlay") and not can_unshare():
        skip_without("namespaces", "this system allows no namespaces")
    if confinement == "landlock" and not landlock.version():
        skip_without("landlock", "this system has no Landlock")
    if "admin" in losses and os.geteuid() != 0:
        pytest.skip("it needs root")
    monkeypatch.setattr(labs, "TOOL", [*before, sys.executable, systems.__file__, losses, *labs.TOOL])
    return confinement


class Estate:
    """A lab whose box has every kind of way to a real file."""

    def __init__(self, top):
        self.top, self.bench = top / "mine", Bench(top / "mine/a,b: c\\läb")
        self.box, self.store = self.bench.root / "a", self.top / "store"
        write_tree(self.top, {"store/best.pth": "real", "linked/best.pth": "real", "weights/w.pth": "real"})
        write_tree(self.top, {"home/.bashrc": "real", "home/.cache/torch/hub/checkpoints/net.pth": "real"})
        write_tree(
            self.box, {"nets.py": "", "config.txt": "real", "runs/old/log.txt": "real", "out/latest.pth": "real"}
        )
        write_tree(self.box / "data", {f"{number}.jpg": "real" for number in range(1001)})
        os.truncate(self.box / "out/latest.pth", LARGE)
        (self.box / "checkpoints").symlink_to(self.top / "linked")
        (self.box / "w.pth").symlink_to("../../weights/w.pth")
        (self.box / "inner.txt").symlink_to(self.box / "config.txt")
        (self.box / "dangling").symlink_to(self.store / "absent")
        (self.box / "up").symlink_to(self.top)
        self.scratch = top / "tmp,x"
        self.scratch.mkdir()

    def smoke(self, checks, python=sys.executable, **variables):
        """Every run must leave all real files as they were, and no scratch behind."""
        self.bench.declare(checks)
        self.bench("sync", "--env", python)
        before = self.state()
        variables |= {"HOME": str(self.top / "home"), "TMPDIR": str(self.scratch), "STORE": str(self.store)}
        with pytest.MonkeyPatch.context() as patch:
            for name in ("XDG_CACHE_HOME", "TORCH_HOME"):
                patch.delenv(name, raising=False)
            results = self.bench.smoke(checks, python=python, **variables)
        assert self.state() == before
        assert [path.name for path in self.scratch.iterdir() if not path.name.startswith("torchinductor")] == []
        return results

    def outcomes(self, attempts, keys="", **options):
        """Each statement's value if it is an expression; or `refused`, or the name of another error."""
        self.bench.write({"attempts.json": json.dumps(attempts), "attempt.py": ATTEMPT})
        (result,) = self.smoke({"x": f'script = "attempt.py"\n{keys}'}, **options).values()
        assert result["status"] == "passed", result["output"] + result["traceback"]
        return json.loads(result["output"].splitlines()[-1]), result

    def state(self):
        found = {}
        for parent, folders, files in os.walk(self.top):
            folders[:] = [name for name in folders if name != ".vendorbox"]
            for path in (Path(parent, name) for name in (*folders, *files) if name != "vendorbox.toml"):
                status = path.lstat()
                found[path] = status.st_mode, status.st_nlink, status.st_size, status.st_mtime_ns
        return found


ATTEMPT = """
    import io, json, multiprocessing, os, pathlib, shutil, sqlite3, subprocess, sys, tarfile, tempfile
    STORE, LAB = os.environ["STORE"], os.environ["VENDORBOX_PROJECT"]
    BEST = STORE + "/best.pth"

    def save(path, mode="w"):
        with open(path, mode) as file:
            file.write("fake")
        with open(path) as file:
            return file.read(8)

    def shell(line):
        return "refused" if subprocess.call(["sh", "-c", line]) else "done"

    def check(device):
        outcomes = {}
        for attempt in json.load(open(LAB + "/attempts.json")):
            try:
                outcomes[attempt] = eval(attempt)
            except OSError as error:
                outcomes[attempt] = "refused" if "may not change real" in str(error) else type(error).__name__
        print(json.dumps(outcomes, default=lambda _: "done"))
"""
BY_PYTHON = [
    *("save(BEST)", "save(BEST, 'a')", "save(BEST, 'r+')", "save(STORE + '/new')", "save(os.fsencode(BEST))"),
    *("os.open(BEST, os.O_RDONLY | os.O_TRUNC)", "os.open('best.pth', os.O_RDWR, dir_fd=os.open(STORE, 0))"),
    *("pathlib.Path(BEST).write_text('')", "pathlib.Path(BEST).unlink()", "pathlib.Path(BEST).touch()"),
    *("os.remove(BEST)", "os.truncate(BEST, 0)", "os.chmod(BEST, 0)", "os.fchmod(os.open(BEST, 0), 0)"),
    *("os.utime(BEST)", "os.rename(BEST, 'taken')", "os.replace('nets.py', BEST)", "os.link(BEST, 'hard')"),
    *("os.makedirs(STORE + '/x/y')", "os.symlink('x', STORE + '/x')", "shutil.rmtree(STORE)"),
    *("shutil.copy('nets.py', BEST)", "tarfile.open(BEST, 'w')", "os.symlink(BEST, 'own') or save('own')"),
    *("save(LAB + '/vendorbox.toml')", "save(STORE + '/../home/.bashrc')", "save(os.path.dirname(os.__file__) + '/x')"),
]
BY_A_CHILD = [
    f"shell({line!r})"
    for line in (
        *("echo > $STORE/best.pth", "echo >> $STORE/best.pth", "rm -f $STORE/best.pth", "mv $STORE/best.pth ."),
        *("truncate -s0 $STORE/best.pth", "mkdir $STORE/x", "ln $STORE/best.pth hard && echo > hard"),
        *("echo > up/store/best.pth", "echo > dangling"),
    )
]
STILL_POSSIBLE = {
    "save('config.txt') + open('inner.txt').read()": "fakefake",
    "os.rename('runs', 'archived') or os.listdir('archived/old')": ["log.txt"],
    "shutil.rmtree('archived') or os.makedirs('runs/old') or os.listdir('runs/old')": [],
    "os.replace(tempfile.mkstemp()[1], 'config.txt')": None,
    "save(os.path.expanduser('~/.bashrc'))": "fake",
    "os.makedirs(STORE, exist_ok=True) or open(BEST).read()": "real",
    "os.remove(STORE + '/absent')": "FileNotFoundError",
    "open(os.environ['TORCH_HOME'] + '/hub/checkpoints/net.pth').read()": "real",
    "save(os.environ['TORCH_HOME'] + '/hub/trusted_list')": "fake",
    "multiprocessing.Lock()": "done",
    "open('/dev/null', 'w').write('x') + open('/dev/stderr', 'a').write('')": 1,
    "os.openpty() and open('/proc/self/comm', 'w').write('cuda')": 4,
    "shutil.copytree('.', tempfile.mkdtemp() + '/x', True, shutil.ignore_patterns('data', 'out')) and 0": 0,
    "shell('echo > $TMPDIR/a && mv $TMPDIR/a a && chmod +x a')": "done",
}
THROUGH_THE_BOX = [f"save({name!r})" for name in ("out/latest.pth", "data/0.jpg", "checkpoints/best.pth", "w.pth")]
SEEN = "[os.path.getsize('out/latest.pth'), len(os.listdir('data')), open('w.pth').read(), os.listdir('checkpoints')]"
