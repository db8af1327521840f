"""A check cannot change a real file, whatever the system offers to stop it."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

from tests.helpers import pythons
from tests.helpers.files import write_tree
from tests.helpers.requirements import skip_without
from tests.smoke.estate import (
    BY_A_CHILD,
    BY_PYTHON,
    LARGE,
    SEEN,
    STILL_POSSIBLE,
    SYSTEMS,
    THREE_WAYS,
    THROUGH_THE_BOX,
    Estate,
    needs_root,
    run_tool_on,
)
from vendorbox.runtime.checks.enclosure import landlock


@pytest.fixture
def on(monkeypatch):
    return partial(run_tool_on, monkeypatch)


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
        "save(os.environ['TORCH_HOME'] + '/hub/checkpoints/net.pth')": "fake"
        if confinement == "overlay"
        else "refused",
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
    "system", ["ordinary user", *(pytest.param(it, marks=pytest.mark.slow) for it in THREE_WAYS[1:])]
)
def test_torch_saves_from_cpp_and_shares_memory(estate, on, system):
    confinement = on(system)
    saves = "import os, torch\ncheck = lambda _: torch.save(torch.ones(2), {})"
    scripts = {"works": TORCH_AT_WORK, "latest": saves.format("'out/latest.pth'")}
    scripts["absolute"] = saves.format("os.environ['STORE'] + '/best.pth'")
    if confinement != "none":
        scripts["in C++"] = "import os, torch\ncheck = lambda _: torch._C.PyTorchFileWriter(os.environ['STORE'] + '/x')"
    estate.bench.write({f"{name}.py": text for name, text in scripts.items()})
    with tempfile.TemporaryDirectory() as short:  # a socket's path must be
        estate.scratch = Path(short)
        results = estate.smoke({name: f'script = "{name}.py"' for name in scripts}, python=pythons.torch_python())
    assert [(each["status"], each["cause"]) for each in results.values()] == [
        ("passed", None),
        ("failed", "write-refused") if confinement == "landlock" else ("passed", None),
        *[("failed", "write-refused")] * (len(scripts) - 2),
    ]
    assert f"{estate.store}/best.pth" in results["absolute"]["message"]


@pytest.mark.parametrize("system", THREE_WAYS)
@pytest.mark.slow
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


@pytest.mark.slow
def test_a_library_without_bytecode_is_compiled_once_and_left_as_it_is(bench, tmp_path, runtime_python):
    site = write_tree(tmp_path / "site", {"library.py": "print('first')"})
    checks = {"x": 'command = ["python", "-v", "-c", "import library, os; os._exit(0)"]'}

    def was_compiled():
        (result,) = bench.smoke(checks, python=runtime_python, PYTHONPATH=str(site)).values()
        assert (result["status"], os.listdir(site)) == ("passed", ["library.py"])
        return f"code object from {site}/library.py" in result["output"]

    assert [was_compiled(), was_compiled()] == [True, False]
    write_tree(site, {"library.py": "print('another')"})
    assert was_compiled()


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


def test_shared_memory_keeps_what_it_had_and_nothing_more(estate, on):
    on("ordinary user")
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as staged:
        new = staged.name + "-new"
        expected = {f"shell('echo > {staged.name}')": "refused", f"save({new!r})": "fake"}
        expected[f"os.symlink(STORE, {new + '-link'!r})"] = None
        assert estate.outcomes(list(expected))[0] == expected
        assert list(Path("/dev/shm").glob(Path(staged.name).name + "*")) == [Path(staged.name)]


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
@pytest.mark.slow
def test_file_system_mounted_inside_the_box(estate, on, system, tmp_path):
    (estate.box / "mounted").mkdir()
    mount = ["unshare", "-Urm", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"']
    on(system, before=[*mount, str(estate.store), str(estate.box / "mounted")])
    os.truncate(write_tree(estate.box, {"top.pth": "real"}) / "top.pth", LARGE)
    expected = {"open('mounted/best.pth').read()": "real", SEEN: [LARGE, 1001, "real", ["best.pth"]]}
    expected |= dict.fromkeys([*THROUGH_THE_BOX, "save('mounted/best.pth')", "save('top.pth')"], "fake")
    expected |= dict.fromkeys([*BY_A_CHILD, "save(LAB + '/a/mounted/best.pth')"], "refused")
    assert estate.outcomes(list(expected))[0] == expected


@pytest.mark.slow
def test_scratch_on_a_file_system_that_cannot_hold_a_layer(estate, on):
    on("as it is", before=["unshare", "-Urm", "sh", "-c", 'mount -t ramfs none "$0" && exec "$@"', str(estate.scratch)])
    outcomes, result = estate.outcomes(THROUGH_THE_BOX)
    assert (outcomes, result["confinement"]) == (dict.fromkeys(THROUGH_THE_BOX, "fake"), "overlay")


@pytest.mark.parametrize("system", THREE_WAYS)
@pytest.mark.slow
def test_patched_box_pinned_weight_and_another_box(plain, on, system, tmp_path):
    confinement = on(system)
    (weight := tmp_path / "w.pth").write_text("pinned")
    pin = f'{{ url = "{weight.as_uri()}", sha256 = "{hashlib.sha256(b"pinned").hexdigest()}", to = "w.pth" }}'
    patch = "--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+X = 1\n"
    plain.write({"a/latest.pth": "real", "b/notes.txt": "real", "new.patch": patch})
    os.truncate(plain.root / "a/latest.pth", LARGE)
    names = ["latest.pth", "w.pth", "$VENDORBOX_PROJECT/b/notes.txt"]
    write = "import os, sys; open(os.path.expandvars(sys.argv[1]), 'w').write('fake')"
    checks = "".join(
        f'[[boxes.a.smoke]]\nname = "{number}"\ncommand = ["python", "-c", "{write}", "{name}"]\n'
        for number, name in enumerate(names)
    )
    boxes = f'[boxes.b]\npath = "b"\n[boxes.a]\npath = "a"\npatches = ["new.patch"]\nfiles.w = {pin}\n'
    plain.write({"vendorbox.toml": boxes + checks})
    plain("sync")
    latest, _, other = plain.json("smoke", "a", status=1)["results"]
    assert (latest["cause"], other["cause"]) == (
        "write-refused" if confinement == "landlock" else None,
        "write-refused",
    )
    assert ((plain.root / "a/latest.pth").stat().st_size, plain.read("b/notes.txt")) == (LARGE, "real")
    assert plain("run", "--box", "a", "cat", "w.pth").stdout == "pinned"


@needs_root
def test_box_in_a_groups_folder(estate, on):
    on("ordinary user")
    for path in (estate.box / "runs", estate.box / "out", estate.box / "out/latest.pth"):
        os.chown(path, -1, 4242)
    expected = {"save('runs/new')": "fake", "save('out/latest.pth', 'a')": "refused", "save('out/latest.pth')": "fake"}
    outcomes, result = estate.outcomes(list(expected))
    assert (outcomes, result["confinement"]) == (expected, "read-only")


@needs_root
@pytest.mark.slow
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
        skip_without("landlock", "this system has no such Landlock")
    write_tree(tmp_path, {"vendorbox.toml": "", "real": "real", "scratch/a/file": "", "scratch/b/other": ""})
    code = f"""if True:
        import os, subprocess
        from vendorbox.runtime.checks.enclosure import guard, landlock
        landlock.restrict(["scratch"], {abi})
        job = dict(writable={{os.path.realpath("scratch"): True}}, confinement="landlock", copy="scratch")
        guard.refuse_writes(job, dict)
        os.rename("scratch/a", "scratch/b/a")
        assert subprocess.call("echo > real || rm real || mv real scratch", shell=True)
        os.truncate("real", 0)
    """
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "may not change real files" in done.stderr.splitlines()[-1]
    assert ((tmp_path / "real").read_text(), (tmp_path / "scratch/b/a/file").exists()) == ("real", True)


COMPILES = """
    import torch
    from torch.utils.cpp_extension import load_inline
    def check(device):
        assert torch.compile(lambda x: x.sin() + 1)(torch.zeros(3)).sum() == 3
        load_inline("nothing", "int nothing() { return 0; }", is_python_module=False, no_implicit_headers=True)
"""


@pytest.mark.torch
@pytest.mark.slow
@pytest.mark.parametrize("system", THREE_WAYS)
def test_compilers_work(bench, on, system):
    on(system)
    bench.write({"compiles.py": COMPILES})
    result = bench.smoke({"x": 'script = "compiles.py"\ntimeout = 600'})["x"]
    assert result["status"] == "passed", result["traceback"]
    assert not [each for each in result["warnings"] if "refused" in each and "kernel" not in each]
