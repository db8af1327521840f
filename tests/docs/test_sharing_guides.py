"""The how-tos on weights, snapshots, bundles, releases and images."""

import os
import tomllib

import pytest
import yaml

from tests.docs.reader import follow
from tests.helpers.files import git
from tests.helpers.hosts import Host, Hub, zipped
from tests.helpers.installers import pip_variables
from tests.helpers.lab import Lab

TRAIN = "import vendorbox\nprint('trained with', vendorbox.load('flow', 'utils:WHO'))\n"


@pytest.fixture
def cluster(lab, flow):
    lab("target", "add", "cluster", "--gpu", "H100", "--driver", "580.65.06")


def test_pin_weights(plain, upstream, server, tmp_path):
    (server.folder / "flow.pth").write_text("flow's weights")
    (server.folder / "backbone.pth").write_text("the backbone's weights")
    (server.folder / "models.zip").write_bytes(zipped({"models/small.pth": "small weights"}))
    (tmp_path / "head.pth").write_text("the head's weights")
    readme = f"Download the pretrained weights from {server.url}/flow.pth into `checkpoints/`.\n"
    plain("add", upstream(files={"utils.py": "", "README.md": readme}).url)
    stand_ins = {
        "https://example.org": server.url,
        "https://www.dropbox.com/s/a1b2": server.url,
        "?dl=0": "",
        "/shared/": f"{tmp_path}/",
    }

    with Host() as store, Hub(store) as hub:
        hub.push("timm/resnet18.a1_in1k", {"config.json": b"{}"})
        follow("how-to/pin-weights.md", plain.root, stand_ins=stand_ins, **hub.variables(tmp_path / "hf"))

    files = tomllib.loads(plain.git("show", "HEAD:vendorbox.toml"))["boxes"]["flow"]["files"]
    assert files["flow"]["to"] == "checkpoints/flow.pth"
    assert files["head"]["serves"] == f"{server.url}/head.pth"
    assert [file["name"] for file in plain.json("files", "--box", "flow")["files"]] == ["flow", "models", "backbone"]
    assert plain.read("weights/resnet18/config.json") == "{}"


def test_queue_a_job(lab, flow):
    lab.write({"train.py": TRAIN, ".gitignore": "data/\n", "data/a.txt": "data"})

    printed = follow("how-to/queue-a-job.md", lab.root, stand_ins={"sbatch --wrap": "sh -c"})

    assert printed.count("trained with flow") == 2
    assert not (lab.root / "jobs/lr-sweep").exists()
    assert lab.read("data/a.txt") == "data"


def test_work_offline(lab, cluster, tmp_path):
    lose_the_network = f"rm -rf {tmp_path}/{{upstream,cache,uv-cache,index}}"
    stand_ins = {"cd ../lab-offline": f"{lose_the_network}; cd ../lab-offline"}

    follow("how-to/work-offline.md", lab.root, stand_ins=stand_ins)

    offline = Lab(tmp_path / "lab-offline")
    assert offline.python(TRAIN, VENDORBOX_TARGET="cluster") == "trained with flow"


@pytest.mark.slow
def test_publish(index, upstream, tmp_path, monkeypatch):
    lab = Lab(tmp_path / "my-project")
    lab(
        "add",
        upstream(files={"utils.py": "WHO = 'flow'\n", "demo.py": "import utils\nprint('demo of', utils.WHO)\n"}).url,
    )
    lab.write({".gitignore": "checkpoints/\n", "checkpoints/best.pth": "weights"})
    lab.commit()
    lab.write({"train.py": TRAIN})
    variables = {name: value for name, value in pip_variables().items() if name.startswith("PIP_")}
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)

    printed = follow("how-to/publish.md", lab.root, **variables)

    assert "trained with flow" in printed
    assert "demo of flow" in printed
    assert "checkpoints/best.pth" in git(tmp_path / "paper-code", "ls-files")
    assert "torch==" in lab.read("requirements.txt")
    assert "torch" in [package["name"] for package in tomllib.loads(lab.read("pylock.toml"))["packages"]]


def test_build_an_image(torch_index, lab, cluster):
    """test_builds.py builds such files."""
    follow("how-to/build-an-image.md", lab.root)

    assert "ONLY_TORCH" in lab.read("lab.def")
    assert "id=settings" in lab.read("Dockerfile")
    assert (lab.root / ".dockerignore").is_file()
    assert list((lab.root / "vendorbox-tool").glob("vendorbox-*.whl"))
    steps = yaml.safe_load(lab.read(".github/workflows/smoke.yml"))["jobs"]["smoke"]["steps"]
    assert any("vendorbox smoke --target=ci" in step.get("run", "") for step in steps)
    assert not [step for step in steps if "CUDA" in step.get("name", "")]
