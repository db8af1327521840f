import pytest


@pytest.mark.torch
def test_frames_inside_torch_are_folded_unless_asked_for(with_torch):
    net = "from torch import nn\nclass Net(nn.Sequential):\n def __init__(self): super().__init__(nn.Linear(5, 2))\n"
    with_torch.write({"a/net.py": net + " def forward(self, x): return super().forward(x)\n"})
    with_torch.append("""
        [boxes.a]
        path = "a"
        smoke = [{ name = "step", model = "net:Net", inputs = [{ shape = [2, 3] }] }]
    """)
    short, whole = (with_torch("smoke", *flags, status=1).stdout for flags in ([], ["-v"]))
    for shown in (short, whole):
        assert "return super().forward(x)" in shown
        assert "linear.py" in shown
        assert "cannot be multiplied" in shown
    assert "frames inside torch, which -v shows" in short
    assert "container.py" not in short
    assert "container.py" in whole
