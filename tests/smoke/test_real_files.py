"""A check cannot change a real file, whatever the system offers to stop it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from tests.smoke import systems
from tests.smoke.conftest import Bench
from tests.support import lab as labs
from tests.support import pythons
from tests.support.files import write_tree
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


@pytest.fixture
def on(monkeypatch):
    """From then on the tool runs on that system. Gives its confinement."""
    tool = labs.TOOL

    def choose(system, before=()):
        losses, confinement = SYSTEMS[system]
        if sys.platform != "linux" or not systems.UNSHARE:
            pytest.skip("it needs Linux's seccomp")
        if ("root" in losses or confinement == "overlay") and not can_unshare():
            pytest.skip("this system allows no namespaces")
        if confinement == "landlock" and not landlock.version():
            pytest.skip("this system has no Landlock")
        if "admin" in losses and os.geteuid() != 0:
            pytest.skip("it needs root")
        monkeypatch.setattr(labs, "TOOL", [*before, sys.executable, systems.__file__, losses, *tool])
        return confinement

    return choose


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
    "save(os.environ['TORCH_HOME'] + '/hub/checkpoints/net.pth')",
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


@pytest.fixture
def estate(tmp_path):
    return Estate(tmp_path)


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_kind_of_write(estate, on, system):
    confinement = on(system)
    refused = [*BY_PYTHON, "io.FileIO(BEST, 'w')", "sqlite3.connect(STORE + '/new.db')"]
    refused += BY_A_CHILD * (confinement != "none") + ["shell('chmod 0 $STORE/best.pth')"] * (confinement == "overlay")
    expected = {
        SEEN: "FileNotFoundError" if confinement == "none" else [LARGE, 1001, "real", ["best.pth"]],
        **dict.fromkeys(refused, "refused"),
        **dict.fromkeys(THROUGH_THE_BOX, "refused" if confinement == "landlock" else "fake"),
        **STILL_POSSIBLE,
    }
    outcomes, result = estate.outcomes(list(expected))
    assert outcomes == expected
    assert result["confinement"] == confinement
    assert any("the kernel did not help" in each for each in result["warnings"]) == (confinement == "none")
    assert any(each.startswith(f"tried to change {estate.store}/best.pth") for each in result["warnings"])


def test_other_pythons_refuse_their_own_writes(estate, on, runtime_python):
    on("neither")
    expected = {**dict.fromkeys(BY_PYTHON, "refused"), **STILL_POSSIBLE}
    assert estate.outcomes(list(expected), python=runtime_python)[0] == expected


def test_with_neither_no_link_leads_out_and_what_is_left_out_is_named(estate, on):
    on("neither")
    write_tree(estate.box, {"out/needed.pth": "real"})
    os.truncate(estate.box / "out/needed.pth", LARGE)
    expected = {
        "shell('for name in $(find . -type l); do realpath -m $name | grep -q \"^$(pwd -P)\" || exit 1; done')": "done",
        "[os.path.getsize('out/needed.pth'), open('w.pth').read()]": [LARGE, "real"],
        "shell('for name in out/*.pth w.pth data/0.jpg checkpoints/best.pth dangling; do echo > $name; done')": "done",
    }
    outcomes, result = estate.outcomes(list(expected), 'copy = ["out/needed.pth"]')
    assert outcomes == expected
    if "out/latest.pth" in result["left_out"]:  # and not cloned
        assert "it ran without data/, out/latest.pth, up/; list" in result["warnings"][1]
    assert {"data/", "up/"} <= set(result["left_out"]) <= {"data/", "out/latest.pth", "up/"}


def test_what_a_check_lists_is_its_own_under_landlock(estate, on):
    on("Landlock alone")
    keys = 'copy = ["out/latest.pth", "./data/", "checkpoints/best.pth", "w.pth", "not/yet"]'
    assert estate.outcomes(THROUGH_THE_BOX, keys)[0] == dict.fromkeys(THROUGH_THE_BOX, "fake")
    estate.bench.declare({"x": 'import = ["os"]\ncopy = ["../store"]'})
    assert "inside the box" in estate.bench.refuses("smoke", "--env", sys.executable, status=None)


@pytest.mark.parametrize("system", THREE_WAYS)
def test_a_refused_write_has_its_own_cause(estate, on, system):
    confinement = on(system)
    write = "import os; open(os.environ['STORE'] + '/best.pth', 'w')"
    calls = "import subprocess\ncheck = lambda _: subprocess.check_call('rm -f $STORE/best.pth', shell=True)"
    estate.bench.write({"a/train.py": write, "calls.py": calls, "a/plain.sh": ""})
    causes = {'command = ["train.py"]': "write-refused", 'import = ["train"]': "write-refused"}
    causes['command = ["sh", "-c", "./plain.sh"]'] = None  # which is refused for another reason
    if confinement != "none":
        causes['command = ["sh", "-c", "echo > $STORE/best.pth"]'] = causes['script = "calls.py"'] = "write-refused"
    results = estate.smoke({str(number): keys for number, keys in enumerate(causes)}, VENDORBOX_SMOKE_START="spawn")
    assert [(each["status"], each["cause"]) for each in results.values()] == [("failed", it) for it in causes.values()]
    assert all("best.pth" in each["message"] and "TMPDIR" in each["hint"] for each in results.values() if each["cause"])


TORCH_AT_WORK = """
    import os, torch
    def check(device):
        torch.save(torch.ones(2), "out/new.pth")
        assert len(list(torch.utils.data.DataLoader(torch.ones(4, 2), num_workers=1))) == 4
