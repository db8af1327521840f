import sys
import zipfile

import pytest

from tests.helpers import pythons
from tests.helpers.files import write_tree
from tests.helpers.index import write_wheel
from tests.helpers.nvidia import A100, H100, K80, V100
from vendorbox.doctor.system import shared_memory_problems

# What doctor says of a real kernel is tested with real torch. This one fails, as torch does where it does not fit.
FAILING_TORCH = "raise RuntimeError('CUDA error: unknown error')"
# The same release if it has a wheel for the Python that runs the tests, and otherwise a newer one.
FOR_HOPPER = "/cu118" if sys.version_info < (3, 12) else "/cu12"


@pytest.fixture
def examine(lab, bare_python, tmp_path):
    """Installs NAME-VERSION stand-ins in the user's own environment, and gives doctor's problems by cause."""

    def run(*packages, **variables):
        for package in packages:
            name, version = package.split("-")
            wheel = write_wheel(tmp_path, name, version, files={f"{name}/__init__.py": FAILING_TORCH})
            zipfile.ZipFile(wheel).extractall(next(bare_python.parents[1].glob("lib/*/site-packages")))
        done = lab.json("doctor", "--env", bare_python, status=None, **{"CUDA_HOME": str(tmp_path), **variables})
        return {each["cause"]: each for each in done["problems"] if each["cause"] != "shm-exhausted"}

    return run


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="the builds for these cards have no wheel for this Python")
@pytest.mark.parametrize(
    ("torch", "card", "driver", "cause", "fix"),
    [
        ("2.14.1+cpu", A100, "535.104.05", "cpu-only-torch", "torch==2.14.1 --index-url="),
        ("2.14.1", V100, "580.65.06", "gpu-arch-unsupported", "/cu126"),
        ("2.14.1", A100, "535.104.05", "driver-too-old", "update the driver, or "),
        ("2.0.1+cu117", H100, "535.104.05", "gpu-arch-unsupported", FOR_HOPPER),
        ("2.14.1+cu126", A100, "535.104.05", "gpu-unusable", "nvidia-smi"),
    ],
)
def test_torch_that_is_not_for_the_machine(examine, gpus, torch, card, driver, cause, fix):
    problems = examine(f"torch-{torch}", **gpus(card, driver=driver))
    assert list(problems) == [cause]
    assert fix in problems[cause]["hint"]


def test_no_driver_is_advised_that_has_dropped_the_card(examine, gpus):
    problems = examine("torch-2.14.1", **gpus(K80, driver="470.256.02"))
    assert "update the driver" not in problems["driver-too-old"]["hint"]


@pytest.mark.parametrize(
    ("packages", "causes"),
    [
        ([], ["missing-package"]),
        (["torch-2.14.1+cpu", "torchvision-0.29.1+cpu", "numpy-2.0"], []),
        (["torch-2.14.1", "torchvision-0.29.1+cu132"], []),
        (["torch-9.0.0", "torchvision-9.0.0"], []),
        (["torch-2.14.1", "torchvision-0.29.2"], ["torchvision-mismatch"]),
        (["torch-2.14.1+cu126", "torchvision-0.29.1"], ["torchvision-mismatch"]),
        (["torch-2.14.1+cu126", "torchvision-0.29.1+cpu"], ["torchvision-mismatch"]),
        (["torch-2.14.1", "torchaudio-2.7.1"], ["torchaudio-mismatch"]),
        (["torch-2.1.0", "numpy-2.0"], ["numpy-abi-mismatch"]),
        (["torch-2.1.0", "numpy-1.26.4"], []),
    ],
)
def test_packages_against_each_other(examine, gpus, packages, causes):
    assert list(examine(*packages, **gpus())) == causes


@pytest.mark.parametrize(("release", "causes"), [("11.8", ["nvcc-version-mismatch"]), ("12.1", [])])
def test_nvcc(examine, gpus, tmp_path, release, causes):
    write_tree(tmp_path, {"bin/nvcc": f"#!/bin/sh\necho 'Cuda compilation tools, release {release}, V{release}.89'"})
    (tmp_path / "bin/nvcc").chmod(0o755)
    assert list(examine("torch-2.14.1+cu126", **gpus())) == causes


def test_shared_memory_of_a_plain_container():
    assert [each.cause for each in shared_memory_problems(64 * 2**20)] == ["shm-exhausted"]
    assert not list(shared_memory_problems(8 * 2**30))


def test_project_against_its_lock_and_this_machine(lab, flow, gpus, tmp_path):
    def causes(**variables):
        found = lab.machine(CUDA_HOME=str(tmp_path), **variables)["problems"]
        return [each["cause"] for each in found if each["cause"] != "shm-exhausted"]

    assert causes() == []
    assert "no-target" in causes(**gpus(A100))
    lab.edit("vendorbox.toml", "[project]", '[project]\ntorch = "==2.14.1"')
    lab("lock")
    assert causes() == ["not-synced"]
    assert "torch is 2.16.0, and the lock has 2.14.1" in lab("doctor", status=1).stdout


@pytest.mark.torch
@pytest.mark.slow
def test_real_torch_with_a_driver_that_is_only_a_stub(lab, gpus):
    if pythons.gpu_count():
        pytest.skip("the real driver would answer")
    found = lab.json("doctor", "--env", pythons.torch_python(), status=1, **gpus(H100, driver="595.45.04"))
    assert found["environment"]["kernel_ran_on"] == []
    assert "+cu13" in found["environment"]["packages"]["torch"]
    assert "gpu-unusable" in [each["cause"] for each in found["problems"]]


def test_nvcc_does_not_matter_to_a_project_that_builds_nothing(lab, examine, gpus, tmp_path):
    write_tree(tmp_path, {"bin/nvcc": "#!/bin/sh\necho 'Cuda compilation tools, release 11.8, V11.8.89'"})
    (tmp_path / "bin/nvcc").chmod(0o755)
    lab.write({"ops/setup.py": ""})
    lab.append('[boxes.ops]\npath = "ops"')
    assert "nvcc-version-mismatch" not in examine("torch-2.14.1+cu126", **gpus())
    lab.append('build = { setup = "setup.py" }')
    assert "nvcc-version-mismatch" in examine(**gpus())
