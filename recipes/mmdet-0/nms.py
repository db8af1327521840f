"""NMS against a plain one in which, as then, a box includes its last pixel."""

import torch
from mmdet.ops import nms


def area(x1, y1, x2, y2):
    return max(x2 - x1 + 1, 0) * max(y2 - y1 + 1, 0)


def overlap(a, b):
    shared = area(max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3]))
    return shared / (area(*a[:4]) + area(*b[:4]) - shared)


def check(device):
    corners = torch.rand(200, 2) * 20
    boxes = torch.cat([corners, corners + torch.rand(200, 2) * 8, torch.rand(200, 1)], 1)
    rows, expected = boxes.tolist(), []
    for index in boxes[:, 4].argsort(descending=True).tolist():
        if all(overlap(rows[index], rows[kept]) < 0.4 for kept in expected):
            expected.append(index)
    _, found = nms(boxes.to(device), 0.4)
    assert len(expected) < len(rows)
    assert found.tolist() == sorted(expected)
    return found
