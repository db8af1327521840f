"""Models that torch 1.3.1 and today's both run. The lab has this file too, for the same steps in one process."""

import copy
import gc
import os
import signal
import time
import weakref

import numpy
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

watched = []


def evaluate(expression, **names):
    return eval(expression, {**globals(), **names})


def echo(value):
    return value


def copied(value):
    return copy.deepcopy(value)


def mix(x, y):
    return {"product": (x * y).sin(), "rest": [x.sum() + y.exp().sum(), (x > 0).long()]}


def watched_square(x):
    result = x * x
    result.grad_fn.metadata["mark"] = mark = torch.zeros(1)
    watched.append(weakref.ref(mark))
    return result


def count_watched():
    gc.collect()
    return sum(each() is not None for each in watched)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(4, 6, bias=False), nn.BatchNorm1d(6), nn.Tanh())
        self.head = nn.Linear(6, 2)
        self.spare = nn.Linear(6, 1)
        self.scale = 1.0

    def forward(self, x):
        features = self.body(x.clone() if x.is_leaf else x)
        return self.head(features) * self.scale, self.spare(features)

    def encode(self, x):
        return self.body(x.clone())


class Frozen(Net):
    def train(self, mode=True):
        super().train(mode)
        self.body.eval()
        return self


class Shadowing(nn.Module):
    def __init__(self):
        super().__init__()
        self.type = "resnet"
        self.register_buffer("mean", torch.zeros(1))

    def compile(self):
        return "its own"

    def forward(self, x):
        self.mean = x.mean()
        return self.mean


class Renamed(nn.Linear):
    def _load_from_state_dict(self, state, prefix, *rest):
        if prefix + "gamma" in state:
            state[prefix + "weight"] = state.pop(prefix + "gamma")
        super()._load_from_state_dict(state, prefix, *rest)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(3, 3), nn.Linear(3, 3)
        self.second.weight = self.first.weight

    def forward(self, x):
        return self.second(self.first(x).tanh())


class Remembering(nn.Module):
    state = 0

    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(3, 3)

    def forward(self, x):
        self.state = self.cell(x + self.state).tanh()
        return self.state


class Checkpointed(Tied):
    def forward(self, x):
        options = {} if torch.__version__.startswith("1.") else {"use_reentrant": True}
        return self.second(checkpoint(self.first, x, **options).tanh())


class Trainer:
    """It keeps its model and its optimizer to itself."""

    def __init__(self, model=None):
        self.model = model or nn.Linear(3, 1)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)

    def predict(self, x):
        return self.model(x)

    def step(self):
        self.optimizer.step()
        self.optimizer.zero_grad()

    def fit(self, x):
        self.predict(x).pow(2).sum().backward()
        self.step()


def fit_until_interrupted(net, lab):
    net.bias.data.fill_(7)
    os.kill(lab, signal.SIGINT)
    time.sleep(600)


class Samples(torch.utils.data.Dataset):
    epoch = 0

    def __len__(self):
        return 8

    def __getitem__(self, index):
        self.last = index
        noise = torch.tensor([numpy.random.rand(), torch.rand(1).item()])
        return torch.full((3000,), float(index)), noise, self.epoch
