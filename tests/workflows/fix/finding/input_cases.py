"""Run by test_inputs.py in torch's environment: searches for each model's inputs, and prints what was found."""

import json
import time

import torch
from torch import nn

from vendorbox.runtime.checks.finding.descriptions import is_tensor, walk
from vendorbox.runtime.checks.finding.fitting.draft import Draft
from vendorbox.runtime.checks.finding.fitting.training_step import find_step
from vendorbox.runtime.checks.kinds.model import subject

CASES = {}


def case(**layers):
    """Makes a model of these layers, with the decorated function as its method."""

    def register(function):
        def construct(self):
            nn.Module.__init__(self)
            for name, layer in layers.items():
                setattr(self, name, layer)

        name = function.__name__.title().replace("_", "")
        method = "compute_loss" if name == "Policy" else "forward"
        CASES[name] = type(name, (nn.Module,), {"__init__": construct, "side": 48, method: function})

    return register


@case(conv=nn.Conv2d(1, 2, 5, stride=2), out=nn.Linear(2 * 12 * 12, 3))
def fixed_size(self, x):
    return self.out(self.conv(x).flatten(1))


@case(conv=nn.Conv2d(3, 2, 3))
def asserts_its_size(self, x):
    assert x.shape[-2:] == (self.side, self.side)
    return self.conv(x)


@case(conv=nn.Conv2d(6, 2, 3))
def two_frames(self, first, second):
    return self.conv(torch.cat([first - second, second], 1))


@case(conv=nn.Conv2d(4, 8, 1), steps=nn.Embedding(1000, 8), classes=nn.Embedding(10, 8))
def denoiser(self, x, t, y):
    return self.conv(x) + (self.steps(t) + self.classes(y))[:, :, None, None]


@case(conv=nn.Conv3d(3, 2, 3))
def clips(self, x):
    return self.conv(x)


@case(norm=nn.BatchNorm1d(51), conv=nn.Conv2d(3, 2, 1))
def skeleton(self, x):
    n, c, t, v, m = x.size()
    return self.conv(self.norm(x.permute(0, 4, 3, 1, 2).reshape(n * m, v * c, t)).view(n * m, c, t, v))


@case(conv=nn.Conv1d(3, 8, 1))
def points(self, xyz):
    return self.conv(xyz).max(2)[0]


@case(out=nn.Linear(9, 2))
def graph(self, data):
    nodes = self.out(data.x)
    return nodes.index_add(0, data.edge_index[0], nodes[data.edge_index[1]])


@case(conv=nn.Conv2d(3, 2, 1), pose=nn.Linear(7, 2))
def views(self, batch):
    return self.conv(batch["image"]).mean((2, 3)) + self.pose(batch["pose"])


@case(values=nn.Conv1d(5, 8, 1), marks=nn.Linear(4, 8), horizon=nn.Linear(24, 12))
def forecaster(self, x_enc, x_mark):
    return self.horizon(self.values(x_enc.permute(0, 2, 1)) + self.marks(x_mark).transpose(1, 2))


@case(own=nn.Linear(6, 2), other=nn.Linear(11, 2))
def needs_an_optional_input(self, x, context=None):
    return self.own(x) + self.other(context)


@case(words=nn.Embedding(9, 4))
def masked(self, tokens, mask):
    return self.words(tokens).masked_fill(~mask[..., None], 0)


@case(act=nn.Linear(6, 3))
def policy(self, obs, action):
    return (self.act(obs) - action).pow(2).mean()


@case(words=nn.Embedding(9, 4), rnn=nn.GRU(4, 4))
def language(self, words):
    return self.rnn(self.words(words))


@case(conv=nn.Conv2d(3, 2, 1), pool=nn.AvgPool2d(200))
def pools_widely(self, x):
    return self.pool(self.conv(x))


@case(place=nn.Linear(63, 2), view=nn.Linear(27, 2))
def splits(self, x):
    place, view = torch.split(x, [63, 27], dim=-1)
    return self.place(place) + self.view(view)


@case(out=nn.Linear(5, 2))
def dense_adjacency(self, x, adj):
    return self.out(x)[adj.nonzero()[:, 0]]


@case(items=nn.Embedding(9, 4))
def takes_arrays(self, item_ids):
    return self.items(torch.from_numpy(item_ids))


@case(conv=nn.Conv2d(3, 4, 1))
def detector(self, images, targets):
    return sum(
        (self.conv(image).mean((1, 2)) - target["boxes"]).abs().sum()
        for image, target in zip(images, targets, strict=True)
    )


@case(kernel=nn.Parameter(torch.rand(1200, 3, 20, 20)))
def heavy(self, image):
    return nn.functional.conv2d(image, self.kernel, padding=10)


@case(out=nn.Linear(4, 4))
def greedy(self, x):
    return self.out(x) + torch.empty(2**31).numel()


@case(out=nn.Linear(4, 4))
def broken(self, x):
    return self.out(x) * (1 // 0)


@case(out=nn.Linear(4, 4))
def frozen(self, x):
    return self.out(x).detach()


subject.vendorbox.load = lambda box, name: CASES[name]  # there is no project here
EMPTY = dict.fromkeys(["file", "pick", "target", "loss", "definitions_only", "random_weights", "process_group"])
found = {}
for name, kind in CASES.items():
    check = {**EMPTY, "model": name, "argv": [], "seed": 0, "attributes": {}}
    draft = Draft(
        {"box": "", "check": check, "search": {"args": [], "kwargs": {}, "attributes": {}}}, torch.device("cpu")
    )
    step = find_step(draft, kind(), {}, None, time.monotonic() + 60)
    tensors = {path: part for path, part in walk(step.keys["kwinputs"]) if is_tensor(part)}
    shapes = {
        ".".join(str(each) for each in path if each != "_namespace_"): part["options"]["shape"]
        for path, part in tensors.items()
    }
    found[name] = {**step.keys, "shapes": shapes, "error": step.error and repr(step.error)}
print(json.dumps(found))
