"""The exported files, really built and run: with buildah, with Apptainer, and a workflow's steps in a shell."""

import hashlib
import io
import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.helpers.containers import HOST_SETTINGS, Apptainer, Buildah, program, run
from tests.helpers.index import Server, Shelf
from tests.helpers.native import add_built_box
from tests.helpers.uv_lab import UvLab, folder_package

pytestmark = [pytest.mark.slow, pytest.mark.index]

LOGIN = "reader:" + "5ecret-of-the-index"
KEY = "hf_" + "Zq7" * 11
PYPROJECT = """
    [project]
    name = "ours"
    version = "1"
    requires-python = "==3.11.*"
    dependencies = ["torch==2.14.1", "rare-of-a-lab==1.0", "helper"]
    [dependency-groups]
    dev = ["tool-of-a-lab"]
    [build-system]
    requires = ["hatchling"]
    build-backend = "hatchling.build"
    [tool.uv.sources]
    helper = { path = "libs/helper", editable = true }
"""
INDEXES = """
    torch = {{ index = "cpu" }}
    torchvision = {{ index = "cpu" }}
    [[tool.uv.index]]
    name = "cpu"
    url = "{torch}/cpu"
    explicit = true
"""
TRAIN = """
    import importlib.util, helper, ours, rare_of_a_lab, torch, vendorbox
    weights = vendorbox.box("flow").file("net").read_text()
    has_tool = importlib.util.find_spec("tool_of_a_lab") is not None
    edited = vendorbox.provenance()["boxes"]["flow"]["edited"]
    flow = vendorbox.load("flow", "net")
    print(ours.WHO, flow.WHO, rare_of_a_lab.__version__, torch.__version__, weights, has_tool, edited)
"""
TRAINED = "ours flow 1.0 2.14.1+cpu pinned False False"


@pytest.fixture
def private(tmp_path, monkeypatch):
    """An index of the lab's own that wants a login, beside the real one."""
    served = Server(tmp_path / "private")
    for version in ("1.0", "2.0"):
        Shelf(served.folder).wheel("rare-of-a-lab", version)
    Shelf(served.folder).wheel("tool-of-a-lab", "1.0")
    served.login = LOGIN
    monkeypatch.setenv("UV_INDEX", served.url.replace("//", f"//{LOGIN}@"))
    yield served
    served.stop()


@pytest.fixture
def repo(upstream):
    """A box with files that look like secrets and outputs, and are upstream's."""
    return upstream("flow", {"net.py": "from data import secrets\nWHO = 'flow'", "data/secrets.py": "", "token": "x"})


@pytest.fixture(params=["own", "uv"])
def project(request, tmp_path, private, torch_index, server, repo):
    """With a lock of its own, or joined to uv.lock."""
    lab = UvLab(tmp_path / "my läb")
    (server.folder / "net.pth").write_text("pinned")
    manifest = f"""
        [targets.laptop]
        [boxes.flow]
        git = "{repo.url}"
        smoke = [{{ import = ["net"] }}]
        files.net = {{ url = "{server.url}/net.pth", sha256 = "{hashlib.sha256(b"pinned").hexdigest()}" }}
    """
    lab.write({"pyproject.toml": PYPROJECT, "vendorbox.toml": manifest, "train.py": TRAIN})
    lab.write({"src/ours/__init__.py": "WHO = 'ours'", ".gitignore": "data/\n*.ckpt\n__pycache__\n"})
    lab.write(folder_package("libs/helper", "helper"))
    if request.param == "uv":
        indexes = INDEXES.format(torch=torch_index.url)
        lab.write({"pyproject.toml": PYPROJECT + indexes})
        lab.edit("vendorbox.toml", "[targets.laptop]", '[project]\nenvironment = "uv"\n[targets.laptop]')
        lab.uv("lock")
    lab("sync")
    lab.commit()
    return lab


@pytest.fixture
def settings(tmp_path, private):
    lines = HOST_SETTINGS | {"UV_INDEX": os.environ["UV_INDEX"]}
    (tmp_path / "settings").write_text("".join(f"{name}={value}\r\n" for name, value in lines.items()))
    return tmp_path / "settings"


@pytest.fixture
def buildah(tmp_path):
    made = Buildah(tmp_path / "buildah")
    yield made
    made.remove_all()


def leave_things_lying_around(lab):
    """After the export, as in a project that is worked in."""
    names = (".env", "conf/Secrets.YAML", "data/set.csv", "best.ckpt", "outputs/flow/log.txt", "wandb/run/log.txt")
    lab.write(dict.fromkeys(names, KEY) | {"src/ours/hub.py": f"KEY = '{KEY}'"})
    (lab.root / "train.py").chmod(0o600)


def statuses(printed):
    return {each["box"]: each["status"] for each in json.loads(printed)["results"]}


def names_in(layer):
    with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
        return archive.getnames()


