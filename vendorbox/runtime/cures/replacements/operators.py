"""The detection operators of 2017 and 2018, with their conventions, on any device."""

from __future__ import annotations

from typing import Any

import torch
import torchvision.ops

from vendorbox.runtime.errors import BoxError


def _require_columns(boxes: Any, count: int) -> None:
    """Raises unless each box is a row of so many numbers.

    Repos for rotated boxes, volumes and spans of time kept the wrapper and changed the kernel.
    """
    if boxes.dim() != 2 or boxes.size(1) != count:
        raise BoxError(
            f"the cure for this cffi operator takes rows of {count} numbers, and got the shape {tuple(boxes.shape)}",
            hint="the repo has changed the operator: drop the cure, and replace its wrapper with a patch",
        )


def nms_of_sorted(dets: Any, thresh: float) -> Any:
    """`nms_gpu`: the indices of the boxes that stay, as a column.

    The order of the rows counts, and their scores do not.
    """
    return _survivors(dets, thresh, drops_equal=False).int().unsqueeze(1)


def nms(dets: Any, thresh: float) -> Any:
    """`pth_nms`: the indices of the boxes that stay, from the highest score down."""
    order = dets[:, -1].sort(dim=0, descending=True, stable=True)[1]
    return order[_survivors(dets[order], thresh, drops_equal=not dets.is_cuda)]


def _survivors(dets: Any, thresh: float, drops_equal: bool) -> Any:
    _require_columns(dets, 5)
    boxes = dets.detach()[:, :4].float()
    boxes = boxes + boxes.new_tensor([0, 0, 1, 1])  # a box held its last row and column
    limit = torch.tensor(thresh, dtype=torch.float32, device="cpu")
    if drops_equal:
        limit = torch.nextafter(limit, limit - 1)
    return torchvision.ops.nms(boxes, -torch.arange(len(boxes)).to(boxes), limit.item())


class _Pooling:
    def __init__(self, height: int, width: int, spatial_scale: float) -> None:
        self.size = (int(height), int(width))
        self.scale = float(spatial_scale)

    def forward(self, features: Any, rois: Any) -> Any:
        _require_columns(rois, 5)
        return self._pool(features, rois.detach().to(features))

    __call__ = forward

    def _pool(self, features: Any, rois: Any) -> Any:
        raise NotImplementedError


class RoIPool(_Pooling):
    """`RoIPoolFunction`, which takes the maximum in each cell of a region."""

    def __init__(self, pooled_height: int, pooled_width: int, spatial_scale: float) -> None:
        super().__init__(pooled_height, pooled_width, spatial_scale)

    def _pool(self, features: Any, rois: Any) -> Any:
        return torchvision.ops.roi_pool(features, rois, self.size, self.scale)


class RoIAlign(_Pooling):
    """Caffe2's `RoIAlignFunction`, from before the shift by half a pixel."""

    def __init__(self, aligned_height: int, aligned_width: int, spatial_scale: float, sampling_ratio: int) -> None:
        super().__init__(aligned_height, aligned_width, spatial_scale)
        self.sampling_ratio = int(sampling_ratio)

    def _pool(self, features: Any, rois: Any) -> Any:
        return torchvision.ops.roi_align(features, rois, self.size, self.scale, self.sampling_ratio, aligned=False)


class RoIAlignAtCorners(_Pooling):
    """The `RoIAlignFunction` with one sample for each output, from a box's first corner to one cell past its last."""

    def __init__(self, aligned_height: int, aligned_width: int, spatial_scale: float) -> None:
        super().__init__(aligned_height, aligned_width, spatial_scale)

    def _pool(self, features: Any, rois: Any) -> Any:
        left, top, right, bottom = (rois[:, 1:] * self.scale).unbind(1)
        ys = _spread(top, (bottom - top + 1).clamp(min=0), self.size[0])
        xs = _spread(left, (right - left + 1).clamp(min=0), self.size[1])
        is_inside = _both((ys >= 0) & (ys < features.size(2)), (xs >= 0) & (xs < features.size(3)))
        return _bilinear(features, rois[:, 0], ys, xs).masked_fill(~is_inside, 0)


class CropAndResize:
    """TensorFlow's `crop_and_resize`: a box is (y1, x1, y2, x2), where 1 is the last row or column."""

    def __init__(self, crop_height: int, crop_width: int, extrapolation_value: float = 0) -> None:
        self.size = (int(crop_height), int(crop_width))
        self.outside = extrapolation_value

    def forward(self, image: Any, boxes: Any, box_ind: Any) -> Any:
        """One crop for each box, from the image that `box_ind` names."""
        _require_columns(boxes, 4)
        top, left, bottom, right = boxes.detach().to(image).unbind(1)
        last_row = image.size(2) - 1
        last_column = image.size(3) - 1
        ys = self._places(top, bottom, last_row, self.size[0])
        xs = self._places(left, right, last_column, self.size[1])
        is_inside = _both((ys >= 0) & (ys <= last_row), (xs >= 0) & (xs <= last_column))
        return _bilinear(image, box_ind, ys, xs).masked_fill(~is_inside, self.outside)

    __call__ = forward

    @staticmethod
    def _places(start: Any, end: Any, last: int, count: int) -> Any:
        if count == 1:
            return ((start + end) / 2 * last)[:, None]
        return _spread(start * last, (end - start) * last, count)


def _spread(start: Any, length: Any, count: int) -> Any:
    return start[:, None] + torch.arange(count).to(start) * (length / (count - 1))[:, None]


def _both(of_rows: Any, of_columns: Any) -> Any:
    return of_rows[:, None, :, None] & of_columns[:, None, None, :]


def _bilinear(features: Any, images: Any, ys: Any, xs: Any) -> Any:
    """Samples the features between their cells. Past the last row or column, the slope from the one before goes on."""
    cells = features.permute(0, 2, 3, 1)
    images = images.long()[:, None, None]
    total = sum(
        cells[images, rows[:, :, None], columns[:, None, :]] * (row_share[:, :, None] * share[:, None, :])[..., None]
        for rows, row_share in _neighbours(ys, features.size(2))
        for columns, share in _neighbours(xs, features.size(3))
    )
    return torch.movedim(total, 3, 1).contiguous()


def _neighbours(places: Any, size: int) -> list[tuple[Any, Any]]:
    first = places.floor().long().clamp(0, max(size - 2, 0))
    share = places - first
    return [(first, 1 - share), ((first + 1).clamp(max=size - 1), share)]
