"""A small repo for each kind of evidence. In each, only that evidence gives the arguments."""

import pytest

from tests.helpers import pythons

pytestmark = pytest.mark.torch
slow = pytest.mark.slow

NETS = """
    import torch
    from torch import nn

    class DropPath(nn.Module):
        def forward(self, x):
            return x

    class Block(nn.Sequential):
        def __init__(self, width):
            super().__init__(nn.Conv2d(width, width, 3, padding=1), DropPath())

    class Net(nn.Module):
        def __init__(self, zeta, omega):
            super().__init__()
            assert omega == "deep"
            self.stem = nn.Conv2d(1, zeta, 3)
            self.block = Block(zeta)
        def forward(self, x):
            return self.block(self.stem(x))
"""
ARGUMENTS = {"zeta": 5, "omega": "deep"}
FACTORY = "\n    def small(pretrained=True):\n        assert not pretrained\n        return Net(5, 'deep')\n"
EXAMPLE = "from nets import Net\nmodel = Net(5, 'deep')\n"
KINDS = {
    "README.md": {"README.md": f"# Use\n```python\n{EXAMPLE}```\n"},
    "hubconf.py": {"hubconf.py": "from zoo import small", "zoo.py": "\n    from nets import Net" + FACTORY},
    "`small` in nets.py": {"nets.py": NETS + FACTORY},
    "docstring": {"nets.py": NETS.replace("Net(nn.Module):", "Net(nn.Module):\n        '''>>> Net(5, 'deep')'''")},
    "demo.py": {"demo.py": f"import cv3\nimage = cv3.imread('a.png')\n{EXAMPLE}model(image)"},
    "conf/run.yaml": {
        "conf/run.yaml": "defaults: [{model: net}]\nsize: 5",
        "conf/model/net.yaml": "_target_: nets.Net\nzeta: ${size}\nomega: deep",
        "README.md": "Start with conf/run.yaml",
    },
    "configs/a.yml": {"configs/a.yml": "model:\n  target: nets.Net\n  params: {zeta: 5, omega: deep}"},
    "configs/b.yaml": {"configs/b.yaml": "model: nets.Net\nmodel_args: {zeta: 5, omega: deep}"},
    "configs/c.py": {"configs/c.py": "model = dict(type='Net', zeta=5, omega='deep')"},
    "train.py -c configs/d.json": {
        "configs/d.json": '{"net": {"zeta": 5, "omega": "deep"}, "kind": "main"}',
        "README.md": "python train.py -c configs/YOURS.json",
        "registry.py": "import nets\nMODELS = {'main': nets.Net}\ndef build(c): return MODELS[c['kind']](**c['net'])",
        "train.py": "import json, sys, registry\nmodel = registry.build(json.load(open(sys.argv[2])))",
    },
}


@slow
@pytest.mark.parametrize("kind", KINDS)
def test_the_arguments_come_from(finding, kind):
    result = finding.fix({"nets.py": NETS, **KINDS[kind]})
    assert (result["model"], result["parameters"]) == ("nets:Net", 280)
    assert finding.checks[0]["kwargs"] == ARGUMENTS
    assert kind in finding.unwrapped