def test_a_dockerfile_builds_an_image_that_works_and_keeps_torchs_layer(
    project, repo, buildah, settings, torch_index, tmp_path
):
    add_built_box(project)
    project.append('smoke = [{ import = ["layers._C"] }]')
    project.write({"old/report.py": "import torch; assert torch.__version__ == '2.7.1+cpu'"})
    project.append(
        '[boxes.old]\npath = "old"\nisolation = "process"\ntorch = "==2.7.1"\nsmoke = [{import = ["report"]}]'
    )
    project("sync")
    project("export", "--format", "dockerfile", "-o", "Dockerfile")
    leave_things_lying_around(project)
    options = [f"--secret=id=settings,src={settings}", f"--build-arg=VENDORBOX_TORCH_INDEX={torch_index.url}"]
    buildah.build(project.root, *options)  # the box's URL is a folder that the build cannot see

    assert statuses(buildah.run_as_stranger("vendorbox", "smoke", "--json")) == dict.fromkeys(
        ("flow", "ops", "old"), "passed"
    )
    assert buildah.run_as_stranger("vendorbox", "run", "/lab/train.py").strip() == TRAINED
    assert buildah.run_as_stranger("python", "/lab/train.py").strip() == TRAINED
    assert json.loads(buildah.run_as_stranger("vendorbox", "status", "--json"))["synced"]
    buildah.run_as_stranger("vendorbox", "sync", "--locked")

    pushed = buildah.pushed_layers()
    for data in (buildah.settings_and_history(), *pushed.values()):
        assert [each for each in (KEY, LOGIN, str(project.root)) if each.encode() in data] == []
    names = {layer: names_in(data) for layer, data in pushed.items()}
    assert [
        name for each in names.values() for name in each if "/.cache" in name or "opt/vendorbox/scratch." in name
    ] == []
    with_torch = [layer for layer in names if any("site-packages/torch/" in name for name in names[layer])]
    assert len(with_torch) == 2  # the lab's, and the isolated box's
    assert not any("rare_of" in name or "external" in name for layer in with_torch for name in names[layer])

    repo.commit({"net.py": "WHO = 'later'"})
    project.write({"src/ours/__init__.py": "WHO = 'changed'", ".dockerignore": "external/flow/README*\n"})
    project.edit("pyproject.toml", "rare-of-a-lab==1.0", "rare-of-a-lab==2.0")
    project("update")
    project("export", "--format", "dockerfile", "-o", "Dockerfile")
    torch_index.requests.clear()
    buildah.build(project.root, *options)
    assert buildah.run_as_stranger("python", "/lab/train.py").startswith("changed later 2.0 2.14.1+cpu")
    assert set(with_torch) < set(buildah.layers())
    assert [each for each in torch_index.requests if "/torch-" in each] == []

    with_login = f"--build-arg=UV_DEFAULT_INDEX={os.environ['UV_INDEX']}"
    assert "holds a login" in buildah.build(project.root, with_login, status=None).stderr


def test_a_definition_builds_an_image_that_works_read_only_with_no_home(project, settings, torch_index):
    project("export", "--format", "apptainer", "-o", "lab.def")
    leave_things_lying_around(project)
    with tempfile.TemporaryDirectory() as folder:  # which, unlike pytest's, another user can reach
        apptainer = Apptainer(Path(folder))
        context = shutil.copytree(project.root, apptainer.folder / "lab", symlinks=True)
        (context / "train.py").chmod(0o644)
        options = [f"--bind={shutil.copy(settings, folder)}:/run/secrets/settings"]
        options.append(f"--build-arg=VENDORBOX_TORCH_INDEX={torch_index.url}")
        apptainer.build(context, "torch.sif", "--build-arg=ONLY_TORCH=yes", *options)
        torch_index.requests.clear()
        apptainer.build(context, "lab.sif", *options, base=apptainer.folder / "torch.sif")
        assert [each for each in torch_index.requests if "/torch-" in each] == []

        of_the_host = {"VENDORBOX_STATE_DIR": folder, "VENDORBOX_TARGET": "another"}
        assert statuses(apptainer.inside("run", "lab.sif", "vendorbox", "smoke", "--json", **of_the_host).stdout) == {
            "flow": "passed"
        }
        assert apptainer.inside("exec", "lab.sif", "python", "/lab/train.py").stdout.strip() == TRAINED
        assert apptainer.inside("exec", "lab.sif", "sh", "-c", "touch /lab/new || echo refused").stdout == "refused\n"
        saving = "import net; open('result.txt', 'w').write(net.WHO)"
        apptainer.inside("exec", "lab.sif", "vendorbox", "run", "--box", "flow", "python", "-c", saving)
        assert (apptainer.folder / "outputs/flow/result.txt").read_text() == "flow"
        search = f"grep -rlF -e {KEY} -e {LOGIN} /lab /opt /run/secrets /.singularity.d; find /lab -name .git -type d"
        assert apptainer.inside("exec", "lab.sif", "sh", "-c", search).stdout == ""


def test_a_workflow_passes_actionlint_and_its_steps_run(project, torch_index, tmp_path):
    project("export", "--format", "github-actions", "-o", ".github/workflows/smoke.yml")
    project.commit()
    clone = project.clone(tmp_path / "runner/work")
    run(program("actionlint"), f"-shellcheck={program('shellcheck')}", cwd=clone.root)
    run(program("shellcheck"), "--shell=sh", "vendorbox-tool/build.sh", cwd=clone.root)

    secret = "\n".join(f"{name}={os.environ[name]}" for name in ("UV_INDEX", "VENDORBOX_TORCH_INDEX"))
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("VENDORBOX", "UV_INDEX"))}
    variables |= {"RUNNER_TEMP": str(tmp_path / "runner"), "GITHUB_OUTPUT": str(tmp_path / "output")}
    (job,) = yaml.safe_load(clone.read(".github/workflows/smoke.yml"))["jobs"].values()
    for step in (each for each in job["steps"] if "run" in each):
        secrets = dict.fromkeys(step.get("env", ()), secret)
        run("bash", "-e", "-c", step["run"], cwd=clone.root, env=variables | secrets)

    (case,) = ElementTree.parse(tmp_path / "runner/smoke/junit.xml").iter("testcase")
    assert [child.tag for child in case if child.tag in ("failure", "error", "skipped")] == []
    assert [line.partition("=")[0] for line in (tmp_path / "output").read_text().split()] == ["torch", "lock"]
    assert not list((tmp_path / "runner/cache").rglob("torch-*.dist-info"))
    assert list((tmp_path / "runner/torch-cache").rglob("torch-*.dist-info"))
    assert clone.git("status", "--porcelain") == ""