"""


@pytest.mark.torch
@pytest.mark.parametrize(
    "system", [THREE_WAYS[0], *(pytest.param(it, marks=pytest.mark.slow) for it in THREE_WAYS[1:])]
)
def test_torch_saves_from_cpp_and_shares_memory(estate, on, system):
    confinement = on(system)
    saves = "import os, torch\ncheck = lambda _: torch.save(torch.ones(2), {})"
    scripts = {"works": TORCH_AT_WORK, "latest": saves.format("'out/latest.pth'")}
    scripts["absolute"] = saves.format("os.environ['STORE'] + '/best.pth'")
    estate.bench.write({f"{name}.py": text for name, text in scripts.items()})
    with tempfile.TemporaryDirectory() as short:  # a socket's path must be
        estate.scratch = Path(short)
        results = estate.smoke({name: f'script = "{name}.py"' for name in scripts}, python=pythons.torch_python())
    assert [(each["status"], each["cause"]) for each in results.values()] == [
        ("passed", None),
        ("failed", "write-refused") if confinement == "landlock" else ("passed", None),
        ("failed", "write-refused"),
    ]


@pytest.mark.parametrize("system", THREE_WAYS)
def test_many_middling_files_are_not_copied(bench, on, system, tmp_path):
    on(system)
    shards = write_tree(bench.root / "a/shards", {f"{number}.bin": "" for number in range(850)})
    for path in shards.iterdir():
        os.truncate(path, 60 << 20)  # 50 GB in all, though sparse
    (scratch := tmp_path / "tmp").mkdir()
    measure = 'command = ["sh", "-c", "du -sm $TMPDIR/.. --exclude layers | cut -f1"]'
    result = bench.smoke({"x": measure}, python=sys.executable, TMPDIR=str(scratch))["x"]
    assert int(result["output"]) < 300


def test_compilers_keep_their_caches_unless_those_hold_the_users_files(estate, on, tmp_path):
    on("Landlock alone")
    attempts = [f"save(os.environ[{name!r}] + '/kernel')" for name in ("TRITON_CACHE_DIR", "CUDA_CACHE_PATH")]
    variables = {"TRITON_CACHE_DIR": str(tmp_path / "triton"), "CUDA_CACHE_PATH": str(estate.top)}
    assert estate.outcomes(attempts, **variables)[0] == dict.fromkeys(attempts, "fake")
    assert (tmp_path / "triton/kernel").read_text() == "fake"


@pytest.mark.parametrize("system", THREE_WAYS[:2])
def test_project_in_shared_memory(on, system):
    confinement = on(system)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        expected = dict.fromkeys([*BY_A_CHILD, "save(BEST)"], "refused")
        expected["multiprocessing.Lock()"] = "done" if confinement == "overlay" else "PermissionError"
        expected["save('config.txt')"] = "fake"
        outcomes, result = Estate(Path(folder)).outcomes(list(expected))
    assert outcomes == expected
    assert any("no shared memory" in each for each in result["warnings"]) == (confinement == "landlock")


def test_folders_behave_under_an_overlay_as_they_really_would(estate, on):
    on("ordinary user")
    expected = {
        "[os.path.islink('data'), save('data/0.jpg', 'a')]": [False, "realfake"],
        "shutil.rmtree('data') or os.mkdir('data') or os.listdir('data')": [],
        "save(LAB + '/a/config.txt') + open('config.txt').read()": "fakefake",
        "open('../../store/best.pth').read()": "real",
        "save('../beside')": "refused",
    }
    assert estate.outcomes(list(expected))[0] == expected


@pytest.mark.parametrize("system", ["as it is", "ordinary user"])
def test_file_system_mounted_inside_the_box(estate, on, system, tmp_path):
    (estate.box / "mounted").mkdir()
    mount = ["unshare", "-Urm", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"']
    on(system, before=[*mount, str(estate.store), str(estate.box / "mounted")])
    os.truncate(write_tree(estate.box, {"top.pth": "real"}) / "top.pth", LARGE)
    expected = {"open('mounted/best.pth').read()": "real", SEEN: [LARGE, 1001, "real", ["best.pth"]]}
    expected |= dict.fromkeys([*THROUGH_THE_BOX, "save('mounted/best.pth')", "save('top.pth')"], "fake")
    expected |= dict.fromkeys([*BY_A_CHILD, "save(LAB + '/a/mounted/best.pth')"], "refused")
    assert estate.outcomes(list(expected))[0] == expected


@needs_root
def test_box_in_a_groups_folder(estate, on):
    on("ordinary user")
    for path in (estate.box / "runs", estate.box / "out", estate.box / "out/latest.pth"):
        os.chown(path, -1, 4242)
    expected = {"save('runs/new')": "fake", "save('out/latest.pth', 'a')": "refused", "save('out/latest.pth')": "fake"}
    outcomes, result = estate.outcomes(list(expected))
    assert (outcomes, result["confinement"]) == (expected, "read-only")


@needs_root
def test_root_of_a_container_still_reads_what_is_another_users(estate, on):
    on("root of a container")
    for path in (estate.store, estate.box / "out/latest.pth"):
        os.chown(path, 4242, 4242)
        path.chmod(0o700)
    expected = {"open(BEST).read()": "real", "save('out/latest.pth', 'r+')[:4]": "fake"}
    assert estate.outcomes(list(expected))[0] == expected


@needs_root
@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("mkfs.xfs"), reason="there is no mkfs.xfs")
def test_large_file_is_cloned_where_the_file_system_can(on, tmp_path):
    image, disk = tmp_path / "image", write_tree(tmp_path / "disk", {})
    image.touch()
    os.truncate(image, 400 << 20)
    subprocess.run(["mkfs.xfs", "-q", image], check=True)
    if subprocess.run(["mount", "-o", "loop", image, disk]).returncode:
        pytest.skip("XFS cannot be mounted")
    try:
        on("neither")
        expected = {"os.path.getsize('out/latest.pth')": LARGE, "shell('echo > out/latest.pth')": "done"}
        outcomes, result = Estate(disk).outcomes(list(expected))
    finally:
        subprocess.run(["umount", disk], check=True)
    assert (outcomes, result["left_out"]) == (expected, ["data/", "up/"])


@pytest.mark.parametrize("abi", [1, 2])
def test_older_landlock(tmp_path, abi):
    """A kernel keeps to the rights that it is asked to handle, so these are the rules of Linux 5.13 and 5.19."""
    if landlock.version() < abi:
        pytest.skip("this system has no such Landlock")
    write_tree(tmp_path, {"real": "real", "scratch/a/file": "", "scratch/b/other": ""})
    code = f"""if True:
        import os, subprocess
        from vendorbox.runtime.checks.enclosure import guard, landlock
        landlock.restrict(["scratch"], {abi})
        job = dict(writable={{os.path.realpath("scratch"): True}}, confinement="landlock", copy="scratch")
        guard.refuse_writes(job, print)
        os.rename("scratch/a", "scratch/b/a")
        assert subprocess.call("echo > real || rm real || mv real scratch", shell=True)
        os.truncate("real", 0)
    """
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "may not change real files" in done.stderr.splitlines()[-1]
    assert ((tmp_path / "real").read_text(), (tmp_path / "scratch/b/a/file").exists()) == ("real", True)
