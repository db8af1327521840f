"""Through the real pynvml, against a stub of NVIDIA's library."""

import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from tests.helpers.nvidia import A100, GIB, H100, V100, Card, uuid_of
from vendorbox.hardware import facts
from vendorbox.hardware.devices import Driver, Gpu, visible_devices

RULES = tomllib.loads(Path(facts.__file__).with_name("torch-facts.toml").read_text("utf-8"))["rules"]
DRIVER_NOT_LOADED, NO_PERMISSION, GPU_IS_LOST, VERSION_MISMATCH = 9, 4, 15, 18


@pytest.fixture
def places(lab):
    """CUDA's number for each card, in nvidia-smi's order."""
    return lambda driver, **variables: [gpu["visible_index"] for gpu in lab.machine(**driver, **variables)["gpus"]]


def test_names_capabilities_memory_and_driver(lab, gpus):
    found = lab.machine(**gpus(A100, V100, driver="535.104.05", cuda=12020))
    assert (found["driver"], found["driver_cuda"]) == ("535.104.05", "12.2")
    assert [(gpu["name"], gpu["capability"], gpu["uuid"], gpu["memory"]) for gpu in found["gpus"]] == [
        (A100.name, "8.0", uuid_of(0), 80 * GIB),
        (V100.name, "7.0", uuid_of(1), 32 * GIB),
    ]


@pytest.mark.parametrize("example", RULES["cuda_visible_devices"]["examples"], ids=lambda example: example["value"])
def test_visible_devices_by_index(example, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", example["value"])
    cards = tuple(Gpu("T4", "7.5", uuid_of(index), bus=(index,)) for index in range(4))
    assert [cards.index(device.gpu) for device in visible_devices(Driver(gpus=cards))] == example["visible"]


def test_visible_devices_by_uuid(gpus, places):
    driver = gpus(A100, A100, A100)
    assert places(driver, CUDA_VISIBLE_DEVICES=f"{uuid_of(2)},{uuid_of(0)[:12]}") == [1, None, 0]
    assert places(driver, CUDA_VISIBLE_DEVICES=f"{uuid_of(1)},0,{uuid_of(2)}") == [None, 0, None]
    assert places(driver, CUDA_VISIBLE_DEVICES="GPU-") == [None] * 3


def test_indices_follow_cudas_order_and_not_nvidia_smis(gpus, places):
    driver = gpus(V100, H100, cuda_order=[1, 0])
    assert places(driver) == [1, 0]
    assert places(driver, CUDA_VISIBLE_DEVICES="0") == [None, 0]
    assert places(driver, CUDA_VISIBLE_DEVICES="0", CUDA_DEVICE_ORDER="PCI_BUS_ID") == [0, None]


@pytest.mark.parametrize(
    ("version", "chosen", "expected"),
    [
        ("535.104.05", f"{uuid_of(0, 2)},{uuid_of(0, 0)}", [None, None, 0]),
        ("580.65.06", f"{uuid_of(0, 2)},{uuid_of(0, 0)}", [1, None, 0]),
        ("460.106.00", f"MIG-{uuid_of(0)}/2/0", [None, 0, None]),
    ],
)
def test_mig(lab, gpus, version, chosen, expected):
    (card,) = lab.machine(**gpus(replace(A100, slices=3), driver=version), CUDA_VISIBLE_DEVICES=chosen)["gpus"]
    assert [each["visible_index"] for each in card["mig"]] == expected
    assert card["mig"][0]["memory"] == A100.memory // 3


def test_what_is_not_supported_is_unknown(lab, gpus):
    found = lab.machine(**gpus(Card("NVIDIA GB10", "12.1", None), Card("Tesla T4", None), Card(None, None)))
    assert [(gpu["capability"], gpu["memory"]) for gpu in found["gpus"]] == [
        ("12.1", None),
        ("7.5", 16 * GIB),
        (None, 16 * GIB),
    ]


@pytest.mark.parametrize(
    ("cards", "start", "count", "causes"),
    [
        ([A100], DRIVER_NOT_LOADED, 0, []),
        ([A100], VERSION_MISMATCH, 0, ["driver-library-mismatch"]),
        ([A100, replace(A100, refusal=NO_PERMISSION)], 0, 1, []),
        ([A100, replace(A100, refusal=GPU_IS_LOST)], 0, 1, ["driver-unusable"]),
    ],
)
def test_driver_that_does_not_answer(lab, gpus, cards, start, count, causes):
    found = lab.machine(**gpus(*cards, start=start))
    assert len(found["gpus"]) == count
    assert [each["cause"] for each in found["problems"] if each["cause"].startswith("driver")] == causes
