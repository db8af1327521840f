"""What `run --box` writes, through a project's life."""

import os
import shutil
import subprocess
import zipfile

import pytest

from tests.helpers import pythons
from tests.helpers.files import git, write_tree
from tests.helpers.lab import Lab, tool_in, wait_until
from tests.helpers.native import add_built_box

slow = pytest.mark.slow

TRAIN = """
    import inspect, os, pathlib, subprocess
    import net
    def count(path):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "a") as file:
            file.write("x")
        return os.path.getsize(path)
    here = os.path.dirname(inspect.getfile(inspect.currentframe()))
    paths = ["./checkpoints/x.pth", "results/r", "history.txt", os.path.dirname(__file__) + "/../logs/l", here + "/i"]
    paths.append(str(pathlib.Path(net.__file__).resolve().parent / "resolved"))
    counts = {count(path) for path in paths}
    subprocess.check_call("printf x >> by-shell; python -c 'import net; net.save()'", shell=True)
    print(net.V, open("./configs/a.yaml").read(), *counts)
    os.chdir("results")
    count("moved")
"""
NET = "V = 1\n\n\n\n\ndef save():\n    open(__file__ + '.saved', 'w')\n"
FILES = {
    "tools/train.py": TRAIN,
    "net.py": NET,
    "configs/a.yaml": "lr",
    "results/.gitkeep": "",
    "results/.gitignore": "!r",
    "history.txt": "",
}
WRITTEN = ["checkpoints/x.pth", "results/r", "results/moved", "logs/l", "tools/i", "resolved", "by-shell"]


@pytest.fixture
def repo(plain, upstream):
    repo = upstream(files=FILES)
    plain("add", repo.url)
    plain.commit()
    return repo


def train(lab, *options, **variables):
    return lab("run", "--box", "flow", *options, "tools/train.py", **variables).stdout.strip()


def patch(lab, value):
    lab("edit", "flow")
    lab.write({"external/flow/net.py": NET.replace("1", str(value))})
    lab("patch", "flow")


def test_outputs_land_in_one_folder_and_block_no_update(plain, repo):
    assert train(plain) == "1 lr 1"
    assert all((plain.root / "outputs/flow" / name).is_file() for name in [*WRITTEN, "net.py.saved"])
    assert plain.git("status", "--porcelain") == git(plain.root / "external/flow", "status", "-s", "--ignored") == ""
    repo.commit({"configs/a.yaml": "new"})
    plain("update")
    assert train(plain) == "1 new 2"
    assert plain.python("import vendorbox; print(vendorbox.box('flow').outputs)") == str(plain.root / "outputs/flow")


@slow
def test_outputs_outlive_edit_patch_update_and_remove(plain, repo):
    assert train(plain) == "1 lr 1"
    plain("edit", "flow")
    plain.edit("external/flow/net.py", "V = 1", "V = 2")
    assert train(plain) == "2 lr 2"
    assert plain.json("patch", "flow")["files"] == ["net.py"]
    assert train(plain) == "2 lr 3"
    repo.commit({"configs/a.yaml": "new"})
    plain("update")
    for count, folder in enumerate(("external/flow", "outputs/flow"), 4):
        assert train(plain, "--cwd", folder) == f"2 new {count}"
        assert plain("run", "tools/train.py", cwd=plain.root / folder, status=None).returncode == 0
        for name in (*WRITTEN, "history.txt"):
            os.truncate(plain.root / "outputs/flow" / name, count)
    assert not list(plain.root.glob(".vendorbox/**/x.pth"))
    assert plain.states == {"flow": "ok"}
    plain("remove", "flow")
    assert plain.read("outputs/flow/history.txt") == "xxxxx"


@slow
def test_jobs_at_once_a_kill_and_an_update_under_one(plain, repo):
    script = (
        "import os, time\nopen('began', 'w')\nwhile not os.path.exists('go'): time.sleep(.05)\nimport net\nprint(net.V)"
    )
    plain.write({"wait.py": script})
    jobs = [plain.start("run", "--box", "flow", "tools/train.py") for _ in range(4)]
    assert [job.wait() for job in jobs] == [0] * 4
    assert plain.read("outputs/flow/history.txt") == "xxxx"
    assert not list(plain.root.glob("outputs/**/*.kept-*"))

    for value, is_refreshed in ((2, False), (3, True)):
        job = plain.start("run", "--box", "flow", "wait.py")
        wait_until((plain.root / "outputs/flow/began").exists)
        repo.commit({"net.py": NET.replace("1", str(value))})
        plain("update")
        if is_refreshed:
            assert train(plain).startswith("3 ")
        (plain.root / "outputs/flow/began").rename(plain.root / "outputs/flow/go")
        assert (job.wait(), (plain.root.parent / "printed").read_text()) == ((1, "") if is_refreshed else (0, "1\n"))
        (plain.root / "outputs/flow/go").unlink()

    job = plain.start("run", "--box", "flow", "wait.py")
    wait_until((plain.root / "outputs/flow/began").exists)
    job.kill()
    job.wait()
    assert train(plain) == "3 lr 6"


