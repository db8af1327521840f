"""Errors that only a GPU mends, and real faults that look like them."""

import runpy

import pytest

from vendorbox.diagnosis import why_gpu_is_needed
from vendorbox.runtime.checks.faults import as_fault

NO_KERNEL = (
    "NotImplementedError: Could not run '{}' with arguments from the '{}' backend. This could be because the operator "
    "doesn't exist for this backend. It is only available for these backends: [{}, Meta, AutogradCPU, AutogradCUDA]."
)
LEFT_OUT = """
from vendorbox.runtime.native.absent import NotBuilt
from vendorbox.runtime.native.planning import NEEDS_GPU

def fused(why=NEEDS_GPU):
    raise NotBuilt("ops._C", why)

def fallback():
    raise ValueError("the sizes differ")

class x:
    is_cuda = False
"""


@pytest.mark.parametrize(
    "message",
    [
        "RuntimeError: CPU not supported",
        "RuntimeError: xyz must be a CUDA tensor",
        "RuntimeError: Not implemented on the CPU",
        "NotImplementedError: CPU version is not implemented",
        "RuntimeError: x must reside on CUDA device",
        "RuntimeError: Expected u.is_cuda() to be true, but got false.  (Could this error message be improved?)",
        "RuntimeError: deform_conv_impl: implementation for device cpu not found.",
        "RuntimeError: ops._C was built for a target with no GPU, and this function of it needs CUDA",
        "RuntimeError: 0 active drivers ([]). There should only be one.",
        NO_KERNEL.format("mine::scan", "CPU", "CUDA"),
    ],
)
def test_needs_a_gpu(message):
    assert why_gpu_is_needed(message, "")


@pytest.mark.parametrize(
    "message",
    [
        "RuntimeError: Found no NVIDIA driver on your system. Please check that you have an NVIDIA GPU",
        "AssertionError: Torch not compiled with CUDA enabled",
        "RuntimeError: \"addmm_impl_cpu_\" not implemented for 'Half'",
        "RuntimeError: float16 is not supported on CPU",
        "RuntimeError: Not compiled with GPU support",
        "RuntimeError: this package only supports CUDA 11.6 and above",
        "RuntimeError: Expected all tensors to be on the same device, but found cuda:0 and cpu!",
        "RuntimeError: 2 active drivers ([a, b]). There should only be one.",
        "ModuleNotFoundError: No module named 'scan_cuda'",
        '  File "ops.py", line 1\n    print "CPU not supported"\nSyntaxError: Missing parentheses',
        NO_KERNEL.format("quantized::conv2d", "CPU", "QuantizedCPU, QuantizedCUDA"),
        NO_KERNEL.format("aten::view", "SparseCPU", "CPU, CUDA"),
    ],
)
def test_look_alike(message):
    assert why_gpu_is_needed(message, "") is None


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("fused()", "the extension ops._C has CUDA sources only"),
        ("fused('the box lacks its source a.pyx')", None),
        (
            "try:\n    fused()\nexcept ImportError:\n    raise RuntimeError('compile it first')",
            "the extension ops._C has CUDA sources only",
        ),
        ("try:\n    fused()\nexcept ImportError:\n    fallback()", None),
        ("try:\n    fused()\nexcept ImportError:\n    misspelt", None),
        ("assert x.is_cuda", "an operator refuses the CPU (assert x.is_cuda)"),
        ("assert x.is_cuda or 1 > 2", None),
        ("assert y.is_cuda, 'CPU not supported'", None),
    ],
)
def test_only_the_error_that_ended_the_run_counts(tmp_path, code, why):
    (tmp_path / "net.py").write_text(LEFT_OUT + code)
    with pytest.raises((ImportError, RuntimeError, ValueError, NameError, AssertionError)) as raised:
        runpy.run_path(str(tmp_path / "net.py"))
    fault = as_fault(raised.value)
    assert why_gpu_is_needed(fault.message, fault.traceback) == why


def test_missing_driver_counts_only_inside_triton():
    def why(file):
        error = "RuntimeError: Found no NVIDIA driver on your system."
        return why_gpu_is_needed(error, f'Traceback (most recent call last):\n  File "{file}", line 1, in run\n{error}')

    assert why("/env/site-packages/triton/runtime/jit.py") == "a Triton kernel finds no GPU driver"
    assert why("/lab/box/ops/triton/norm.py") is None
