"""Its own loss falls on one batch, and its NMS gives boxes."""

import torch
from yolov5.models.yolo import DetectionModel
from yolov5.utils.general import non_max_suppression
from yolov5.utils.loss import ComputeLoss

from vendorbox import synthetic

GAINS = {"box": 0.05, "cls": 0.5, "obj": 1.0, "cls_pw": 1.0, "obj_pw": 1.0, "anchor_t": 4.0, "fl_gamma": 0.0}


def check(device):
    model = DetectionModel("yolov5/models/yolov5n.yaml", nc=3).to(device)
    model.hyp = GAINS
    images = synthetic.images(height=64, width=64, device=device)
    # The image, the class, and the box's centre and size as shares of the image.
    targets = torch.tensor([[0, 1, 0.5, 0.5, 0.3, 0.4], [1, 2, 0.3, 0.6, 0.2, 0.3]], device=device)
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=1e-3), []
    for _ in range(8):
        loss, _ = ComputeLoss(model)(model(images), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0], losses

    with torch.no_grad():
        detections = non_max_suppression(model.eval()(images)[0], conf_thres=0, max_det=5)
    assert all(len(each) and each.isfinite().all() for each in detections)
    return losses[0]
