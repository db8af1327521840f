"""Ten small model checks, against ten new interpreters that take the same steps with plain torch."""

from tests.benchmarks.timing import TOOL, compare, wall_time
from tests.support import pythons
from tests.support.lab import Lab

CHECKS = 10
NET = """
    from torch import nn
    def make():
        return nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(1568, 10))
"""
BY_HAND = """
    import gc, io, torch, net
    from torch._subclasses.fake_tensor import FakeTensorMode
    model, x = net.make(), torch.rand(2, 3, 16, 16)
    def train():
        model.train().zero_grad()
        model(x).pow(2).mean().backward()
    train()
    assert all(each.grad.isfinite().all() for each in model.parameters())
    torch.optim.SGD(model.parameters(), lr=0.01).step()
    model.eval()(x)
    train()
    torch.save(model.state_dict(), saved := io.BytesIO())
    (twin := net.make()).load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    assert torch.equal(twin.eval()(x), model.eval()(x))
    gc.freeze()
    for _ in range(6):
        train()
        sum(each.nbytes for each in gc.get_objects() if type(each) is torch.Tensor)
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        twin.to("cuda:1")(x.to("cuda:1"))
"""


def figures(folder):
    lab, python = Lab(folder / "lab"), pythons.torch_python()
    check = 'model = "net:make"\ninputs = [{ shape = [2, 3, 16, 16] }]\nskip = ["spawn"]'
    tables = "".join(f'[[boxes.a.smoke]]\nname = "{number}"\n{check}\n' for number in range(CHECKS))
    lab.write({"vendorbox.toml": f'[boxes.a]\npath = "a"\n{tables}', "a/net.py": NET, "a/by_hand.py": BY_HAND})
    ours = wall_time([TOOL, "smoke", "-j1", "--env", python], cwd=lab.root)
    by_hand = wall_time(*[[python, "by_hand.py"]] * CHECKS, cwd=lab.root / "a")
    yield compare(f"{CHECKS} checks / {CHECKS} new interpreters", ours, by_hand, 0.35, rounds=3)
