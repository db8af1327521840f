"""The box's half of the idioms that edit in place. Torch 1.3.1 and today's both run it."""

import argparse
import collections

import numpy
import torch
from torch import nn

SIZES = [1, 2]


def run(statements, **names):
    scope = {**globals(), **names}
    exec(statements, scope)
    result = scope.get("result")
    scope.clear()
    return result


def function(text):
    return eval(text, globals())


class Holder:
    def __init__(self):
        self.items = [1, [2], {"k": 3}]
        self.table = collections.Counter(k=1)
        self.options = argparse.Namespace(rate=1.0, names={"a"})
        self.tensor = torch.arange(6.0).reshape(2, 3)
        self.array = numpy.arange(6.0).reshape(2, 3)
        self.kept = None

    @property
    def total(self):
        return float(self.tensor.sum()) + float(self.array.sum())


class Descent(torch.optim.Optimizer):
    """It writes through `.data`, as optimizers did."""

    def __init__(self, parameters, lr):
        super().__init__(parameters, {"lr": lr})

    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    speed = self.state[weight].setdefault("speed", torch.zeros_like(weight.data))
                    weight.data.sub_(speed.mul_(0.5).add_(weight.grad.data) * group["lr"])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm, self.drop = nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.0)
        self.last = nn.Sequential(nn.LeakyReLU(0.1), nn.Linear(4, 3))
        self.gains = [1.0]
        self.helpers = []
        nn.init.ones_(self.norm.weight)

    def forward(self, x):
        y = self.last(self.drop(self.norm(self.first(x)))) * self.gains[-1]
        for helper in self.helpers:
            y = y + helper(x)
        return y


class Ageing:
    def __init__(self, net):
        self.net = net

    @property
    def weight_sum(self):
        return self.net.first.weight.sum().item()

    def steps(self):
        while True:
            self.net.first.weight.data.mul_(0.5)
            yield


class Shards(torch.utils.data.IterableDataset):
    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        return iter(range(6) if worker is None else range(worker.id, 6, worker.num_workers))
