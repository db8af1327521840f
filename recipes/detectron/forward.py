"""A narrow Faster R-CNN with FPN. Its proposals pass through the Cython NMS, and then RoIAlign."""

import torch
from core.config import assert_and_infer_cfg, cfg, merge_cfg_from_file
from modeling.model_builder import Generalized_RCNN

from vendorbox import synthetic

CLASSES, PROPOSALS, SIZE = 3, 20, 128


def check(device):
    merge_cfg_from_file("configs/baselines/e2e_faster_rcnn_R-50-FPN_1x.yaml")
    cfg.MODEL.NUM_CLASSES = CLASSES
    cfg.MODEL.LOAD_IMAGENET_PRETRAINED_WEIGHTS = False
    cfg.RESNETS.WIDTH_PER_GROUP = 8
    cfg.FPN.DIM = 16
    cfg.FAST_RCNN.MLP_HEAD_DIM = 32
    cfg.TEST.RPN_POST_NMS_TOP_N = PROPOSALS
    assert_and_infer_cfg()

    model = Generalized_RCNN().to(device)
    model.eval()
    image = synthetic.images(count=1, height=SIZE, width=SIZE, device=device)
    found = model(image, torch.tensor([[SIZE, SIZE, 1.0]]))

    rois, scores, offsets = torch.from_numpy(found["rois"]), found["cls_score"].cpu(), found["bbox_pred"].cpu()
    shapes = [tuple(each.shape) for each in (rois, scores, offsets)]
    assert shapes == [(PROPOSALS, 5), (PROPOSALS, CLASSES), (PROPOSALS, 4 * CLASSES)], f"the shapes are {shapes}"
    assert ((rois >= 0) & (rois < SIZE)).all(), "a proposal leaves the image"
    assert offsets.isfinite().all(), "the offsets are not finite"
    assert (offsets != offsets[0]).any(), "all proposals got the same features"
    torch.testing.assert_close(scores.sum(1), torch.ones(PROPOSALS))
    return found["blob_conv"]  # the order of near-equal proposals would not survive another device
