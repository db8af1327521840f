"""No cure but `torch-load-any` lets a checkpoint run code."""

import pytest

from tests.helpers import pythons
from tests.helpers.files import write_tree
from tests.runtime.test_api import plain_python

READER = """
    import torch
    from os import mkdir
    class Runner:
        def __init__(self, name):
            mkdir(name)
    def helper(name):
        mkdir(name)
    def read(path):
        return torch.load(path)
"""
TRY_EACH = r"""
    import os, pickle, vendorbox, torch.jit._script
    calls = [b"cos\nmkdir\n(Vran\ntR", b"(Vran\nios\nmkdir\n", b"cbuiltins\neval\n(Vopen('ran', 'w')\ntR"]
    calls += [b"creader\n%s\n(Vran\ntR" % name for name in (b"Runner", b"helper", b"mkdir", b"torch.os.mkdir")]
    calls += [b"(creader\nRunner\nVran\no", b"ccopyreg\n_reconstructor\n(creader\nRunner\ncreader\nRunner\nVran\ntR"]
    forged = b"cargparse\nNamespace\n)R}V%s\ncreader\nRunner\nsb"
    calls += [forged % b"__setstate__" + b"Vran\nb", forged % b"append" + b"Vran\na", forged % b"add" + b"(Vran\n\x90"]
    for number, call in enumerate(calls):
        open("%d.pt" % number, "wb").write(b"\x80\x02" + call + b".")
    torch.jit._script.script(torch.nn.ReLU()).save("%d.pt" % len(calls))
    for box in ("tensors", "objects"):
        for number in range(len(calls) + 1):
            try:
                vendorbox.load(box, "reader:read")("%d.pt" % number)
                print("loaded", box, number)
            except (pickle.UnpicklingError, RuntimeError, AttributeError):
                assert not os.path.exists("ran"), (box, number)
    try:
        vendorbox.load("any", "reader:read")("0.pt")
    except RuntimeError:
        print(os.path.exists("ran"))
"""


@pytest.mark.torch
def test_a_file_that_calls_something_is_refused(tmp_path):
    manifest = "".join(
        f'[boxes.{name}]\npath = "box"\ncures = ["torch-load-{name}"]\n' for name in ("tensors", "objects", "any")
    )
    write_tree(tmp_path, {"vendorbox.toml": manifest, "box/reader.py": READER})
    assert plain_python(pythons.torch_python(), tmp_path, "-Wignore", "-c", TRY_EACH) == "True"