TRANSLATOR = """
    import torch
    from torch import nn

    class LabelSmoothingLoss(nn.Module):
        def forward(self, x):
            return x

    class Translator(nn.Module):
        def __init__(self, options, vocab_size, pad_idx):
            super().__init__()
            self.words = nn.Embedding(vocab_size, options.width, pad_idx)
            self.sounds = nn.Linear(options.bands, options.width)
            self.activation = lambda x: x.relu()
        def forward(self, tokens, features, lengths):
            keep = torch.arange(tokens.size(1), device=tokens.device) < lengths[:, None]
            return self.activation(self.words(tokens) + self.sounds(features)) * keep[..., None].cuda()
"""
TRAIN = """
    import argparse, os, pickle, sys, torch
    import wandb_that_is_not_installed as wandb
    import torch.multiprocessing as mp
    from translator import LabelSmoothingLoss, Translator

    def work(rank, options):
        torch.distributed.init_process_group("nccl", init_method="tcp://example.invalid:1", world_size=8, rank=rank)
        wandb.init(project="x")
        with open(options.data, "rb") as file:
            data = pickle.load(file)
        criterion = LabelSmoothingLoss()
        model = Translator(options, len(data["vocabulary"]), data["pad"]).cuda(rank)
        model = torch.nn.parallel.DistributedDataParallel(model, device_ids=[rank])
        optimizer = torch.optim.Adam(model.parameters())
        while True:
            loss = criterion(model(*next(data)))
            loss.backward()

    if __name__ == "__main__":
        parser = argparse.ArgumentParser()
        parser.add_argument("--data", required=True)
        parser.add_argument("--width", type=int, default=512)
        parser.add_argument("--bands", type=int, default=13)
        parser.add_argument("--rate", type=float, default=0.1)
        parser.add_argument("--token", default=os.environ.get("HF_TOKEN"))
        options = parser.parse_args()
        assert torch.cuda.is_available()
        os.system("touch " + os.environ["MARK"] + ".by-a-program")
        open(os.environ["MARK"], "w").close()
        mp.spawn(work, args=(options,), nprocs=torch.cuda.device_count())
"""
WRITTEN = """[[boxes.repo.smoke]]
name = "train-step"
# Model: train.py:13 builds it.
model = "translator:Translator"
# Arguments: from `train.py --width 6`, as
# README.md runs it. Guessed: vocab_size, pad_idx.
kwargs = { options = { _namespace_ = { width = 6, bands = 13 } }, vocab_size = 16, pad_idx = 0 }
# Inputs: found by trial, from `forward`,
# the first layers and their errors.
kwinputs.tokens = { shape = [2, 40], dtype = "int64", low = 1, high = 16 }
kwinputs.features = { shape = [2, 40, 13] }
kwinputs.lengths = { shape = [2], dtype = "int64", low = 40, high = 41 }
skip = ["spawn"]  # the model cannot be pickled: """


def test_a_training_script_with_no_data_no_gpu_and_a_missing_library_gives_a_check(finding, tmp_path, monkeypatch):
    monkeypatch.setenv("MARK", str(tmp_path / "mark"))
    readme = "    python train.py --data <corpus> --width 6\n"
    result = finding.fix({"translator.py": TRANSLATOR, "train.py": TRAIN, "README.md": f"Run\n\n{readme}"})

    assert (result["status"], result["proved"]) == ("passed", "trained translator:Translator (180 parameters)")
    assert WRITTEN in finding.text
    assert [(each["key"], each["status"]) for each in finding.report["fixes"]] == [("cures", "kept"), ("smoke", "kept")]
    assert list(tmp_path.glob("mark*")) == []


@slow
def test_the_same_check_is_written_every_time_and_holds_no_secret(finding, tmp_path, monkeypatch):
    monkeypatch.setenv("MARK", str(tmp_path / "mark"))
    monkeypatch.setenv("HF_TOKEN", "hf_0123456789abcdefghij")
    files = {"translator.py": TRANSLATOR.replace("super().__init__()", "super().__init__(); vars(options)")}
    texts = []
    for _ in range(2):
        finding.fix({**files, "train.py": TRAIN})
        texts.append(finding.text)
    assert texts[0] == texts[1]
    assert "rate = 0.1" in texts[0]
    assert "0123456789" not in texts[0]

    again = finding("smoke", "--fix", "--env", pythons.torch_python())
    assert "Looking for" not in again.stderr
    assert finding.text == texts[0]


@slow
def test_options_that_a_config_module_returns(finding):
    config = "import types\ndef get_config():\n    return types.SimpleNamespace(zeta=5, omega='deep', epochs=3)"
    nets = NETS.replace("zeta, omega):", "config):\n            zeta, omega = config.zeta, config.omega")
    finding.fix({"nets.py": nets, "configs/cifar.py": config})
    assert finding.checks[0]["kwargs"] == {"config": {"_namespace_": ARGUMENTS}}


@slow
def test_a_long_config_is_cited_with_what_was_changed(finding):
    names = [f"option_{number}" for number in range(14)]
    nets = NETS.replace("zeta, omega):", f"zeta, omega, pretrained, {', '.join(names)}):")
    more = "".join(f"  {name}: 1\n" for name in names)
    finding.fix(
        {
            "nets.py": nets,
            "conf/a.yaml": f"model:\n  _target_: nets.Net\n  zeta: 5\n  omega: deep\n  pretrained: true\n{more}",
        }
    )
    cited = {"_config_": "conf/a.yaml", "pick": "model", "instantiate": True, "set": {"model.pretrained": False}}
    assert finding.checks[0]["kwargs"] == cited


