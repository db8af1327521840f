"""Tensors from torch's global generator. They are drawn on the CPU, so that every device gets the same values."""

from __future__ import annotations

from typing import Any, Sequence

from vendorbox.runtime.synthetic.libraries import library


def tensor(
    shape: Sequence[int], dtype: str = "float32", low: float = 0, high: float | None = None, device: Any = "cpu"
) -> Any:
    """Values drawn evenly from [low, high). By default `high` is 1 for floats, and 2 for the rest."""
    torch = library("torch")
    if dtype.startswith(("float", "bfloat", "complex")):
        values = torch.rand(tuple(shape), device="cpu") * ((1 if high is None else high) - low) + low
    else:
        values = torch.randint(low, 2 if high is None else high, tuple(shape), device="cpu")
    return values.to(device=device, dtype=getattr(torch, dtype))


def array(
    shape: Sequence[int], dtype: str = "float32", low: float = 0, high: float | None = None, device: Any = "cpu"
) -> Any:
    """Like `tensor`, as a NumPy array, for a model that makes its own tensors. It is on no device."""
    return tensor(shape, dtype, low, high).numpy()


def images(count: int = 2, channels: int = 3, height: int = 32, width: int = 32, device: Any = "cpu") -> Any:
    """[count, channels, height, width] in [0, 1]: smooth, with some noise, as photographs are."""
    coarse = tensor([count, channels, 4, 4])
    smooth = library("torch").nn.functional.interpolate(coarse, (height, width), mode="bilinear", align_corners=False)
    return (0.9 * smooth + 0.1 * tensor(smooth.shape)).to(device)


def video_clips(
    count: int = 2, channels: int = 3, frames: int = 8, height: int = 32, width: int = 32, device: Any = "cpu"
) -> Any:
    """[count, channels, frames, height, width] in [0, 1]. The scene moves left by one pixel a frame."""
    scene = images(count, channels, height, width + frames)
    return library("torch").stack([scene[..., frame : frame + width] for frame in range(frames)], 2).to(device)


def boxes(count: int = 3, classes: int = 3, height: int = 32, width: int = 32, device: Any = "cpu") -> dict[str, Any]:
    """One image's objects, as torchvision's detectors take them. Class 0 is the background, and is not drawn.

    `boxes` is [count, 4] as x1, y1, x2, y2; `labels` is [count]; `masks` is [count, height, width], in uint8.
    """
    torch = library("torch")
    size = torch.tensor([width, height], dtype=torch.float32)
    first = (tensor([count, 2], high=0.5) * size).floor()
    second = first + (tensor([count, 2], low=0.25, high=0.5) * size).ceil()
    corners = torch.cat([first, torch.min(second, size)], 1)
    x1, y1, x2, y2 = corners.t()[:, :, None, None]
    xs = torch.arange(width).float()[None, None]
    ys = torch.arange(height).float()[None, :, None]
    masks = (xs >= x1) & (xs < x2) & (ys >= y1) & (ys < y2)
    labels = tensor([count], "int64", 1, max(classes, 2), device)
    return {"boxes": corners.to(device), "labels": labels, "masks": masks.to(device=device, dtype=torch.uint8)}


def point_clouds(count: int = 2, points: int = 256, features: int = 0, device: Any = "cpu") -> Any:
    """[count, points, 3 + features]: places on the unit sphere, and then values in [0, 1)."""
    torch = library("torch")
    places = torch.nn.functional.normalize(torch.randn(count, points, 3), dim=2)
    return torch.cat([places, tensor([count, points, features])], 2).to(device)


def token_ids(count: int = 2, length: int = 16, vocabulary: int = 100, device: Any = "cpu") -> Any:
    """[count, length] in int64. The id 0, which is usually padding, is not drawn."""
    return tensor([count, length], "int64", 1, max(vocabulary, 2), device)


def sparse_matrix(rows: int = 16, columns: int = 16, density: float = 0.2, device: Any = "cpu") -> Any:
    """A coalesced COO matrix, with values in [0.5, 1). No row is empty, so that it can be normalised."""
    torch = library("torch")
    count = max(0, round(density * rows * columns) - rows)
    in_rows = torch.cat([torch.arange(rows), tensor([count], "int64", high=rows)])
    places = torch.unique(in_rows * columns + tensor([rows + count], "int64", high=columns))
    in_columns = places % columns
    indices = torch.stack([((places - in_columns).double() / columns).round().long(), in_columns])
    return torch.sparse_coo_tensor(indices, tensor([len(places)], low=0.5), (rows, columns)).coalesce().to(device)
