import torch
import utils


def check(device):
    assert utils.WHO == "patched"
    return {"ramp": torch.arange(6.0, device=device)}
