import pytest

from vendorbox.errors import UsageError
from vendorbox.hardware import facts
from vendorbox.hardware.cards import find_card
from vendorbox.project.systems import dotted

NAMES = {
    "3.7": ["k80", "Tesla K80"],
    "6.0": ["Tesla P100-PCIE-16GB"],
    "6.1": ["NVIDIA GeForce GTX 1080 Ti", "1080ti", "TITAN X (Pascal)", "NVIDIA TITAN Xp", "GeForce GTX 1050 Ti"],
    "7.0": ["Tesla V100-SXM2-32GB", "v100", "Tesla V100-DGXS-16GB", "GRID V100-4Q", "sm_70"],
    "7.5": ["Tesla T4", "RTX2080Ti", "GeForce RTX 2070 SUPER", "Quadro RTX 6000", "RTX 2080 with Max-Q Design"],
    "8.0": ["NVIDIA A100-SXM4-80GB", "NVIDIA A100 80GB PCIe", "a100_40gb", "NVIDIA A100-PCIE-40GB MIG 1g.5gb", " 8.0 "],
    "8.6": ["NVIDIA A10G", "A6000", "NVIDIA GeForce RTX 3060 Laptop GPU", "3090", "GPU 0: NVIDIA A40 (UUID: GPU-1a)"],
    "8.9": ["NVIDIA RTX 6000 Ada Generation", "NVIDIA L40S", "RTX 4070 Ti SUPER", "NVIDIA GeForce RTX 4090 D"],
    "9.0": ["NVIDIA H100 80GB HBM3", "NVIDIA H100 NVL", "NVIDIA GH200 480GB", "sm_90a"],
    "12.0": ["NVIDIA RTX PRO 6000 Blackwell Server Edition", "rtx-5090", "sm120"],
}


@pytest.mark.parametrize(("capability", "name"), [(key, name) for key, names in NAMES.items() for name in names])
def test_name_as_it_is_written(capability, name):
    assert dotted(find_card(name).capability) == capability


def test_every_card_is_found_by_its_own_names():
    for card in facts.cards():
        assert {find_card(name).capability for name in (card.name, *card.aliases)} == {card.capability}


@pytest.mark.parametrize(
    ("name", "hinted"),
    [("A1OO", "compute_cap"), ("H1000", "`H100`"), ("RTX 6000", "`RTX 6000 Ada`"), ("", "8.6"), ("MI250X", "8.6")],
)
def test_unknown_or_ambiguous_name(name, hinted):
    with pytest.raises(UsageError) as raised:
        find_card(name)
    assert hinted in raised.value.hint
