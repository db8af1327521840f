"""Runs random programs in one process and across the bridge. Each line runs in the lab or in the box, by chance."""

import random

import pytest

import vendorbox
from tests.runtime.bridge.comparing import assert_same, flat, idioms
from tests.runtime.bridge.host import IN_LAB, hosted

if IN_LAB:
    import idioms_here
    import numpy
    import torch

in_lab = hosted("torches")

# `{n}` is a small number, `{t}` a tensor, `{a}` an array, `{l}` a list, `{p}` a weight and `{m}` a module.
PLACES = {
    "t": ("tensor", "holder.tensor", "tensor[1]", "holder.tensor.t()", "large", "net.norm.running_mean"),
    "a": ("array", "holder.array", "array[:, 1]", "holder.array[0]"),
    "l": ("items", "holder.items", "items[0]"),
    "p": ("net.first.weight", "net.last[1].bias", "net.norm.weight", "teacher.weight"),
    "m": ("net.first", "net.norm", "net.last", "net", "teacher"),
}
LINES = """
    {t}.add_({n})
    {t}.data.mul_(-0.5)
    {t}.numpy()[0] = {n}
    {a}[0] = {n}
    {a}[...] *= -0.5
    {l}.append({n})
    {l}.insert(1, [{n}])
    {l}[1:] = {l}[:0:-1]
    holder.table[{n}] += 1
    holder.options.names.add("{n}")
    holder.options.rate = {n}
    holder.kept = {t}
    holder.kept = {a}
    holder.kept[0] += {n}
    net.gains.append({n} / 3)
    net.helpers[:] = [teacher][: {n} % 2]
    {p}.data.mul_(0.9)
    {p}.data = {p}.data + 0.1
    {p}.data.copy_({p}.data.abs())
    {p}.requires_grad_({n} > 1)
    {p}.grad = torch.full_like({p}.data, {n})
    {p}.grad = None
    holder.kept = {p}.data
    {l}[1:] = [{t}[0]]
    {p}.grad is None or {p}.grad.data.clamp_(-0.1, 0.1)
    net.state_dict()["first.bias"].add_(0.1)
    net.norm.momentum = {n} / 10
    net.last[0].negative_slope = {n} / 10
    {m}.train({n} > 2)
    {m}.forward = lambda x, before={m}.forward: before(x) * 0.9
    hooks.append({m}.register_forward_hook(lambda layer, inputs, output: output * 0.9))
    hooks.append({m}.register_forward_hook(lambda layer, inputs, output: output[0].mul_(0.5) is None or None))
    hooks.append(net.last.register_forward_pre_hook(lambda layer, inputs: inputs[0] + 0.1))
    hooks and hooks.pop().remove()
    optimizer.param_groups[0]["lr"] = {n} / 100
    [each["speed"].mul_(0.1) for each in optimizer.state.values()]
    optimizer.step()
    optimizer.step()
    result = net(x); result.tanh().pow(2).mean().backward()
    result = net(x); result.tanh().pow(2).mean().backward()
    with torch.no_grad(): result = net(x)
    result = holder.total, {t}.sum(), {a}.sum()
    result = torch.ones(1), torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = {n} > 2
    torch.set_default_dtype(torch.float64); result = echo(); torch.set_default_dtype(torch.float32)
""".strip().splitlines()
STATE = """result = (
    tensor, large.sum(), array, items, holder.items, holder.table, holder.options, holder.tensor, holder.array,
    net.state_dict(), [(each.grad, each.requires_grad) for each in (*net.parameters(), teacher.weight)], x.grad,
)"""


def program(seed, length):
    chance = random.Random(seed)
    for _ in range(length):
        choices = {name: chance.choice(places) for name, places in PLACES.items()}
        yield chance.random() < 0.5, chance.choice(LINES).strip().format(n=chance.randint(1, 5), **choices)
    yield True, STATE
    yield False, STATE


def results_of(box, seed, length):
    torch.manual_seed(seed)
    maker = box if seed % 2 else idioms_here  # whose the model and the optimizer are
    net, teacher, holder = maker.Net(), torch.nn.Linear(3, 3), box.Holder()
    holder.kept = [0]
    names = {
        "net": net,
        "teacher": teacher,
        "holder": holder,
        "optimizer": (box if seed % 3 else idioms_here).Descent([*net.parameters(), teacher.weight], 0.01),
        "tensor": torch.ones(2, 3),
        "large": torch.ones(300_000),
        "array": numpy.ones((2, 3)),
        "items": [[0]],
        "hooks": [],
        "x": torch.rand(5, 3, requires_grad=True),
        "echo": box.function("lambda: torch.ones(1)") if seed % 2 else lambda: torch.ones(1),
    }
    for is_in_box, line in program(seed, length):
        yield flat((box if is_in_box else idioms_here).run(line, **names))


def compare(seeds, length):
    refused = []
    for seed in seeds:
        runs = [], []
        for box, results in zip((idioms_here, idioms()), runs, strict=True):
            try:
                results += results_of(box, seed, length)
            except vendorbox.BoxError as error:
                if "overlap" not in str(error):  # a part has crossed before its whole
                    raise
                refused.append(seed)
            torch.backends.cudnn.benchmark = False
        lines = [f"{'box' if is_in_box else 'lab'}: {line}" for is_in_box, line in program(seed, length)]
        for step, pair in enumerate(zip(*runs, strict=seed not in refused)):
            assert_same(*pair, "\n".join([f"seed {seed}", *lines[: step + 1]]))
    assert len(refused) <= len(seeds) // 4


@in_lab
def test_a_few_programs():
    compare(range(4), 25)


@pytest.mark.slow
@in_lab
def test_many_programs():
    compare(range(4, 60), 40)
