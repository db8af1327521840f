import pytest

from tests.helpers.files import write_tree
from vendorbox.survey.survey import survey


def nets(*names, holding=()):
    """A file of networks, each with a layer and with the networks that it is `holding`."""
    members = "".join(f"; self.part{number} = {name}()" for number, name in enumerate(holding))
    body = f"    def __init__(self): self.layer = nn.Linear(1, 1){members}\n    def forward(self, x): return x\n"
    return "from torch import nn\n" + "".join(f"class {name}(nn.Module):\n{body}" for name in names)


RIVALS = {"kit/__init__.py": "", "kit/first.py": nets("Alpha"), "kit/second.py": nets("Beta")}
FACTORY = "from .second import Beta\ndef beta_small():\n    return Beta()\n"


@pytest.mark.parametrize(
    ("files", "evidence"),
    [
        ({"train.py": "from kit.second import Beta\nnet = Beta()"}, "train.py builds it"),
        ({"train.py": "import kit.second\nkit = kit.second.Beta()"}, "train.py builds it"),
        ({"train.py": "from kit.make import *\nbeta_small()", "kit/make.py": FACTORY}, "train.py builds it"),
        ({"train.py": "build(class_name='kit.second.Beta')"}, "train.py builds it"),
        (
            {
                "main.py": "from kit.solver import Solver\nSolver()",
                "kit/solver.py": "import torch\nfrom . import make\nclass Solver(torch.nn.Module):\n"
                "    def __init__(self): self.net, self.optimizer = make.beta_small(), None",
                "kit/make.py": FACTORY,
            },
            "main.py builds it",
        ),
        ({"hubconf.py": "from kit.make import beta_small", "kit/make.py": FACTORY}, "hubconf.py builds it"),
        ({"conf/a/b/base.yaml": "model:\n  _target_: kit.second.Beta"}, "conf/a/b/base.yaml names it"),
        ({"config.json": '{"architectures": ["Beta"]}'}, "config.json names it"),
        ({"configs/a.py": "m = dict(backbone=dict(type='Alpha'), type='Beta')"}, "configs/a.py names it"),
        ({"README.md": "```\nnet = Beta(depth=2)\n```"}, "README.md shows it"),
        ({"README.md": "    python fit.py --model second"}, "README.md chooses second"),
        ({"fit.py": "p.add_argument('--arch',\n  default='beta')"}, "fit.py chooses beta"),
        ({"README.md": "# Beta: a better network"}, "it has the repo's name"),
        ({"kit/second.py": "from .first import Alpha\n" + nets("Beta", holding=["Alpha"])}, "no other module holds it"),
    ],
)
def test_each_kind_of_evidence_picks_the_model(tmp_path, files, evidence):
    best = survey(write_tree(tmp_path / "repo", RIVALS | files)).models[0]
    assert best == ("kit.second:Beta", (), "kit/second.py", evidence, False)


def test_blocks_and_auxiliary_networks_are_parts_even_where_the_training_builds_them(tmp_path):
    auxiliary = ["PatchDiscriminator", "GANLoss", "ModelEMA", "DropPath"]
    files = {
        "nets.py": nets("Stage", *auxiliary) + nets("AsymmetricNet", holding=["Stage"]),
        "third_party/flow.py": nets("Flow"),
        "train.py": f"from nets import *\nfrom third_party.flow import *\nFlow, AsymmetricNet, {', '.join(auxiliary)}",
    }
    found = survey(write_tree(tmp_path, files)).models
    assert [each.model for each in found if not each.is_part] == ["nets:AsymmetricNet"] == [found[0].model]
    assert len(found) == 7


@pytest.mark.parametrize(
    "header",
    [
        "from transformers import LlamaForCausalLM as Base\nclass Net(Base):",
        "from diffusers.models import ModelMixin\nclass Net(ConfigMixin, ModelMixin):",
        "from mmcv.runner import BaseModule\nclass Net(BaseModule, metaclass=ABCMeta):",
        "import torch_geometric as pyg\nclass Net(pyg.nn.MessagePassing):",
    ],
)
def test_subclasses_of_other_libraries_modules_are_modules(tmp_path, header):
    files = {
        "net.py": f"{header}\n    def __init__(self, config, depth=2): self.layer = nn.Linear(1, 1)",
        "op.py": "import torch\nclass Op(torch.autograd.Function):\n    def forward(self, x): super().forward(x)",
    }
    (found,) = survey(write_tree(tmp_path, files)).models
    assert (found.model, found.arguments, found.is_part) == ("net:Net", ("config",), False)


def test_the_training_script_comes_before_its_helpers(tmp_path):
    files = {"train_util.py": "def step(): loss.backward()", "scripts/image_train.py": "import train_util\nmain()"}
    assert survey(write_tree(tmp_path, files)).trainers[0] == "scripts/image_train.py"


def test_imports_that_go_in_a_circle_end(tmp_path):
    files = {
        "a.py": "from b import *\nfrom b import Gone\n" + nets("Net", holding=["Gone"]),
        "b.py": "from a import *\nfrom a import Gone",
    }
    assert [each.model for each in survey(write_tree(tmp_path, files)).models] == ["a:Net"]
