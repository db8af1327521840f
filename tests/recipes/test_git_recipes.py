"""The git recipes, each on its stand-in."""

import re
import shutil

import pytest

from tests.helpers import pythons
from tests.helpers.files import git
from tests.helpers.lab import REPOSITORY
from tests.recipes.upstreams import STANDINS, add, checks_of, outcomes, pin_torch, recipe
from vendorbox.project.manifest import recipes
from vendorbox.survey.survey import survey

# What the stand-ins import and the tests' torch environment lacks. The slow tests install it all.
ABSENT = {
    "behavenet": ["commentjson"],
    "neuralnet-pytorch": ["imageio", "matplotlib", "torch.utils.tensorboard"],
    "graphx-conv": [],
    "pyvideoresearch": ["matplotlib", "pycocotools", "six"],
    "sparsechem": ["pandas", "pynvml", "tensorboard"],
}


def test_every_git_recipe_is_pinned_and_described_and_has_a_standin():
    from_git = [each for each in recipes.all_recipes(None) if each.box.origin.kind == "git"]
    assert {each.name for each in from_git} == STANDINS.keys()
    read = (REPOSITORY / "docs/reference/catalogue.md").read_text("utf-8")
    for each in from_git:
        assert re.fullmatch("[0-9a-f]{40}", each.box.origin.rev), each.name
        assert each.box.origin.rev[:7] in read, each.name
        assert each.box.torch_range, each.name


@pytest.mark.parametrize("name", sorted(STANDINS.keys() - {"pyvideoresearch"}))
def test_recipe_has_every_cure_that_the_survey_finds(served, name):
    found = survey(served[name].folder, recipe(name).box.roots).cures.keys() - {"autograd-instance"}  # of the wrappers
    assert found - set(recipe(name).box.cures) == set()


@pytest.mark.torch
@pytest.mark.slow
def test_recipes_with_nothing_to_compile(video_lab, served):
    lab, environment = video_lab, ("--env", pythons.torch_python())
    for name, absent in ABSENT.items():
        add(lab, name, "--no-sync", *environment)
        lab.append(f"stubs = {absent}")
    lab("sync", *environment)
    nested = lab.root / "external/pyvideoresearch/external/Detectron.pytorch"
    assert git(nested, "rev-parse", "HEAD") == served["detectron"].first
    found = outcomes(lab, *environment)
    assert "`pandas.DataFrame` was used, but it is only a stub" in found.pop("sparsechem metrics")
    assert found == {check: True for check in checks_of(*ABSENT) if check != "sparsechem metrics"}


# Each breaks one thing that a check is there to notice.
FAULTS = {
    "behavenet loader": ("behavenet/data/data_generator.py", "/ 255", "/ 256"),
    "behavenet train-step": ("behavenet/models/aes.py", ".sigmoid()", ".log()"),
    "detectron draw": ("lib/utils/vis.py", "alpha=0.5", "alpha=0"),
    "detectron forward": ("lib/modeling/model_builder.py", "pooled.view(", "(0 * pooled).view("),
    "graphx-conv train-steps": (
        "src/networks.py",
        "cloud: cloud",
        "cloud, kept=[]: kept.append(cloud.detach()) or cloud",
    ),
    "maskrcnn-benchmark data-set": (
        "maskrcnn_benchmark/structures/bounding_box.py",
        "self.bbox[has_area]",
        "self.bbox.flip(0)",
    ),
    "maskrcnn-benchmark inference": (
        "maskrcnn_benchmark/modeling/detector/__init__.py",
        "[is_sure] + 1",
        "[is_sure] + 3",
    ),
    "maskrcnn-benchmark operators": ("maskrcnn_benchmark/layers/__init__.py", "*self.options", "*self.options, True"),
    "maskrcnn-benchmark train-step": (
        "maskrcnn_benchmark/modeling/detector/__init__.py",
        "logits(masks,",
        "logits(masks.detach(),",
    ),
    "neuralnet-pytorch chamfer": ("neuralnet_pytorch/metrics.py", "(1, 2))", "(1, 1))"),
    "pyvideoresearch names": ("datasets/get.py", "zip(*batch)", "zip(*batch[1:])"),
    "sparsechem metrics": ("sparsechem/utils.py", "max(kappas)", "min(kappas)"),
    "sparsechem train-step": ("sparsechem/utils.py", "optimizer.step()", "pass"),
}
# The last line that each prints. They hold the old constructs that no check reaches.
SCRIPTS = {
    "behavenet behavenet/fitting/training.py": "weight bias [2]",
    "detectron tools/train_net_step.py --resume yes": "1 [array([False])] 0.0 True (3, 5)",
    "graphx-conv src/train.py": "0.5 weight bias 1200",
    "maskrcnn-benchmark demo/predictor.py": "True (3, 5)",
    "maskrcnn-benchmark tools/train_net.py --local-rank 1": "1 [[0, 1, 4, 5], [2, 3, 6, 7]]",
    "pyvideoresearch main.py": "3.0 -inf",
    "sparsechem examples/chembl/train.py": "[[2, 1], [0, 1]] 0.5 weight bias",
}


