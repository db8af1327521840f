"""`Courtesy` frees the GPU for a while, and puts every tensor back."""

import torch
from efficientnet_pytorch import EfficientNet
from pytorch_memlab import Courtesy

from vendorbox import synthetic


def check(device):
    model = EfficientNet.from_name("efficientnet-b0", num_classes=10).to(device).eval()
    images = synthetic.images(device=device)
    model(images).square().mean().backward()  # it raises for a parameter with no gradient
    with torch.no_grad():
        before, held = model(images), torch.cuda.memory_allocated(device)
        weights = sum(each.numel() * each.element_size() for each in model.parameters())
        with Courtesy():
            assert not any(each.is_cuda for each in model.parameters())
            assert torch.cuda.memory_allocated(device) <= held - weights
        torch.testing.assert_close(model(images), before)