@slow
@pytest.mark.parametrize("setting", ["", "ignored", "elsewhere"])
def test_each_snapshot_resumes_and_has_outputs_of_its_own_that_outlive_it(plain, repo, tmp_path, setting):
    parent = tmp_path / "scratch" if setting == "elsewhere" else plain.root / "outputs"
    if setting == "elsewhere":
        plain.append(f'[project]\noutputs = "{parent}"')
    if setting == "ignored":
        plain.write({".gitignore": "outputs/", "outputs/2024-01-01/log": ""})
    patch(plain, 2)
    plain.write({".vendorbox/overlays/flow/checkpoints/x.pth": ""})  # as an earlier release leaves it
    assert train(plain) == "2 lr 1"
    for _ in range(2):
        plain("snapshot", tmp_path / "job")
        job = Lab(tmp_path / "job")
        assert [train(job), train(job)] == ["2 lr 2", "2 lr 3"]
        assert setting or job.read("outputs/flow/history.txt") == "xxx"
        shutil.rmtree(job.root)
    assert sorted(path.read_text() for path in parent.glob("flow*/checkpoints/x.pth")) == ["x", "xxx", "xxx"]


@slow
@pytest.mark.parametrize("has_git", [True, False])
def test_neither_outputs_nor_data_go_into_a_release_or_a_bundle(lab, tmp_path, has_git):
    lab.write({f"flow/{name}": text for name, text in FILES.items()})
    write_tree(tmp_path / "set", {"secret.py": ""})
    lab.append(f'[project]\noutputs = "made"\n[boxes.flow]\npath = "flow"\ndata.results = "{tmp_path}/set"')
    lab("sync")
    train(lab)
    assert (lab.root / "made/flow/checkpoints/x.pth").is_file()
    if has_git:
        lab.git("init")
        lab.commit()
    lab("export", "--standalone", tmp_path / "release")
    lab("bundle", tmp_path / "all.zip")
    names = [*map(str, (tmp_path / "release").rglob("*")), *zipfile.ZipFile(tmp_path / "all.zip").namelist()]
    assert [name for name in names if name.endswith(("/net.py", "x.pth", "secret.py"))] == [
        str(tmp_path / "release/flow/net.py")
    ]


@slow
@pytest.mark.parametrize("has_overlay", [False, True])
def test_outputs_of_the_earlier_release_are_kept_where_the_script_finds_them(plain, upstream, release, has_overlay):
    earlier = Lab(plain.root, tool_in(release))
    repo = upstream(files=FILES)
    earlier("add", repo.url)
    if has_overlay:
        patch(earlier, 2)
    assert train(earlier).endswith("lr 1")
    before = plain.root / (".vendorbox/overlays/flow" if has_overlay else "external/flow")

    assert train(plain).endswith("lr 2")
    plain("sync")
    assert train(plain).endswith("lr 3")
    assert not any((plain.root / "outputs/flow" / name).is_symlink() for name in ("checkpoints", *WRITTEN))
    assert (before / "checkpoints/x.pth").read_text() == ("xxx" if has_overlay else "x")
    repo.commit({"configs/a.yaml": "new"})
    plain("update", "flow", *([] if has_overlay else ["--force"]))
    assert train(plain).endswith("4")
    assert plain.read("outputs/flow/checkpoints/x.pth") == "xxxx"
    assert plain.read("outputs/flow/history.txt" + ("" if has_overlay else ".kept-1")).startswith("xxx")


@slow
def test_a_read_only_project(plain, repo, tmp_path):
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    closed = Lab(plain.root, [*as_user, *plain.tool])
    subprocess.run(["chmod", "-R", "a-w", plain.root], check=True)
    try:
        done = closed("run", "--box", "flow", "python", "-c", "import net; print(net.V)")
        assert (done.stdout, "VENDORBOX_OUTPUTS" in done.stderr) == ("1\n", True)
        assert train(closed, VENDORBOX_OUTPUTS=str(tmp_path / "mine")) == "1 lr 1"
    finally:
        subprocess.run(["chmod", "-R", "u+w", plain.root], check=True)


