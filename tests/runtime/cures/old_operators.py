"""The cffi operators' conventions, one number at a time. As a script, it holds the cured wrappers against them."""

import itertools
import json
import math
import sys

import torch

import vendorbox


def overlap(a, b):
    width, height = (max(0, min(a[i + 2], b[i + 2]) - max(a[i], b[i]) + 1) for i in (0, 1))
    areas = sum((box[2] - box[0] + 1) * (box[3] - box[1] + 1) for box in (a, b))
    return width * height / (areas - width * height)


def greedy(dets, order, drops):
    kept = []
    for index in order:
        if not any(drops(overlap(dets[index], dets[other])) for other in kept):
            kept.append(index)
    return kept


def between(image, y, x, rows, columns):
    down, across = y - rows[0], x - columns[0]
    upper, lower = (image[:, row, columns[0]] * (1 - across) + image[:, row, columns[1]] * across for row in rows)
    return upper * (1 - down) + lower * down


def averaged(image, box, size, i, j, ratio):
    _, height, width = image.shape
    bin_height, bin_width = max(box[3] - box[1], 1) / size[0], max(box[2] - box[0], 1) / size[1]
    rows, columns = ratio or math.ceil(bin_height), ratio or math.ceil(bin_width)
    total = image[:, 0, 0] * 0
    for row, column in itertools.product(range(rows), range(columns)):
        y, x = box[1] + (i + (row + 0.5) / rows) * bin_height, box[0] + (j + (column + 0.5) / columns) * bin_width
        if -1 <= y <= height and -1 <= x <= width:
            y, x = min(max(y, 0), height - 1), min(max(x, 0), width - 1)
            total = total + between(image, y, x, (int(y), math.ceil(y)), (int(x), math.ceil(x)))
    return total / (rows * columns)


def at_corner(image, box, size, i, j):
    _, height, width = image.shape
    y = box[1] + i * max(box[3] - box[1] + 1, 0) / (size[0] - 1)
    x = box[0] + j * max(box[2] - box[0] + 1, 0) / (size[1] - 1)
    if not (0 <= y < height and 0 <= x < width):
        return image[:, 0, 0] * 0
    row, column = min(int(y), height - 2), min(int(x), width - 2)
    return between(image, y, x, (row, row + 1), (column, column + 1))


def cropped(image, box, size, i, j, outside):
    y, x = (
        (box[axis] + (box[axis + 2] - box[axis]) * (step / (size[axis] - 1) if size[axis] > 1 else 0.5))
        * (image.size(axis + 1) - 1)
        for axis, step in enumerate((i, j))
    )
    if not (0 <= y <= image.size(1) - 1 and 0 <= x <= image.size(2) - 1):
        return image[:, 0, 0] * 0 + outside
    return between(image, y, x, (int(y), math.ceil(y)), (int(x), math.ceil(x)))


def largest(image, box, size, i, j):
    left, top, right, bottom = (int(math.copysign(abs(each) + 0.5, each)) for each in box)

    def span(start, end, step, count):
        length = max(end - start + 1, 1) / count
        return slice(max(start + math.floor(step * length), 0), max(start + math.ceil((step + 1) * length), 0))

    cells = image[:, span(top, bottom, i, size[0]), span(left, right, j, size[1])].flatten(1)
    return cells.max(1)[0] if cells.numel() else image[:, 0, 0] * 0


def pooled(cell, features, rois, scale, size, *options):
    places = list(itertools.product(*map(range, size)))
    outputs = [
        torch.stack([cell(features[int(image)], [x * scale for x in box], size, *at, *options) for at in places], 1)
        for image, *box in rois.tolist()
    ]
    return torch.stack(outputs).view(len(rois), -1, *size)


def differences(device):
    """For each operator: the largest difference in its output, and in its gradient."""
    features = torch.randn(2, 3, 9, 11, dtype=torch.float64, requires_grad=True)
    corners = torch.rand(12, 2, dtype=torch.float64) * 26 - 4  # some boxes leave the picture, and some are inverted
    rois = torch.cat([torch.arange(12.0)[:, None] % 2, corners, corners + torch.rand(12, 2) * 16 - 2], 1)
    there, boxes = features.to(device), rois.to(device)
    align, corner, pool, crop = (
        vendorbox.load("old", name)
        for name in (
            "ops.align.functions:RoIAlignFunction",
            "ops.corner.functions:RoIAlignFunction",
            "ops.pool:RoIPoolFunction",
            "ops.crop:CropAndResizeFunction",
        )
    )
    pairs = {
        "corner": (corner(3, 4, 0.5)(there, boxes), pooled(at_corner, features, rois, 0.5, (3, 4))),
        "pool": (pool(2, 4, 0.5)(there, boxes), pooled(largest, features, rois, 0.5, (2, 4))),
    }
    for ratio in (0, 2):
        expected = pooled(averaged, features, rois, 0.5, (3, 4), ratio)
        pairs[f"align-{ratio}"] = align(3, 4, 0.5, ratio)(there, boxes), expected
    for rows in (1, 3):
        expected = pooled(cropped, features, rois, 1 / 24, (rows, 4), 7)
        pairs[f"crop-{rows}"] = crop(rows, 4, 7)(there, boxes[:, 1:] / 24, boxes[:, 0].int()), expected
    found = {}
    for name, (output, expected) in pairs.items():
        weights = torch.randn_like(expected)
        ours, theirs = (
            torch.autograd.grad(each, features, weights, retain_graph=True)[0] for each in (output.cpu(), expected)
        )
        assert output.shape == expected.shape
        assert theirs.abs().sum() > 1
        found[name] = [(output.cpu() - expected).abs().max().item(), (ours - theirs).abs().max().item()]
    return found


def suppression(device):
    """For each wrapper: what it keeps, and what it should."""
    nms_gpu, pth_nms = vendorbox.load("old", "ops.nms_gpu:nms_gpu"), vendorbox.load("old", "ops.pth_nms:pth_nms")
    corners = torch.randint(12, (200, 2))  # small whole boxes, so that many overlap by exactly the threshold
    dets = torch.cat([corners, corners + torch.randint(5, (200, 2)), torch.rand(200, 1)], 1)
    rows, by_score = dets.tolist(), dets[:, 4].argsort(descending=True).tolist()
    strict, lenient = greedy(rows, by_score, lambda iou: iou >= 0.5), greedy(rows, by_score, lambda iou: iou > 0.5)
    assert strict != lenient
    presorted, sorting = nms_gpu(dets.to(device), 0.5), pth_nms(dets.to(device), 0.5)
    try:
        refusal = nms_gpu(torch.ones(3, 6), 0.5).tolist()
    except vendorbox.BoxError as error:
        refusal = "(3, 6)" in str(error)
    return {
        "nms_gpu": [presorted.tolist(), [[each] for each in greedy(rows, range(200), lambda iou: iou > 0.5)]],
        "pth_nms": [sorting.tolist(), strict if device == "cpu" else lenient],
        "types": [[str(presorted.dtype), str(sorting.dtype)], ["torch.int32", "torch.int64"]],
        "none": [[len(each(dets[:0].to(device), 0.5)) for each in (nms_gpu, pth_nms)], [0, 0]],
        "rotated": [refusal, True],
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    print(json.dumps({"pooling": differences(sys.argv[1]), "nms": suppression(sys.argv[1])}))
