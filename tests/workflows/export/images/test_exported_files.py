"""What the formats for images and CI write. test_builds.py builds them."""

import json
import subprocess
import sys
import zipfile

import pytest
import yaml

from tests.helpers.files import write_tree
from tests.helpers.lab import REPOSITORY, Lab
from tests.helpers.native import GPU_TARGET, add_built_box
from vendorbox.workflows.export.images.context import literal
from vendorbox.workflows.export.images.copy_context import Rules

slow = pytest.mark.slow

KEY = "hf_" + "Zq7" * 11
FORMATS = ("dockerfile", "apptainer", "github-actions")


def copied(lab, folder, top=None):
    """The files that the exported script gives a build."""
    tool = lab.root / "vendorbox-tool"
    script = [sys.executable, "-I", "-S", tool / "copy_context.py", tool / "context.json"]
    subprocess.run([*script, top or lab.root, folder], check=True)
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())
    return {name for name in names if "vendorbox-tool/" not in name}


@pytest.mark.parametrize(
    ("lines", "left_out", "kept"),
    [
        (["*.pt"], ["a.pt", "a.pt/b"], ["d/a.pt", "a.pth"]),
        (["**/*.pt", "!d/keep.pt"], ["a.pt", "d/e/a.pt"], ["d/keep.pt"]),
        (["/data/", "# d", " ", "./runs"], ["data/x", "runs"], ["d", "# d", "src/data"]),
        (["*", "!lab", "lab/**/x?.py[co]"], ["other", "lab/x1.pyc", "lab/a/x2.pyo"], ["lab/x1.py", "lab/a"]),
        ([literal("#a [1]*(+)!.txt ")], ["#a [1]*(+)!.txt "], ["#a 1x(+)!.txt "]),
        ([literal("two\nlines")], ["two\nlines"], ["two", "lines"]),
    ],
)
def test_rules_are_read_as_docker_reads_them(lines, left_out, kept):
    assert [name for name in (*left_out, *kept) if Rules(lines).leave_out(name)] == left_out


