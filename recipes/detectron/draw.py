"""`utils.vis` draws boxes and a mask. If the project has maskrcnn-benchmark, that is loaded first and picks them."""

from types import SimpleNamespace

import cv2
import numpy as np
import pycocotools.mask
import torch

import vendorbox

SIZE = 96


def choose(detections):
    """The first, since the second overlaps it."""
    try:
        vendorbox.box("maskrcnn-benchmark")
    except vendorbox.BoxError:
        print("Loaded beside it: no other box")
        return detections[:1]
    print("Loaded beside it: maskrcnn-benchmark")
    nms = vendorbox.load("maskrcnn-benchmark", "maskrcnn_benchmark.layers:nms")
    return detections[nms(detections[:, :4].contiguous(), detections[:, 4].contiguous(), 0.5)]


def check(device):
    detections = choose(torch.tensor([[16, 16, 80, 80, 0.99], [18, 18, 80, 80, 0.95]], device=device)).cpu().numpy()
    assert len(detections) == 1
    import utils.vis

    blank = np.zeros((SIZE, SIZE, 3), "uint8")
    drawn = utils.vis.vis_bbox_opencv(blank.copy(), (16, 16, 64, 64))
    assert drawn[16, 16:80].any(1).all(), "the box has no upper edge"
    assert not drawn[17:80, 17:80].any(), "the box is not hollow"

    mask = np.zeros((SIZE, SIZE), "uint8", order="F")
    mask[32:64, 32:64] = 1
    utils.vis.vis_one_image(
        blank,
        "picture",
        "drawn",
        boxes=[[], detections],
        segms=[[], [pycocotools.mask.encode(mask)]],
        box_alpha=1,
        dataset=SimpleNamespace(classes=["background", "thing"]),
        ext="png",
    )
    saved = cv2.imread("drawn/picture.png")
    assert saved[14:19, 48].any(), "the saved picture has no box"
    assert saved[48, 48].any(), "the saved picture has no mask"
    assert not saved[24, 24].any(), "the mask is too large"
