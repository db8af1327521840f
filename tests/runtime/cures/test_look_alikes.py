"""What resembles the code that an exact cure is for, and must keep its own result. It runs on real torch."""

import pytest

from tests.helpers import pythons
from tests.helpers.files import write_tree
from tests.runtime.test_api import plain_python
from vendorbox.runtime.cures import CURES
from vendorbox.runtime.cures.cure import EXACT

pytestmark = pytest.mark.torch

FILES = {
    "views.py": """
        import torch
        from torch import nn
        def flat(w): return w.view(-1)
        def clear(t): t.zero_()
        def by_slice(w): w.data.view(-1)[:3] = 0
        def by_name(w):
            v = w.view(-1)
            v[:3] = 0
        def by_method(w): w.view(-1)[:3].fill_(0)
        def by_update(w):
            v = w.view(-1)[:3]
            v *= 0
        def by_initialiser(w): nn.init.zeros_(w.view(-1)[:3])
        def by_out(w): torch.mul(torch.zeros(3), 0, out=w.view(-1)[:3])
        def by_helper(w): clear(w.view(-1)[:3])
        def by_result(w): flat(w)[:3] = 0
        def by_data_of_result(w): flat(w).data[:3].zero_()
        def by_numpy(w): flat(w).numpy()[:3] = 0
        def by_loop(w):
            for each in w.view(-1)[:3]:
                each.zero_()
        def by_own_buffer(w):
            out = torch.ones_like(w)
            clear(out.view(-1)[:3])
            w.copy_(out)
        def by_original(w):
            v = w.view(-1)
            w[0, :3] = 0
            w.copy_(v.reshape(w.shape))
        def by_original_of_result(w):
            v = flat(w)
            w[0, :3] = 0
            w.copy_(v.reshape(w.shape))
        def total(w): return w.view(-1).float().sum(0)
        def new(w):
            y = w * 2
            y = y.view(-1)
            y += 1
            return y
        class Head(nn.Module):
            def forward(self, x): return self.layer(x.view(1, -1))
    """,
    "common.py": "import numpy as np, torch\nimport torch.nn.functional as F\nfrom numpy import random\n",
    "hands_on.py": "from torch.nn.functional import grid_sample, interpolate\ndef affine_grid(*given): return given\n",
    "second_hand.py": """
        import hands_on
        from hands_on import affine_grid, grid_sample as sample, interpolate
        def by_name(x, grid): return sample(x, grid)
        def by_module(x, grid): return hands_on.grid_sample(x, grid)
        def own(): return affine_grid(1, 2)
        def resize(x): return interpolate(x, scale_factor=1.7, mode="bilinear")
    """,
    "starred.py": """
        import random
        from common import *
        def split(seed):
            random.seed(seed)
            return random.permutation(9).tolist()
        def warp(x, grid): return F.grid_sample(x, grid)
        kind = np.float
    """,
    "others.py": """
        import functools, numpy as np, torch, torch.nn.functional as F
        from torch import nn
        from torch.nn.functional import grid_sample
        class Warp(nn.Module):
            def __init__(self):
                super().__init__()
                self.sample = functools.partial(grid_sample, padding_mode="border")
        def with_options(x, grid, **options): return F.grid_sample(x, grid, **options)
        def resize(x, mode, scale): return F.upsample(x, scale_factor=scale, mode=mode)
        def linear(layer): return layer._backend.Linear
        def buffers(owner): return list(owner._all_buffers())
        def is_flag(value): return isinstance(value, np.bool)
        def ratios(x, n: int, y: float): return x / n, n / n, y / n, x / y, torch.div(x, n), 1 - y
        def resizer(mode, scale): return nn.Upsample(scale_factor=scale, mode=mode)
        def through(owner, x, grid): return owner.F.grid_sample(x, grid)
        def votes(x):
            found = x > 0
            found += x > 1
            return found
        def sizes(x, n: int, y: float):
            found = [int(x), int(n), int(y)]
            found[0] = n
            return found, float(n)
        def halved(x): return x.div(2)
        def resumed(scheduler): scheduler.step()
        def shaped(x, betas): return x + betas
        def LR_branch(x, flip: bool): return -x if flip else x
        class Body(nn.Module):
            def drop(self, x, active: bool): return x
            def forward(self, x): return LR_branch(shaped(self.drop(x, False), betas=x), True)
        class Painter:
            def masked_fill(self, picture, mask): return picture * mask
            def paint(self, picture): return self.masked_fill(picture, 1), torch.Tensor.masked_select(picture, picture)
    """,
}
PROGRAM = """
    import copy, pickle, types, torch, torch.jit._script, vendorbox, warnings
    from torch.nn import functional as F
    warnings.simplefilter("ignore")
    views, starred, others = (vendorbox.load("b", name) for name in ("views", "starred", "others"))

    for name in (each for each in vars(views) if each.startswith("by_")):
        for w in (torch.ones(4, 5), torch.ones(5, 4).t()):
            try:
                getattr(views, name)(w)
            except (RuntimeError, ValueError, vendorbox.BoxError):
                assert not w.is_contiguous(), name
            else:
                assert w.sum() == 17, name
    w = torch.arange(6.0).view(2, 3).requires_grad_()
    head = views.Head()
    head.layer = torch.nn.Linear(6, 1)
    (views.total(w.t()) + views.new(w.t())[1] + views.flat(w.t())[1] + 0 * head(w.t())).backward()
    assert w.grad.tolist() == [[1, 1, 1], [4, 1, 1]]
    flat = views.flat(w.detach().t())
    for plain in (flat + 0, copy.deepcopy(flat), pickle.loads(pickle.dumps(flat)), torch.cat([flat])):
        assert type(plain) is torch.Tensor and plain.tolist() == [0, 3, 1, 4, 2, 5]

    x, grid = torch.rand(1, 1, 4, 4), torch.rand(1, 4, 4, 2)
    old, new = (F.grid_sample(x, grid, align_corners=each) for each in (True, False))
    assert starred.split(0) == starred.split(0) and starred.kind is float
    for warp in (starred.warp, others.with_options, pickle.loads(pickle.dumps(others.Warp())).sample):
        assert torch.equal(warp(x, grid), old)
    assert torch.equal(others.with_options(x, grid, align_corners=False), new)
    second_hand = vendorbox.load("b", "second_hand")
    assert torch.equal(second_hand.by_name(x, grid), old) and torch.equal(second_hand.by_module(x, grid), old)
    assert torch.equal(second_hand.resize(x), F.interpolate(x, size=6, mode="bilinear", align_corners=True))
    assert second_hand.own() == (1, 2)
    for mode, corners in (("bilinear", True), ("nearest", None)):
        expected = F.interpolate(x, size=6, mode=mode, align_corners=corners)
        assert torch.equal(others.resize(x, mode, 1.7), expected)
        assert torch.equal(others.resizer(mode, 1.7)(x), expected)
    assert torch.equal(others.through(types.SimpleNamespace(F=F), x, grid), old)
    assert others.votes(torch.arange(3)).tolist() == [0, 1, 2]

    head._backend = types.SimpleNamespace(Linear="own")
    head._all_buffers = lambda: ["own"]
    assert [others.linear(head), *others.buffers(head)] == ["own", "own"]
    assert others.is_flag(True)
    for ratios in (others.ratios, torch.jit._script.script(others.ratios)):
        assert [float(each) for each in ratios(torch.tensor(7), 2, 0.5)] == [3, 1, 0.25, 14, 3, 0.5]
    assert torch.jit._script.script(others.sizes)(torch.tensor(7), 2, 1.5) == ([2, 2, 1], 2.0)
    assert [others.halved(torch.tensor(each)).item() for each in (7, 7.0)] == [3, 3.5]
    assert torch.jit._script.script(others.Body())(torch.ones(1)).item() == -2
    assert [each.item() for each in others.Painter().paint(torch.tensor([7], dtype=torch.uint8))] == [7, 7]

    optimizer = torch.optim.SGD([{"params": [w], "initial_lr": 1}], lr=1)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 2, last_epoch=4)
    others.resumed(scheduler)
    print(scheduler.last_epoch)
"""


def test_each_is_right_or_raises(tmp_path):
    exact = [cure.id for cure in CURES.values() if cure.fidelity == EXACT]
    write_tree(tmp_path / "b", FILES)
    write_tree(tmp_path, {"vendorbox.toml": f'[boxes.b]\npath = "b"\ncures = {exact}\n'})
    assert plain_python(pythons.torch_python(), tmp_path, "-c", PROGRAM) == "5"