def test_the_context_has_what_a_sync_needs_and_no_secret_output_or_environment(lab, upstream, tmp_path):
    repo = upstream("flow", {"net.py": "", "data/secrets.py": "", "outputs/x.py": "", ".gitignore": "*.pth\n"})
    wanted = ["train.py", "data/split.txt", "src/token/__init__.py", ".env.example", "logs/kept.txt", "mine/net.py"]
    lab.write(dict.fromkeys(wanted, "") | {".gitignore": "data/\nmine/\n*.pt\n", ".dockerignore": "notes\n*.lock\n"})
    lab.write({"vendorbox.toml": f'[boxes.flow]\ngit = "{repo.url}"\n[boxes.mine]\npath = "mine"\n'})
    lab("sync")
    lab.git("add", "--force", *wanted[:-1])
    unwanted = ["data/big.csv", "external/flow/best.pth", "external/flow/.env", "old env/pyvenv.cfg", "notes/a.md"]
    lab.write(dict.fromkeys([*unwanted, "asked.pt"], "") | {"hub [1].py": f"KEY = '{KEY}'"})

    told = lab("export", "--format", "dockerfile", "--include", "asked.pt")
    assert "hub [1].py" in told.stderr
    assert told.stdout.startswith("# Written by `vendorbox export`")
    assert lab.read(".dockerignore") == "notes\n*.lock\n"
    lab.write(dict.fromkeys(["later.py", "later.pt", "src/.env", "outputs/flow/log.txt", "wandb/a", "lab.sif"], ""))
    of_the_box = [f"external/flow/{name}" for name in ("net.py", "data/secrets.py", "outputs/x.py", ".gitignore")]
    of_the_project = [".gitignore", ".gitmodules", ".dockerignore", "vendorbox.toml", "vendorbox.lock"]
    expected = {*wanted, *of_the_box, *of_the_project, "asked.pt", "later.py"}
    assert copied(lab, tmp_path / "copy") - {"Dockerfile.dockerignore"} == expected
    for_docker = Rules(lab.read("Dockerfile.dockerignore").splitlines())
    assert [name for name in expected if for_docker.leave_out(name)] == []
    assert all(map(for_docker.leave_out, [*unwanted, ".git", ".venv", ".vendorbox"]))

    (wheel,) = lab.root.glob("vendorbox-tool/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert archive.read("vendorbox/engine/sync.py") == (REPOSITORY / "vendorbox/engine/sync.py").read_bytes()
        assert "vendorbox/catalogue/lpips/recipe.toml" in archive.namelist()
    for text in (told.stdout, lab.read("vendorbox-tool/context.json"), lab.read("vendorbox-tool/constraints.txt")):
        assert str(tmp_path) not in text
        assert "://" not in text


@slow
def test_an_export_replaces_only_its_own_unedited_files_and_gives_the_same_bytes(lab):
    lab("init")
    lab("lock")
    assert (
        "Build it with: docker build --tag lab ." in lab("export", "--format", "dockerfile", "-o", "Dockerfile").stdout
    )
    before = lab.snapshot()
    (lab.root / "Dockerfile").write_bytes(lab.read("Dockerfile").replace("\n", "\r\n").encode())
    lab("export", "--format", "dockerfile", "-o", "Dockerfile")
    assert lab.snapshot() == before

    mine = lab.read(".dockerignore") + "mine\n"
    lab.write({".dockerignore": mine})
    assert lab.json("export", "--format", "dockerfile")["also_wrote"][1].endswith("/Dockerfile.dockerignore")
    assert lab.read(".dockerignore") == mine
    lab.edit("Dockerfile", "CMD", "USER me\nCMD")
    assert "not an export as it was" in lab.refuses("export", "--format", "dockerfile", "-o", "Dockerfile", status=2)
    assert "--box" in lab.refuses("export", "--format", "apptainer", "--box", "flow", status=2)
    lab.append('[boxes.new]\npath = "."')
    assert "stale" in lab.refuses("export", "--format", "github-actions")


@slow
def test_the_target_decides_the_base_the_compiler_and_the_cards(lab, torch_index):
    older = '[targets.older]\ngpus = ["V100"]\ndriver = "535.104.05"\n'
    lab.append(f'[targets.mac]\nplatform = "macos-arm64"\n[targets.laptop]\n{older}{GPU_TARGET}')
    lab("lock")
    plain = lab("export", "--format", "dockerfile", "--target", "older").stdout
    assert "ARG BASE=python:3.11-slim-bookworm\n" in plain
    assert 'SYSTEM_PACKAGES=""' in plain

    add_built_box(lab)
    lab("lock")
    for form in ("dockerfile", "apptainer"):
        text = lab("export", "--format", form, "--target", "older").stdout
        assert "BASE=nvidia/cuda:12.6.3-devel-ubuntu22.04\n" in text
        assert 'SYSTEM_PACKAGES="g++"' in text
        assert 'TORCH_CUDA_ARCH_LIST="7.0"' in text
        assert "sync --locked --target=older --no-default-groups\n" in text
    assert "BASE=python:" in lab("export", "--format", "dockerfile", "--target", "cluster").stdout  # nvcc 13 is on PyPI
    assert lab.json("export", "--format", "github-actions")["target"] == "laptop"
    assert "Make room" not in lab("export", "--format", "github-actions").stdout
    assert "Make room" in lab("export", "--format", "github-actions", "--target", "cluster").stdout
    assert "Linux" in lab.refuses("export", "--format", "apptainer", "--target", "mac", status=2)


@slow
def test_a_folder_beside_the_project_widens_the_context_and_one_of_this_machine_is_refused(index, tmp_path):
    top = Lab(write_tree(tmp_path / "all", {"common/net.py": "", "common/.env": "", "unrelated/a.py": ""}))
    top.git("init", "--quiet")
    lab = Lab(top.root / "my läb")
    lab.append('[boxes.common]\npath = "../common"')
    lab("lock")
    command = lab.json("export", "--format", "dockerfile", "-o", "Dockerfile")["command"]
    assert command == "cd .. && docker build --tag lab --file 'my läb/Dockerfile' ."
    own = {f"my läb/{name}" for name in ("Dockerfile", "Dockerfile.dockerignore", "vendorbox.toml", "vendorbox.lock")}
    assert copied(lab, tmp_path / "copy", top.root) == {"common/net.py", *own}
    assert f"COPY {json.dumps(['my läb/vendorbox.lock'], ensure_ascii=False)[:-1]}" in lab.read("Dockerfile")
    job = yaml.safe_load(lab("export", "--format", "github-actions").stdout)["jobs"]["smoke"]
    assert job["defaults"]["run"]["working-directory"] == "my läb"

    odd = Lab(lab.root.rename(top.root / "$(id) ${{ x }}"))
    for form in FORMATS:
        assert "cannot be written" in odd.refuses("export", "--format", form)
    odd.edit("vendorbox.toml", "../common", str(top.root / "common"))
    odd("lock")
    assert "a build would not have" in odd.refuses("export", "--format", "dockerfile")


@slow
def test_the_context_has_the_sources_of_the_labs_own_pinned_files(lab, tmp_path):
    lab.write({".gitignore": "runs/\n", "runs/best.pth": "best", "runs/text/config.json": "{}", "runs/log.txt": ""})
    lab("files", "add", "runs/best.pth")
    lab("files", "add", "runs/text")
    lab("export", "--format", "dockerfile")
    taken = {name for name in copied(lab, tmp_path / "copy") if name.startswith(("runs/", "weights/"))}
    assert taken == {"runs/best.pth", "runs/text/config.json"}
    built = Lab(tmp_path / "copy")
    built("sync", "--locked", VENDORBOX_CACHE_DIR=str(tmp_path / "empty cache"))
    assert (built.read("weights/best.pth"), built.read("weights/text/config.json")) == ("best", "{}")
