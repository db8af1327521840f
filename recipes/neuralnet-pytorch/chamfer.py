"""Its plain Chamfer distance against the definition, and on a GPU its CUDA kernel against both."""

import neuralnet_pytorch
import torch

from vendorbox import synthetic


def by_definition(first, second):
    squares = (first[:, :, None] - second[:, None]).pow(2).sum(3)
    return squares.min(2)[0].sum() + squares.min(1)[0].sum()


def with_gradients(distance, clouds):
    return [distance, *torch.autograd.grad(distance, clouds)]


def check(device):
    # The kernel takes 512 points at a time, and the rest in fours.
    clouds = [synthetic.point_clouds(points=count, device=device).requires_grad_() for count in (70, 515)]
    expected = with_gradients(by_definition(*clouds), clouds)
    for use_kernel in (False, True) if device.type == "cuda" else (False,):
        found = with_gradients(neuralnet_pytorch.chamfer_loss(*clouds, reduce="sum", c_code=use_kernel), clouds)
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)
    return found
