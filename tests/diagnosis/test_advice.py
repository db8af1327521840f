"""The fix suits the case."""

import pytest

from tests.diagnosis.test_dropped import log_of, own
from vendorbox.diagnosis import explain_text

NO_SYMBOL = "{}: undefined symbol: _ZN3c104impl3cow11cow_deleterEPv"


@pytest.mark.parametrize(
    ("log", "said", "unsaid"),
    [
        (["ImportError: " + NO_SYMBOL.format("@/flash_attn_2_cuda.so")], "isolation", "compile"),
        (
            ["OSError: " + NO_SYMBOL.format("@/torchtext/lib/libtorchtext.so"), "@/torch/_ops.py load CDLL(path)"],
            "wheel of torchtext",
            "compile",
        ),
        (["ImportError: " + NO_SYMBOL.format("/lab/ops/_C.so"), "@/paint/a.py load import ops"], "recompile", "wheel"),
        (["ImportError: @/gridkit/_c.so: undefined symbol: _PyGen_Send"], "Reinstall gridkit", "rebuild"),
        (
            [
                "ValueError: numpy.dtype size changed, may indicate binary incompatibility. Expected 96",
                "@/h5py/a.py f g()",
            ],
            "Upgrade h5py",
            "rebuild",
        ),
        (["ModuleNotFoundError: No module named 'mmcv._ext'", "@/mmcv/ops.py f load()"], "mmcv was", "build step"),
        (["ModuleNotFoundError: No module named 'ops._ext'", "@/hydra/a.py f load()"], "build step", "hydra"),
        (
            ["RuntimeError: Not compiled with CUDA support", "@/torch_scatter/a.py f g()", "@/torch/_ops.py f g()"],
            "torch_scatter is a build for the CPU",
            "Delete",
        ),
        (["RuntimeError: Not compiled with GPU support", own("nms(x)")], "rebuild", "wheel"),
        (["RuntimeError: HIP error: invalid device function"], "ROCm", "CUDA"),
        (["RuntimeError: MPS backend out of memory (MPS allocated: 9 GB)"], "Apple", "card"),
        (["AssertionError: Torch not compiled with CUDA enabled", "/Users/kim/fit.py f x.cuda()"], "mps", "Install"),
        (["RuntimeError: cannot load MPI library\nlibmpi.so: cannot open shared object file"], "mpich", "OpenCV"),
        (
            ["NotImplementedError: requires device with capability <= (9, 0) but your GPU has capability (12, 0)"],
            "scaled_dot_product_attention",
            "rebuild",
        ),
    ],
)
def test_fix(log, said, unsaid):
    fix = explain_text(log_of(*log)).fix
    assert said in fix
    assert unsaid not in fix
