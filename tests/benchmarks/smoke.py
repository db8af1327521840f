"""Small checks, against new interpreters that take the same steps with plain torch, and against unconfined checks."""

import json
import os
import shutil
import subprocess
import sys

from tests.benchmarks.timing import TOOL, compare, wall_time
from tests.helpers import pythons
from tests.helpers.files import write_tree
from tests.helpers.lab import REPOSITORY, Lab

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
# In place of these modules, a check gets only a copy of its box, with links to the large files.
UNCONFINED = {
    "enclosure/ways.py": """
        from collections import namedtuple
        from vendorbox.runtime import trees
        Enclosure = namedtuple("Enclosure", "confinement copy left_out warning")
        class CheckPaths:
            def __init__(self, job):
                self.top, self.copy, self.caches = job["folder"], job["scratch"] + "/box/a", {}
        def with_mounts(site):
            trees.copy_tree(site.top, site.copy, 64 << 20)
            return Enclosure("unconfined", site.copy, (), "")
        with_landlock = None
    """,
    "enclosure/guard.py": "class WriteRefusedError(OSError): pass\ndef refuse_writes(*_): pass",
    "enclosure/bytecode.py": "def keep_bytecode(_): pass",
    "secret_hiding.py": "note_secrets = hide_secrets_in_reports = redacted = lambda given, *_: given",
}


def figures(folder):
    lab, python = Lab(folder / "lab"), pythons.torch_python()
    check = 'model = "net:make"\ninputs = [{ shape = [2, 3, 16, 16] }]\nskip = ["spawn"]'
    tables = "".join(f'[[boxes.a.smoke]]\nname = "{number}"\n{check}\n' for number in range(CHECKS))
    lab.write({"vendorbox.toml": f'[boxes.a]\npath = "a"\n{tables}', "a/net.py": NET, "a/by_hand.py": BY_HAND})
    ours = wall_time([TOOL, "smoke", "-j1", "--env", python], cwd=lab.root)
    by_hand = wall_time(*[[python, "by_hand.py"]] * CHECKS, cwd=lab.root / "a")
    yield compare(f"{CHECKS} checks / {CHECKS} new interpreters", ours, by_hand, 0.35, rounds=3)
    yield from _confinement(folder, python, check)


def _confinement(folder, python, model_check):
    """The checks' own time, from making the scratch folder to their end. The server's import of torch would blur it."""
    lab, plain = Lab(folder / "confined"), folder / "unconfined"
    lab.write({"a/net.py": NET, "a/train.py": "import net; net.make()"})
    lab.write({f"a/{part}/{number}.py": NET for part in ("models", "tools", "configs") for number in range(30)})
    shutil.copytree(REPOSITORY / "vendorbox", plain / "vendorbox")
    write_tree(plain / "vendorbox/runtime/checks", UNCONFINED)

    def seconds(package):
        def measure():
            command = [sys.executable, "-m", "vendorbox", "smoke", "-j1", "--json", "--env", python]
            variables = os.environ | {"VENDORBOX_PROJECT": str(lab.root)}
            done = subprocess.run(command, cwd=package, env=variables, check=True, capture_output=True)
            results = json.loads(done.stdout)["results"]
            assert all((each["confinement"] == "unconfined") == (package == plain) for each in results)
            return sum(each["seconds"] for each in results)

        return measure

    for kind, check, count in (("model", model_check, 4), ("command", 'command = ["train.py"]', 1)):
        tables = "".join(f'[[boxes.a.smoke]]\nname = "{number}"\n{check}\n' for number in range(count))
        lab.write({"vendorbox.toml": f'[boxes.a]\npath = "a"\n{tables}'})
        yield compare(
            f"a confined {kind} check / an unconfined one", seconds(REPOSITORY), seconds(plain), 1.1, rounds=15
        )
