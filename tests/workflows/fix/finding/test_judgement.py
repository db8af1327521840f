"""Which model is taken, what is done to build it, and what is said when nothing works."""

import pytest

from tests.helpers import pythons
from tests.helpers.files import git

pytestmark = [pytest.mark.torch, pytest.mark.slow]

NETS = """
    import torch
    from torch import nn

    class Encoder(nn.Linear):
        def __init__(self):
            super().__init__(4, 4)

    class Discriminator(nn.Linear):
        def __init__(self):
            super().__init__(4, 400)

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = Encoder()
            self.head = nn.Linear(4, 2)
        def forward(self, x):
            return self.head(self.encoder(x))
"""
TRAIN = "import torch, nets\nmodel = nets.Net()\noptimizer = torch.optim.SGD(model.parameters(), 1)\n"
FORWARD = "return self.head(self.encoder(x))"
BUILT = "self.head = nn.Linear(4, 2)"


def test_a_model_that_cannot_run_is_not_replaced_by_a_part(finding):
    nets = NETS.replace(FORWARD, "raise RuntimeError('needs the moon')")
    result = finding.fix({"nets.py": nets, "train.py": TRAIN}, status=1)
    assert (result["model"], result["message"]) == ("nets:Net", "RuntimeError: needs the moon")
    assert finding.checks == []
    (attempt,) = finding.report["fixes"]
    assert (attempt["status"], 'model = "nets:Net"' in attempt["value"]) == ("no-help", True)
    last = finding.json("status")["boxes"][0]["smoke"]
    assert (last["status"], last["outdated"]) == ("failed", None)
    assert last["proved"].startswith("built nets:Net")


def test_the_user_chooses_a_model_and_then_a_second(finding):
    files = {"nets.py": NETS, "train.py": TRAIN}
    assert finding.fix(files, "--model", "nets:Discriminator")["model"] == "nets:Discriminator"
    flags = ("smoke", "--fix", "--env", pythons.torch_python(), "--model")
    finding(*flags, "nets:Net")
    assert [(each["name"], each["model"]) for each in finding.checks] == [
        ("train-step", "nets:Discriminator"),
        ("Net", "nets:Net"),
    ]
    assert "nets:Net" in finding.refuses(*flags, "nets:Nett", status=2)
    assert "MODULE:NAME" in finding.refuses(*flags, "Net", status=2)


def test_a_trainer_gives_way_to_the_model_in_it(finding):
    solver = """
        import torch, nets
        class Solver(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.nets = torch.nn.ModuleList([nets.Discriminator(), nets.Net()])
                self.optimizer = torch.optim.Adam(self.parameters())
            def forward(self, x):
                return self.nets[0](x)
    """
    files = {"nets.py": NETS, "solver.py": solver, "main.py": "import solver\nsolver.Solver()"}
    assert finding.fix(files)["model"] == "nets:Net"


def test_a_huge_model_is_shrunk_and_nothing_is_downloaded(finding):
    nets = """
        import torch, torchvision
        class Net(torch.nn.Module):
            def __init__(self, depth=48, hidden_size=4096):
                super().__init__()
                self.backbone = torchvision.models.squeezenet1_1(weights="DEFAULT")
                self.first = torch.nn.Linear(1000, hidden_size)
                self.layers = torch.nn.Sequential(*(torch.nn.Linear(hidden_size, hidden_size) for _ in range(depth)))
            def forward(self, images):
                torch.distributed.barrier()
                return self.layers(self.first(self.backbone(images))) * self.rate
    """
    result = finding.fix({"nets.py": nets, "train.py": TRAIN + "model.rate = 0.25"})
    (check,) = finding.checks
    assert (check["kwargs"], check["attributes"]) == ({"depth": 2, "hidden_size": 2048}, {"rate": 0.25})
    assert check["random_weights"] is check["process_group"] is True
    assert "Made smaller, from 811M parameters: depth, hidden_size." in finding.unwrapped
    assert not any("refused" in each for each in result["warnings"])


def test_a_real_fault_is_reported_and_not_skipped(finding):
    nets = NETS.replace(BUILT, f"{BUILT}; self.seen = []").replace(
        FORWARD, f"self.seen.append(torch.ones(9999)); {FORWARD}"
    )
    assert finding.fix({"nets.py": nets, "train.py": TRAIN}, status=1)["cause"] == "memory-leak"
    assert "skip" not in finding.checks[0]


def test_a_cure_that_the_search_needs_is_kept(finding):
    finding.fix({"nets.py": NETS.replace(FORWARD, FORWARD + ".t().view(-1)"), "train.py": TRAIN})
    assert [each["value"] for each in finding.report["fixes"] if each["key"] == "cures"] == ["view-reshape"]


def test_a_kernel_for_cuda_alone_is_a_skip(finding):
    result = finding.fix({"nets.py": NETS.replace(FORWARD, "raise RuntimeError('x must be a CUDA tensor')")})
    assert (result["status"], result["cause"], result["model"], finding.checks) == (
        "skipped",
        "needs-gpu",
        "nets:Net",
        [],
    )


def test_a_repo_with_no_model_is_only_imported(finding):
    assert finding.fix({"helpers.py": "def f(): pass"})["proved"] == "imported only"
    assert finding.checks == []


