"""The optimizer steps of a `command` check, and the failures of torchrun's workers."""

import pytest

pytestmark = pytest.mark.torch

LOOP = """
    import torch

    def train(steps, make=torch.optim.SGD):
        weight = torch.nn.Parameter(torch.ones(2))
        optimizer = make([weight], lr=0.1)
        for _ in range(steps):
            weight.sum().backward()
            optimizer.step()
        return weight, optimizer

    def worker(rank):
        train(3)
"""
# Each kind takes another power of two, so the sum tells which went wrong.
EVERY_KIND = """
    import os, pickle, torch
    from loop import train

    class Extends(torch.optim.Adam):
        def step(self):
            super().step()

    class Wraps(torch.optim.Optimizer):
        def __init__(self, weights, lr):
            self.inner = torch.optim.SGD(weights, lr=lr)
        def step(self):
            self.inner.step()

    class Alone(torch.optim.Optimizer):
        def __init__(self, weights, lr): pass
        def step(self): pass

    weight, optimizer = train(1)
    train(2, Extends)
    train(4, Wraps)
    train(8, Alone)
    scheduler = torch.optim.lr_scheduler.StepLR(pickle.loads(pickle.dumps(optimizer)), 1)
    for _ in range(16):
        scheduler.optimizer.step()
        scheduler.step()
    for fused in (False, True):
        weight, optimizer = train(0, lambda weights, lr: torch.optim.SGD(weights, lr, fused=fused))
        scaler = torch.amp.GradScaler("cpu")
        for factor in [float("inf")] + [1.0] * 16:
            optimizer.zero_grad()
            scaler.scale(factor * weight.sum()).backward()
            scaler.step(optimizer)
            scaler.update()
    if os.fork():
        os.wait()
    train(32)
    os._exit(0)
"""
SPAWNS = """
    import sys, torch
    from loop import worker

    if __name__ == "__main__":
        torch.multiprocessing.spawn(worker, nprocs=int(sys.argv[1]) or torch.cuda.device_count())
"""
RANKS = """
    import os, sys, torch
    from loop import train

    torch.distributed.init_process_group("gloo")
    train(2)
    torch.distributed.barrier()
    if os.environ["RANK"] == "1":
        exec(sys.argv[1])
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
"""
TORCHRUN = '"-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "ranks.py"'


def test_steps_of_every_kind_of_optimizer_are_counted_once(bench):
    bench.write({"a/loop.py": LOOP, "a/train.py": EVERY_KIND, "a/idle.py": ""})
    results = bench.smoke({name: f'command = ["{name}.py"]\ntrains = true' for name in ("train", "idle")})
    assert results["train"]["proved"] == "ran the command, with 127 optimizer steps", results["train"]["output"]
    idle = results["idle"]
    assert (idle["status"], idle["cause"], idle["optimizer_steps"]) == ("failed", "no-optimizer-step", 0)
    assert "needs_gpu = true" in idle["hint"]


@pytest.mark.slow
def test_spawned_workers_and_a_compiled_step(bench):
    compiled = "import torch, loop\n_, optimizer = loop.train(1)\ntorch.compile(optimizer.step, backend='eager')()"
    bench.write({"a/loop.py": LOOP, "a/spawns.py": SPAWNS, "a/compiled.py": compiled})
    checks = {name: f'command = ["spawns.py", "{name}"]\ntrains = true' for name in ("2", "0")}
    results = bench.smoke(checks | {"compiled": 'command = ["compiled.py"]'})
    assert [(each["status"], each["optimizer_steps"]) for each in results.values()] == [
        ("passed", 6),
        ("failed", 0),
        ("passed", 2),
    ]


@pytest.mark.slow
def test_torchrun_shows_the_worker_that_failed(bench):
    bench.write({"a/loop.py": LOOP, "a/ranks.py": RANKS})
    endings = {"well": "pass", "raises": "import visdom"}
    results = bench.smoke({name: f'command = [{TORCHRUN}, "{code}"]\ntimeout = 300' for name, code in endings.items()})
    assert (results["well"]["status"], results["well"]["optimizer_steps"]) == ("passed", 4)
    failed = results["raises"]
    assert (failed["cause"], failed["missing_module"]) == ("missing-package", "visdom")
    assert failed["message"].startswith("ModuleNotFoundError: No module named 'visdom'")
    assert "the worker of rank 1" in failed["message"]
    assert f'File "{bench.root / "a/ranks.py"}", line' in failed["traceback"]
    assert "ChildFailedError" not in str(failed)


@pytest.mark.slow
def test_torchrun_worker_that_ends_with_no_traceback(bench):
    bench.write({"a/ranks.py": "import os, sys; exec(sys.argv[1])"})
    endings = {"exits": "sys.exit('no data')", "killed": "os.kill(os.getpid(), 9)"}
    results = bench.smoke({name: f'command = [{TORCHRUN}, "{code}"]' for name, code in endings.items()})
    assert results["exits"]["message"].endswith("no data")
    assert "exitcode: -9" in results["killed"]["message"]
