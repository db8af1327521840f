"""A training step of a small Mask R-CNN, on boxes and masks."""

from pathlib import Path

import torch
from maskrcnn_benchmark.config import cfg
from maskrcnn_benchmark.modeling.detector import build_detection_model
from maskrcnn_benchmark.structures.bounding_box import BoxList
from maskrcnn_benchmark.structures.segmentation_mask import SegmentationMask

from vendorbox import synthetic

SIZE = 128
LOSSES = {"loss_objectness", "loss_rpn_box_reg", "loss_classifier", "loss_box_reg", "loss_mask"}


def draw_target(device):
    objects = synthetic.boxes(classes=cfg.MODEL.ROI_BOX_HEAD.NUM_CLASSES, height=SIZE, width=SIZE)
    triangles = [[[x1, y1, x2, y1, x1, y2]] for x1, y1, x2, y2 in objects["boxes"].tolist()]
    target = BoxList(objects["boxes"], (SIZE, SIZE))
    target.add_field("labels", objects["labels"])
    target.add_field("masks", SegmentationMask(triangles, (SIZE, SIZE)))
    return target.to(device)


def check(device):
    cfg.merge_from_file("configs/e2e_mask_rcnn_R_50_FPN_1x.yaml")
    cfg.merge_from_file(str(Path(__file__).with_name("small.yaml")))
    model = build_detection_model(cfg).to(device)
    if device.type != "cuda":  # RoIAlign has a backward pass only there
        model.backbone.requires_grad_(False)

    images = list(synthetic.images(height=SIZE, width=SIZE, device=device))
    losses = model(images, [draw_target(device) for _ in images])
    assert losses.keys() == LOSSES, f"the losses are {sorted(losses)}"
    assert all(loss.isfinite() for loss in losses.values()), f"a loss is not finite: {losses}"
    sum(losses.values()).backward()

    parts = {"rpn": model.rpn, **dict(model.roi_heads.items()), "backbone": model.backbone}
    trained = {name: [each for each in part.parameters() if each.requires_grad] for name, part in parts.items()}
    before = {name: [each.detach().clone() for each in parameters] for name, parameters in trained.items()}
    torch.optim.SGD(model.parameters(), lr=0.01).step()
    for name, parameters in trained.items():
        assert all(each.isfinite().all() for each in parameters), f"the weights of `{name}` are not finite"
        assert not parameters or not all(map(torch.equal, parameters, before[name])), f"`{name}` has not learned"
