"""A small Mask R-CNN finds boxes, labels and masks."""

from pathlib import Path

import torch
from maskrcnn_benchmark.config import cfg
from maskrcnn_benchmark.modeling.detector import build_detection_model

from vendorbox import synthetic

SIZE = 128


def check(device):
    cfg.merge_from_file("configs/e2e_mask_rcnn_R_50_FPN_1x.yaml")
    cfg.merge_from_file(str(Path(__file__).with_name("small.yaml")))
    model = build_detection_model(cfg).to(device).eval()
    with torch.no_grad():
        (found,) = model(list(synthetic.images(count=1, height=SIZE, width=SIZE, device=device)))

    assert len(found), "it found nothing, even with no threshold"
    assert ((found.bbox >= 0) & (found.bbox < SIZE)).all(), "a box leaves the image"
    assert set(found.get_field("labels").tolist()) <= set(range(1, cfg.MODEL.ROI_BOX_HEAD.NUM_CLASSES))
    masks, side = found.get_field("mask"), cfg.MODEL.ROI_MASK_HEAD.RESOLUTION
    assert masks.shape == (len(found), 1, side, side), f"the masks have the shape {tuple(masks.shape)}"
    for name, values in (("scores", found.get_field("scores")), ("masks", masks)):
        assert ((values >= 0) & (values <= 1)).all(), f"the {name} are no probabilities"
