"""From an image to a point cloud: the loss stays finite, and the memory steady."""

import gc

import networks
import neuralnet_pytorch
import torch
from data_loader import sample_spherical

from vendorbox import synthetic

POINTS, STEPS, WARM_UP = 32, 5, 2


def live_bytes(device):
    gc.collect()
    if device.type == "cuda":
        return torch.cuda.memory_allocated(device)
    return sum(each.numel() * each.element_size() for each in gc.get_objects() if issubclass(type(each), torch.Tensor))


def check(device):
    image = synthetic.images(count=1, channels=1, height=224, width=224, device=device)
    start = torch.from_numpy(sample_spherical(POINTS))[None].to(device)  # in front of its camera
    truth = synthetic.point_clouds(count=1, points=100, device=device)
    parts = networks.CNN18Encoder, networks.PointCloudEncoder, networks.PointCloudResGraphXUpDecoder
    net = networks.PointcloudDeformNet(tuple(image.shape), tuple(start.shape), *parts).to(device)
    optimizer = torch.optim.Adam(net.parameters(), lr=5e-5)

    with torch.no_grad():
        cloud = net(image, start)
    assert cloud.shape == (1, 8 * POINTS, 3), f"the cloud has the shape {tuple(cloud.shape)}"

    def step():
        if device.type == "cuda":
            loss = net.get_loss((start, image, truth))
        else:  # its own loss takes the CUDA kernel wherever that has been built
            loss = neuralnet_pytorch.chamfer_loss(net(image, start), truth, reduce="mean", c_code=False)
        assert loss.isfinite(), f"the loss is {loss.item()}"
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    losses, sizes = zip(*((step(), live_bytes(device)) for _ in range(STEPS)))  # noqa: B905
    assert losses[-1] != losses[0], "training changes nothing"
    assert sizes[-1] <= sizes[WARM_UP - 1], f"live tensors grow with the steps, in bytes: {sizes}"
    return cloud
