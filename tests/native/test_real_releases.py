"""Public extensions of 2018 and 2019, unedited. Their recipes compare the CPU's results with references."""

import pytest

from tests.helpers.native import GPU_TARGET

pytestmark = [pytest.mark.torch, pytest.mark.index, pytest.mark.slow]

CORRELATION = "pypi:spatial-correlation-sampler==0.0.8"


def test_mmdets_cuda_operators_compile(with_torch):
    with_torch.append(GPU_TARGET)
    with_torch("add", "pypi:mmdet==0.6.2", "--target", "cluster")
    libraries = list(with_torch.root.glob(".vendorbox/builds/*/mmdet/mmdet/ops/*/*_cuda.*so"))
    assert len(libraries) == 7
    assert all(b"-arch sm_80" in each.read_bytes() and b"-arch sm_90" in each.read_bytes() for each in libraries)


def test_kernels_from_before_torch_1_say_what_to_do(with_torch):
    with_torch.append(GPU_TARGET)
    error = with_torch.json("add", CORRELATION, "--target", "cluster", status=1)["error"]
    assert error["cause"] == "removed-cpp-api"
    assert "correlation_cuda_kernel.cu" in error["message"]
    assert "newer release" in error["hint"]


def test_their_cpu_half_is_right(with_torch):
    with_torch("add", CORRELATION)
    code = """
        import torch, vendorbox
        sampler = vendorbox.load("spatial-correlation-sampler", "spatial_correlation_sampler:SpatialCorrelationSampler")
        a, b = torch.rand(2, 1, 3, 4, 4)
        print(torch.allclose(sampler()(a, b)[:, 0, 0], (a * b).sum(1)))
    """
    assert with_torch.python(code) == "True"