@slow
def test_a_model_that_its_own_script_defines(finding):
    script = """
        import argparse, torch
        parser = argparse.ArgumentParser()
        parser.add_argument("--latent", type=int, default=7)
        opt = parser.parse_args()
        data = open("missing.txt")
        class Generator(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.body = torch.nn.Linear(opt.latent, 3)
            def forward(self, z):
                return self.body(z)
        class Discriminator(torch.nn.Linear):
            pass
        generator, discriminator = Generator(), Discriminator(3, 100)
        optimizers = [torch.optim.Adam(each.parameters()) for each in (generator, discriminator)]
        for batch in data:
            discriminator(generator(batch)).sum().backward()
    """
    assert finding.fix({"gan.py": script})["model"] == "gan:Generator"
    assert (finding.checks[0]["definitions_only"], finding.shapes()) == (True, {"z": [2, 7]})


@slow
def test_a_config_class_that_the_model_names_is_filled_in_and_shrunk(finding):
    nets = """
        import dataclasses, torch
        @dataclasses.dataclass
        class Sizes:
            vocab_size: int
            n_layers: int = 64
            dim: int = 2048
        class Net(torch.nn.Sequential):
            def __init__(self, sizes: Sizes):
                layers = (torch.nn.Linear(sizes.dim, sizes.dim) for _ in range(sizes.n_layers))
                super().__init__(torch.nn.Embedding(sizes.vocab_size, sizes.dim), *layers)
    """
    finding.fix({"nets.py": nets})
    assert finding.checks[0]["kwargs"] == {
        "sizes": {"_call_": "nets:Sizes", "kwargs": {"vocab_size": 100, "n_layers": 2}}
    }


@slow
def test_a_module_as_an_argument_and_a_size_that_only_the_data_has(finding):
    nets = """
        import torch
        class Backbone(torch.nn.Linear):
            pass
        class Net(torch.nn.Sequential):
            def __init__(self, backbone, num_classes):
                super().__init__(backbone, torch.nn.Linear(backbone.channels, num_classes))
    """
    train = """
        import nets, torch
        backbone = nets.Backbone(3, 5)
        backbone.channels = 5
        model = nets.Net(backbone, torch.zeros(0).shape[1])
        torch.optim.SGD(model.parameters(), 1)
    """
    finding.fix({"nets.py": nets, "train.py": train})
    backbone = {
        "_call_": "nets:Backbone",
        "kwargs": {"in_features": 3, "out_features": 5},
        "attributes": {"channels": 5},
    }
    assert finding.checks[0]["kwargs"] == {"backbone": backbone, "num_classes": 10}


@slow
def test_nothing_of_this_machine_or_this_run_is_written(finding):
    nets = """
        import torch
        class Net(torch.nn.Linear):
            def __init__(self, data, api_key, **options):
                super().__init__(4, options["zeta"])
            def forward(self, batch):
                return super().forward(batch["x"])
    """
    train = """
        import nets, sys, time, torch
        model = nets.Net(sys.executable, "hunter2hunter2", zeta=3, started=time.time())
        model({"x": torch.rand(8, 4), "shape": [64, 64]})
    """
    finding.fix({"nets.py": nets, "train.py": train})
    assert finding.checks[0]["kwargs"] == {"data": 8, "api_key": 8, "zeta": 3}
    assert finding.checks[0]["kwinputs"] == {"batch": {"_pairs_": [["x", {"shape": [2, 4]}], ["shape", [64, 64]]]}}


@slow
def test_a_click_script_gives_its_defaults(finding):
    train = """
        import click, nets
        @click.command()
        @click.option("--data", required=True, type=click.Path(exists=True))
        @click.option("--size", default=5)
        def main(data, size):
            nets.Net(size, "deep")
        main()
    """
    finding.fix({"nets.py": NETS, "train.py": train})
    assert finding.checks[0]["kwargs"] == ARGUMENTS