def test_from_a_url_to_a_training_step(finding, tmp_path):
    upstream = type(finding)(tmp_path / "upstream")
    upstream.write({"nets.py": NETS, "train.py": TRAIN})
    for repo in (upstream, finding):
        git(repo.root, "init")
    upstream.commit()
    done = finding.json("add", upstream.root.as_uri(), "--name", "repo", "--fix", "--env", pythons.torch_python())
    assert (done["added"], done["results"][0]["proved"]) == (["repo"], "trained nets:Net (30 parameters)")
    assert "--fix" not in finding.text


def test_weights_that_let_no_gradient_through_are_drawn_again(finding):
    nets = NETS.replace(BUILT, f"{BUILT}; self.gate = float(torch.initial_seed() > 0)").replace(
        FORWARD, f"{FORWARD} * self.gate"
    )
    finding.fix({"nets.py": nets, "train.py": TRAIN})
    assert finding.checks[0]["seed"] == 1


def test_a_large_variant_gives_way_to_the_small_one_and_a_default_of_none_is_filled(finding):
    nets = """
        import torch
        class Net(torch.nn.Linear):
            def __init__(self, encoder="vitl", widths=None):
                super().__init__({"vitl": 40_000_000, "vits": 5}[encoder], len(widths))
    """
    finding.fix({"nets.py": nets})
    assert finding.checks[0]["kwargs"] == {"widths": [32, 32, 32], "encoder": "vits"}


HALVES = NETS + "\n    class Decoder(nn.Linear):\n        def __init__(self):\n            super().__init__(4, 2)\n"
LIGHTNING = """
    class AutoEncoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder, self.decoder = Encoder(), Decoder()
        def training_step(self, batch, batch_idx):
            return self.decoder(self.encoder(batch)).pow(2).mean()
        def configure_optimizers(self):
            pass
"""
WITHOUT_NET = HALVES[: HALVES.index("    class Net")] + HALVES[HALVES.index("    class Decoder") :]
WHOLES = {
    "holds an adversary": (
        NETS.replace(BUILT, f"{BUILT}; self.adversary = Discriminator().requires_grad_(False)"),
        TRAIN,
        "nets:Net",
    ),
    "measures a part first": (NETS, TRAIN.replace("model =", "nets.Encoder()(torch.zeros(1, 4))\nmodel ="), "nets:Net"),
    "is handed to a harness": (
        NETS + "\n    class Both(nn.Sequential):\n        pass\n",
        TRAIN + "both = nets.Both(model, nets.Discriminator())",
        "nets:Net",
    ),
    "trains itself": (WITHOUT_NET + LIGHTNING, "import nets\nnets.AutoEncoder()", "nets:AutoEncoder"),
    "is a stack": (
        WITHOUT_NET,
        TRAIN.replace("nets.Net()", "torch.nn.Sequential(nets.Encoder(), nets.Decoder())"),
        "torch.nn.modules.container:Sequential",
    ),
}


@pytest.mark.parametrize("kind", WHOLES)
def test_the_whole_is_taken_where_the_model(finding, kind):
    nets, train, expected = WHOLES[kind]
    result = finding.fix({"nets.py": nets, "train.py": train})
    assert (result["model"], result["parameters"] >= 30) == (expected, True)


def test_halves_that_are_trained_apart_each_get_a_check(finding):
    train = "import torch, nets\nfor each in nets.Encoder(), nets.Decoder():\n    torch.optim.SGD(each.parameters(), 1)"
    finding.write(
        {"vendorbox.toml": '[boxes.repo]\npath = "repo"\n', "repo/nets.py": WITHOUT_NET, "repo/train.py": train}
    )
    results = finding.json("smoke", "--fix", "--env", pythons.torch_python())["results"]
    assert sorted(each["model"] for each in results) == ["nets:Decoder", "nets:Encoder"]


def test_a_layer_in_a_librarys_model_is_only_imported(finding):
    train = (
        "import torch, nets, torchvision\nmodel = torchvision.models.squeezenet1_1()\nmodel.extra = nets.Excite(4, 4)"
    )
    result = finding.fix({"nets.py": "import torch\nclass Excite(torch.nn.Linear):\n    pass", "train.py": train})
    assert (result["proved"], finding.checks) == ("imported only", [])


def test_the_chosen_function_gets_the_arguments_that_the_script_gives_it(finding):
    nets = "import torch\nclass Net(torch.nn.Linear):\n    pass\ndef build(zeta):\n    return Net(zeta, 1)"
    result = finding.fix({"nets.py": nets, "train.py": "import nets\nnets.build(23)"}, "--model", "nets:build")
    assert result["parameters"] == 24


def test_a_namesake_that_the_readme_only_evaluates_is_not_the_model(finding):
    model = "import torch\nclass Model(torch.nn.Linear):\n    pass"
    run = """
        import argparse, importlib, torch
        parser = argparse.ArgumentParser()
        parser.add_argument("--model", default="own")
        name = parser.parse_args().model
        model = importlib.import_module("zoo." + name).Model(4, 2)
        if name == "own":
            torch.optim.SGD(model.parameters(), 1)
    """
    files = {
        "zoo/own.py": model,
        "zoo/borrowed.py": model,
        "train.py": run,
        "README.md": "# own\n`python train.py --mod borrowed`",
    }
    assert finding.fix(files)["model"] == "zoo.own:Model"