@pytest.mark.slow
@pytest.mark.index
@pytest.mark.torch
def test_all_in_one_project_with_their_real_requirements(video_lab, served):
    lab, names = video_lab, sorted(STANDINS, key=lambda name: bool(recipe(name).box.needs))
    pin_torch(lab)
    for name in names:
        add(lab, name, "--no-sync")
    lab("sync", "--locked")
    assert outcomes(lab) == dict.fromkeys(checks_of(*names), True)
    assert set(lab.states.values()) == {"ok"}
    assert {command: lab("run", "--box", *command.split()).stdout.splitlines()[-1] for command in SCRIPTS} == SCRIPTS

    how_to = (REPOSITORY / "docs/how-to/use-two-detectors.md").read_text("utf-8")
    lab.write({"detect.py": re.search(r"```python\n(# detect.py.*?)```", how_to, re.DOTALL)[1]})
    assert lab("run", "detect.py").stdout.strip() == "kept 2 of 3 boxes"
    assert (lab.root / "frame.png").is_file()

    nested_builds = re.search(r"\nbuild = .*", (REPOSITORY / "docs/reference/catalogue.md").read_text("utf-8"))[0]
    lab.edit("vendorbox.toml", 'recipe = "pyvideoresearch"', f'recipe = "pyvideoresearch"{nested_builds}')
    lab("sync")
    assert lab("run", "--box", "pyvideoresearch", "models/wrappers/detectors.py").stdout.split() == ["nms", "nms"]

    for check, (file, old, new) in FAULTS.items():
        repo = served[check.partition(" ")[0]]
        text = (repo.folder / file).read_text()
        assert old in text, check
        repo.commit({file: text.replace(old, new)})
    lab("update")
    failures = {check: said for check, said in outcomes(lab).items() if said is not True}
    assert failures.keys() == FAULTS.keys()
    assert [said for said in failures.values() if not re.search("AssertionError|NaN", said)] == []
    shutil.rmtree(lab.root)


@pytest.mark.slow
@pytest.mark.index
@pytest.mark.torch
def test_cuda_extensions_build_for_a_cluster(video_lab):
    lab = video_lab
    pin_torch(lab, '[targets.cluster]\ngpus = ["A100"]')
    for name in ("neuralnet-pytorch", "maskrcnn-benchmark"):
        add(lab, name, "--no-sync")
    lab("sync", "--target", "cluster")
    code = """
        import torch, vendorbox
        chamfer = vendorbox.load("neuralnet-pytorch", "neuralnet_pytorch.ext")
        print(chamfer.inside(torch.tensor([[0.0, 1], [0, 2]])).tolist())
        operators = vendorbox.load("maskrcnn-benchmark", "maskrcnn_benchmark._C")
        print(b"survivors_cuda" in open(operators.__file__, "rb").read())
    """
    assert lab.python(code, VENDORBOX_TARGET="cluster").splitlines() == ["[[0.0, 1.0]]", "True"]
    shutil.rmtree(lab.root)
