"""What a `model` check can say beyond plain values: forms, methods, returned losses and the lab's own function."""

import pytest

pytestmark = pytest.mark.torch

NETS = """
    import argparse, torch
    from torch import nn

    class Plain(nn.Linear):
        def __init__(self, options):
            assert options == {"make": "x", "call": 1, "tuple": [1], "shape": [2]}
            super().__init__(4, 4)

    class Demanding(nn.Module):
        def __init__(self, options, size, norm, backbone, nothing, names, config, table):
            super().__init__()
            assert type(options) is argparse.Namespace and options.inner.width == 4
            assert size == (2, 3) and norm is nn.LayerNorm and nothing is None and names == {1: "one"}
            assert isinstance(config, dict) and config.head.depth == config["head"]["depth"] == 2
            assert table.shape == (3, 2)
            self.backbone = backbone
        def forward(self, pair, data):
            assert type(pair) is tuple
            return self.backbone(pair[0] + data.x)

    class Configured(nn.Module):
        def __init__(self, width, rate, body):
            super().__init__()
            assert (width, rate, body.in_features, body.out_features) == (5, 1e-3, 4, 5)
            self.body = body
        def forward(self, x):
            return self.body(x)

    def both():
        return {"nets": (None, nn.Linear(4, 4))}

    class Policy(nn.Linear):
        def __init__(self):
            super().__init__(4, 4)
        def forward(self, x):
            raise NotImplementedError
        def compute_loss(self, x):
            return {"loss": super().forward(x).abs().mean(), "steps": torch.ones(())}

    class WritesIntoItsInput(nn.Linear):
        def __init__(self):
            super().__init__(4, 4)
        def forward(self, data):
            data["matches"] = super().forward(data["image"])

    class Recurrent(nn.Linear):
        def __init__(self):
            super().__init__(4, 4)
        def init_hidden(self, count):
            return self.weight.new_zeros(count, 4)
        def forward(self, x, hidden):
            return super().forward(x + hidden)

    class Gathers(nn.Linear):
        def __init__(self):
            super().__init__(4, 4)
        def forward(self, x):
            return super().forward(x) * torch.distributed.get_world_size()

    class Pretrained(nn.Linear):
        def __init__(self):
            super().__init__(4, 4)
            self.load_state_dict(torch.hub.load_state_dict_from_url("https://example.invalid/a.pth")["model"])
            self.load_state_dict(torch.load("weights/b.pth"))
"""
SCRIPT = """
    import argparse, not_installed, torch
    parser = argparse.ArgumentParser()
    parser.add_argument("--width", type=int, required=True)
    options = parser.parse_args()
    data = open("data/train.txt")
    class Net(torch.nn.Linear):
        def __init__(self):
            data = 4
            super().__init__(data, options.width)
    class Corpus(not_installed.Dataset):
        pass
    while True:
        pass
"""
FUNCTION = """
    import torch, nets
    def build(device):
        return nets.Recurrent(), (torch.rand(2, 4), torch.rand(2, 4)), lambda output: output.abs()
    def forgets_inputs():
        return nets.Recurrent()
"""
QUICK = '\nskip = ["checkpoint", "spawn", "memory", "placement"]'
HEALTHY = {
    "Plain": 'args = [{ make = "x", call = 1, tuple = [1], shape = [2] }]' + QUICK,
    "Demanding": """
        kwargs.options = { _namespace_ = { inner = { _namespace_ = { width = 4 } } } }
        kwargs.size = { _tuple_ = [2, 3] }
        kwargs.norm = { _object_ = "torch.nn:LayerNorm" }
        kwargs.backbone = { _call_ = "nets:both", pick = "nets.1" }
        kwargs.nothing = { _none_ = true }
        kwargs.names = { _pairs_ = [[1, "one"]] }
        kwargs.config = { _attrdict_ = { head = { depth = 2 } } }
        kwargs.table = { _tensor_ = { shape = [3, 2] } }
        inputs = [{ _tuple_ = [{ shape = [2, 4] }] }, { _namespace_ = { x = { shape = [4] } } }]""",
    "Configured": 'kwargs = { _config_ = "small.yaml", pick = "model", instantiate = true, set.width = 5 }' + QUICK,
    "picked": 'model = "nets:both"\npick = "nets.1"' + QUICK,
    "Policy": 'method = "compute_loss"\nloss = "output.loss"\nmulti_gpu = true' + QUICK,
    "WritesIntoItsInput": "inputs = [{ image = { shape = [2, 4] } }]" + QUICK,
    "Recurrent": 'inputs = [{ shape = [2, 4] }, { _method_ = "init_hidden", args = [2] }]' + QUICK,
    "Gathers": "process_group = true",
    "Pretrained": "random_weights = true",
    "in-script": 'model = "train:Net"\ndefinitions_only = true\nargv = ["--width", "3"]',
    "own-function": 'function = "smoke/own.py:build"',
}
FAULTY = {
    "no-group": ('model = "nets:Gathers"', "process group"),
    "downloads": ('model = "nets:Pretrained"', "may not use the network"),
    "unpicked": ('model = "nets:both"', "say in `pick`"),
    "lost-config": ('model = "nets:Configured"\nkwargs = { _config_ = "lost.yaml" }', "has no file lost.yaml"),
    "no-inputs": ('function = "smoke/own.py:forgets_inputs"', "must return (model, inputs)"),
}


def test_each_way_to_describe_a_model_trains_it(bench):
    base = "width: 9\nmodel: {_target_: nets.Configured, width: '${width}', rate: 1e-3}"
    small = "defaults: [base]\nmodel:\n  body: {_target_: torch.nn.Linear, in_features: 4, out_features: '${..width}'}"
    bench.write({"a/nets.py": NETS, "a/train.py": SCRIPT, "smoke/own.py": FUNCTION})
    bench.write({"a/base.yaml": base, "a/small.yaml": small})
    results = bench.smoke(HEALTHY | {name: keys for name, (keys, _) in FAULTY.items()})

    trained = {name: result["message"] or "optimise" in result.steps("passed") for name, result in results.items()}
    assert {name: trained[name] for name in HEALTHY} == dict.fromkeys(HEALTHY, True)
    assert [name for name, (_, words) in FAULTY.items() if words not in results[name]["message"]] == []
    assert "distributed" in results["Policy"].steps("passed")
    assert results["own-function"].steps("skipped") == []
    assert results["in-script"]["parameters"] == 15
    assert results["Pretrained"]["warnings"] == [f"it has random weights in place of {name}.pth" for name in "ab"]
