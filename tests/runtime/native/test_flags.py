import pytest

from tests.helpers.files import write_tree
from vendorbox.runtime.native import toolchain
from vendorbox.runtime.native.extension import Extension
from vendorbox.runtime.native.flags import gencode, rewrite


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (["-std=c++11", "-O2", "--std", "c++14"], ["-O2"]),
        (["-gencode", "arch=compute_35,code=sm_35", "-g"], ["-g"]),
        (["-gencode=arch=compute_30,code=sm_30", "-arch=sm_35", "-arch", "sm_52", "-code=sm_52"], []),
        (["-gencode arch=compute_61,code=sm_61 --use_fast_math"], ["--use_fast_math"]),
        (["-ccbin", "/usr/bin/g++-5", "-c", "--compiler-options", "'-fPIC'"], ["-Xcompiler=-fPIC"]),
        (["-Xcompiler", "-std=c++11", "-Xcompiler=-march=native,-O2"], ["-Xcompiler=-O2"]),
        (["-Werror", "cross-execution-space-call", "-march=native", "-D_GLIBCXX_USE_CXX11_ABI=0"], []),
        (['-DNAME="a b"', "-I/my folder", ""], ['-DNAME="a b"', "-I/my folder"]),
    ],
)
def test_flags_of_the_authors_machine_are_dropped(given, kept):
    assert rewrite(given, for_torch=True, for_nvcc=True) == kept


def test_without_torch_the_standard_is_the_repos_own():
    assert rewrite(["-Werror", "-std=c++98"], for_torch=False) == ["-std=c++98"]


def test_ptx_is_for_the_newest_card():
    assert [flag.rpartition("=")[2] for flag in gencode(["12.0", "8.6"])] == ["sm_86", "sm_120", "compute_120"]


@pytest.mark.parametrize(
    ("group", "limit"),
    [("0::/slurm/job/step", "slurm/job/memory.max"), ("4:memory:/u", "memory/u/memory.limit_in_bytes")],
)
def test_a_limit_on_memory_counts(tmp_path, group, limit):
    files = {"proc/meminfo": "MemAvailable: 900000 kB", "proc/self/cgroup": group, "sys/fs/cgroup/memory.max": "max"}
    assert toolchain.usable_memory(write_tree(tmp_path, files)) == 900000 << 10
    assert toolchain.usable_memory(write_tree(tmp_path, {f"sys/fs/cgroup/{limit}": "5000"})) == 5000


def test_jobs_are_bounded_by_memory_unless_told(monkeypatch):
    monkeypatch.delenv("MAX_JOBS", raising=False)
    monkeypatch.setattr(toolchain, "usable_memory", lambda: 1 << 30)
    assert toolchain.jobs() == 1
    monkeypatch.setenv("MAX_JOBS", "7")
    assert toolchain.jobs() == 7


BINDING = "PYBIND11_MODULE(m, m) {}"
GUARDED = "#ifndef UTILS_CUDA_H\n#define UTILS_CUDA_H\n#include <ATen/cuda/CUDAContext.h>\n#endif"


@pytest.mark.parametrize(
    ("files", "kept"),
    [
        ({"bind.cpp": BINDING, "query.cpp": "", "sample.cpp": "", "k.cu": ""}, None),
        ({"chamfer.cpp": f"for (;;) {BINDING}", "chamfer.cu": ""}, ["chamfer.cpp"]),
        ({"bind.cpp": BINDING, "ops.cpp": "AT_DISPATCH_ALL_TYPES(", "k.cu": ""}, ["bind.cpp", "ops.cpp"]),
        ({"bind.cpp": f'#include "utils.h"\n{BINDING}', "utils.h": GUARDED}, None),
        ({"bind.cpp": f'#ifdef WITH_CUDA\n#include "utils.h"\n#endif\n{BINDING}', "utils.h": GUARDED}, ["bind.cpp"]),
    ],
)
def test_the_cpu_part_is_told_by_the_sources(tmp_path, files, kept):
    part = Extension("m", str(write_tree(tmp_path, files)), [name for name in files if ".c" in name]).cpu_part()
    assert (part and part.sources) == kept
