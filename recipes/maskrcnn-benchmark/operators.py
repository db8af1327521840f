"""The compiled NMS and RoIAlign against torchvision's."""

import torch
import torchvision.ops
from maskrcnn_benchmark.layers import ROIAlign, nms

from vendorbox import synthetic


def check(device):
    corners = synthetic.tensor([100, 2], high=24, device=device)
    boxes = torch.cat([corners, corners + synthetic.tensor([100, 2], low=2, high=12, device=device)], 1)
    scores = synthetic.tensor([100], device=device)
    kept = nms(boxes, scores, 0.3)
    # Its boxes hold their last pixel, and it gives the indices in their own order.
    expected = torchvision.ops.nms(boxes + boxes.new_tensor([0, 0, 1, 1]), scores, 0.3).sort()[0]
    assert kept.tolist() == expected.tolist(), f"NMS kept {kept.tolist()}, and not {expected.tolist()}"

    features = synthetic.tensor([2, 3, 16, 16], device=device).requires_grad_()
    rois = torch.cat([torch.arange(100, device=device)[:, None] % 2, boxes], 1)
    pooled = ROIAlign((3, 4), 0.5, 2)(features, rois)
    plain = torchvision.ops.roi_align(features, rois, (3, 4), 0.5, 2, aligned=False)
    torch.testing.assert_close(pooled, plain, rtol=1e-4, atol=1e-4)
    if device.type == "cuda":  # it has no backward pass elsewhere
        weights = torch.rand_like(plain)
        gradients = [torch.autograd.grad(each, features, weights) for each in (pooled, plain)]
        torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)
    return pooled