@slow
@pytest.mark.torch
def test_compiled_code_saves_over_a_large_tracked_file(plain, upstream):
    script = "import torch; torch.save(torch.ones(3), 'best.pth'); print(torch.load('best.pth').sum().item())"
    plain("add", upstream(files={"train.py": script, "best.pth": "x" * (5 << 20), "net.py": NET}).url)
    patch(plain, 2)
    assert plain("run", "--env", pythons.torch_python(), "--box", "flow", "train.py").stdout == "3.0\n"
    assert (plain.root / "external/flow/best.pth").stat().st_size == 5 << 20


@slow
@pytest.mark.torch
def test_a_job_keeps_its_own_build_when_one_for_another_target_starts(with_torch):
    add_built_box(with_torch, answer=4)
    with_torch("sync")
    with_torch("run", "--box", "ops", "true")
    (link,) = (with_torch.root / "outputs/ops").rglob("*.so")
    script = f"ln -sf /bin/true '{link}'; python -c 'import layers; print(layers._C.answer())'"
    assert with_torch("run", "--box", "ops", "sh", "-c", script).stdout == "4\n"


READ = "import os\ndef read():\n    return open(os.path.dirname(__file__) + '/datasets/kitti/a.txt').read()"
DATA = '[boxes.flow.data]\n"datasets/kitti" = "$KITTI/set"'


def test_data_is_shown_to_scripts_and_to_blocks(plain, tmp_path, monkeypatch):
    plain.write({"flow/reader.py": READ, "flow/datasets/kitti/.gitkeep": ""})
    plain.append('[boxes.flow]\npath = "flow"\n' + DATA)
    assert "has no data at datasets/kitti: the variable KITTI is not set" in plain("sync").stderr
    for machine in ("one", "two"):
        write_tree(tmp_path / machine, {"set/a.txt": machine})
        monkeypatch.setenv("KITTI", str(tmp_path / machine))
        plain.write({f"flow/datasets/kitti/{machine}.new": ""})
        assert plain("run", "--box", "flow", "cat", "datasets/kitti/a.txt").stdout == machine
        assert plain.python("import vendorbox; print(vendorbox.load('flow', 'reader:read')())") == machine
        assert os.listdir(tmp_path / machine / "set") == ["a.txt"]


@slow
def test_no_command_changes_or_copies_data(plain, upstream, tmp_path):
    spoil = (
        "import reader; assert reader.read() == 'real'\ntry: open('datasets/kitti/a.txt', 'w')\nexcept OSError: pass"
    )
    repo = upstream(files={"reader.py": READ, "net.py": NET, "spoil.py": spoil})
    plain("add", repo.url)
    plain.write({"sets/set/a.txt": "real", ".gitignore": "*.txt"})
    plain.append(DATA.replace("$KITTI", "sets") + '\n[[boxes.flow.smoke]]\ncommand = ["spoil.py"]')
    plain("sync")
    plain.commit()
    read = "import vendorbox; print(vendorbox.load('flow', 'reader:read')())"
    plain("smoke")
    plain("edit", "flow")
    assert plain.python(read) == plain("run", "--box", "flow", "cat", "datasets/kitti/a.txt").stdout == "real"
    plain.edit("external/flow/net.py", "V = 1", "V = 2")
    assert plain.json("patch", "flow")["files"] == ["net.py"]
    repo.commit({"datasets/kitti/README": ""})
    plain("update")
    plain("snapshot", tmp_path / "job")
    job = Lab(tmp_path / "job")
    assert job.python(read) == job("run", "--box", "flow", "cat", "datasets/kitti/a.txt").stdout == "real"
    plain("sync", "--force", "flow")
    plain("remove", "flow", "--force")
    found = [os.path.join(folder, "a.txt") for folder, _, files in os.walk(tmp_path) if "a.txt" in files]
    assert found == [str(plain.root / "sets/set/a.txt")]
    assert (os.listdir(plain.root / "sets/set"), plain.read("sets/set/a.txt")) == (["a.txt"], "real")


@slow
def test_data_may_not_hide_code(plain):
    plain.write({"flow/datasets/kitti/loader.py": ""})
    plain.append('[boxes.flow]\npath = "flow"\n' + DATA)
    assert "would hide code of box `flow`: datasets/kitti/loader.py" in plain("sync", status=None).stderr
