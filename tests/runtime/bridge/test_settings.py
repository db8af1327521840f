"""What a call takes from its thread and its process."""

import contextlib
import os
import subprocess
import sys
from unittest.mock import patch

import pytest

import vendorbox
from tests.runtime.bridge.comparing import as_in_one_process, idioms, is_old
from tests.runtime.bridge.host import IN_LAB, hosted

if IN_LAB:
    import torch

in_lab = hosted("torches")


@contextlib.contextmanager
def moved(write, value, back):
    write(value)
    try:
        yield
    finally:
        write(back)


@contextlib.contextmanager
def attribute(owner, name, value):
    with moved(lambda each: setattr(owner, name, each), value, getattr(owner, name)):
        yield


def assert_follows(context, expression, *, old_lacks):
    box = idioms()
    read, before, lacks = box.function(f"lambda: {expression}"), eval(expression), old_lacks and is_old()
    with context:
        assert eval(expression) != before
        if lacks:
            with pytest.raises(vendorbox.BoxError, match=r"torch 1\.3\.1"):
                box.run("pass")
        else:
            assert read() == eval(expression)
    assert eval(expression) == before == (before if lacks else read()), expression
    box.run("pass")


@in_lab
def test_the_labs_settings_hold_in_the_box():
    backends, product = torch.backends, "torch.ones(2, 2).mm(torch.ones(2, 2)).dtype"
    for context, expression in (
        (moved(torch.set_default_dtype, torch.float64, torch.float32), product),
        (attribute(backends.cudnn, "benchmark", True), "torch.backends.cudnn.benchmark"),
        (attribute(backends.cudnn, "deterministic", True), "torch.backends.cudnn.deterministic"),
        (attribute(backends.cudnn, "enabled", False), "torch.backends.cudnn.enabled"),
        (moved(torch.set_anomaly_enabled, True, False), "torch.is_anomaly_enabled()"),
        (moved(torch.set_flush_denormal, True, False), "bool((torch.tensor(1e-30) * 1e-10).item())"),
        (patch.dict(os.environ, LATER="set"), "__import__('os').environ.get('LATER')"),
        (patch.object(sys, "argv", ["train.py", "--fast"]), "__import__('sys').argv[1:]"),
    ):
        assert_follows(context, expression, old_lacks=False)
    for context, expression in (
        (torch.autocast("cpu"), product),
        (torch.autocast("cpu", torch.float16), product),
        (moved(torch.use_deterministic_algorithms, True, False), "torch.are_deterministic_algorithms_enabled()"),
        (moved(torch.set_float32_matmul_precision, "medium", "highest"), "torch.get_float32_matmul_precision()"),
        (attribute(backends.cuda.matmul, "allow_tf32", True), "torch.backends.cuda.matmul.allow_tf32"),
        (attribute(backends.cuda.matmul, "fp32_precision", "tf32"), "torch.backends.cuda.matmul.fp32_precision"),
        (attribute(backends.mkldnn.matmul, "fp32_precision", "bf16"), "torch.backends.mkldnn.matmul.fp32_precision"),
        (torch.device("meta"), "torch.ones(1).device.type"),
    ):
        assert_follows(context, expression, old_lacks=True)
    if not is_old():
        exact = attribute(backends.cudnn.conv, "fp32_precision", "ieee")
        assert_follows(exact, "torch.backends.cudnn.conv.fp32_precision", old_lacks=True)
        assert_follows(torch.inference_mode(), "torch.is_inference_mode_enabled()", old_lacks=True)
        assert_follows(
            attribute(backends.cudnn, "allow_tf32", False), "torch.backends.cudnn.allow_tf32", old_lacks=True
        )


@in_lab
@as_in_one_process
def test_what_the_box_sets_holds_in_the_lab(box):
    def read():
        return torch.is_grad_enabled(), torch.backends.cudnn.deterministic, os.getenv("FROM_BOX"), os.getcwd()

    for on, folder in ((True, "old"), (False, "..")):
        settings = f"torch.set_grad_enabled({not on}); torch.backends.cudnn.deterministic = {on}"
        box.run(f"import os; {settings}; os.environ['FROM_BOX'] = '{on}'; os.chdir('{folder}')")
        yield read()
    with box.torch.no_grad():
        yield read()
    yield read(), box.run("with torch.no_grad(): result = read()", read=read)


@in_lab
@as_in_one_process
def test_a_generator_is_one_stream(box):
    draw = box.function("lambda generator: torch.rand(2, generator=generator)")
    from_the_box = box.run("result = torch.Generator(); result.manual_seed(2)")
    for generator in (torch.Generator().manual_seed(1), torch.manual_seed(3), from_the_box):
        yield draw(generator), torch.rand(2, generator=generator), draw(generator), torch.rand(2)
        generator.manual_seed(4)
        yield draw(generator)


@in_lab
@as_in_one_process
def test_training_under_autocast(box):
    net, x = box.Net(), torch.rand(4, 3)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.5)
    for _ in range(3):
        with torch.autocast("cpu", enabled=not is_old()):
            y = net(x)
        y.float().pow(2).mean().backward()
        optimizer.step()
        yield y
    if not is_old():
        yield str(box.run("with torch.autocast('cpu'): result = f().dtype", f=lambda: x.mm(x.t())))


@pytest.mark.slow
@in_lab
def test_a_call_that_is_the_first_to_import_torch():
    code = """if True:
        import torch, vendorbox
        with torch.no_grad():
            print(vendorbox.load("old", "things").evaluate("__import__('torch').is_grad_enabled()"))
        print(torch.is_grad_enabled())
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "True"]
