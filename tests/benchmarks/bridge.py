"""A call of an isolated box that returns its argument, against a process that does so through a pipe."""

import json
import subprocess

from tests.benchmarks.timing import Figure
from tests.helpers import pythons
from tests.helpers.isolated import Environment, make_isolated_project

BOX = """
    import torch, torchvision
    def echo(value):
        return value
    def double(value):
        return value * 2
    def make():
        return torchvision.models.resnet18()
"""
LAB = """
    import json, os, subprocess, sys, time
    import torch, torch.multiprocessing, torchvision, vendorbox

    def serve(connection):
        while True:
            doubles, value = connection.recv()
            connection.send(value * 2 if doubles else value)

    def seconds(call, make, calls):
        total = 0
        for _ in range(calls):
            value = make()  # fresh, as a batch is: torch.multiprocessing moves what it sends into shared memory
            started = time.perf_counter()
            result = call(value)
            total += time.perf_counter() - started
        assert result is value is None or torch.equal(result, value) or torch.equal(result, value * 2)
        return total / calls

    def pairs(ours, theirs, rounds):
        return [(ours(), theirs()) if turn % 2 else (theirs(), ours())[::-1] for turn in range(rounds + 1)][1:]

    def step_of(model):
        optimizer, batch = torch.optim.SGD(model.parameters(), lr=0.01), torch.rand(8, 3, 128, 128)
        def step():
            started = time.perf_counter()
            optimizer.zero_grad()
            model(batch).pow(2).mean().backward()
            optimizer.step()
            return time.perf_counter() - started
        return step

    def resident(pid):
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)]))

    if __name__ == "__main__":
        context = torch.multiprocessing.get_context("spawn")
        connection, theirs = context.Pipe()
        context.Process(target=serve, args=(theirs,), daemon=True).start()
        echo, figures = vendorbox.load("old", "work:echo"), {}

        def compare(make, calls, rounds, ours=echo):
            def piped(value):
                connection.send((ours is not echo, value))
                return connection.recv()

            return pairs(lambda: seconds(ours, make, calls), lambda: seconds(piped, make, calls), rounds)

        def memory_after(calls):
            x = torch.rand(1000, requires_grad=True)
            for _ in range(calls):
                echo({"x": x * 2, "callback": lambda: None})["x"].sum().backward()
            return [resident(pid) for pid in (os.getpid(), vendorbox.load("old", "os:getpid")())]

        figures["memory"] = memory_after(1000), memory_after(10_000)
        figures["none"] = compare(lambda: None, 300, 60)
        figures["7.68"] = compare(torch.rand(16, 3, 200, 200).clone, 5, 30)
        figures["new"] = compare(torch.rand(16, 3, 200, 200).clone, 5, 30, vendorbox.load("old", "work:double"))
        figures["100"] = compare(torch.rand(25_000_000).clone, 1, 15)

        remote, local = vendorbox.load("old", "work:make")(), torchvision.models.resnet18()
        figures["step"] = pairs(step_of(remote), step_of(local), 10)
        json.dump(figures, sys.stdout)
"""


def figures(folder):
    both = Environment(pythons.torch_python(), borrows=True)
    project = make_isolated_project(folder / "lab", {"old/work.py": BOX, "measure.py": LAB}, lab=both, box=both)
    measured = json.loads(subprocess.check_output([project.python, "measure.py"], cwd=project.root))
    yield Figure.of("a call with no tensor / multiprocessing.connection", measured["none"], 3)
    yield Figure.of("a call with 7.68 MB / torch.multiprocessing", measured["7.68"], round(1 / 3, 3))
    yield Figure.of("the same, with a new tensor as its result", measured["new"], round(1 / 3, 3))
    yield Figure.of("a call with 100 MB / torch.multiprocessing", measured["100"], 0.5)
    yield Figure.of("a training step of a remote ResNet-18 / a local one", measured["step"], 1.5)
    for side, before, after in zip(("lab", "worker"), *measured["memory"], strict=True):
        yield f"the {side}'s memory over 10,000 calls with backward: {before} KiB, then {after - before:+} KiB"
