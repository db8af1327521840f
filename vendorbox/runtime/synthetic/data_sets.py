"""Small data sets on disk. The same arguments always give the same files, and none of them needs torch."""

from __future__ import annotations

import json
import os
from pathlib import Path
from random import Random
from typing import Any, Mapping

from vendorbox.runtime.synthetic.libraries import library


def image_folder(
    path: str | os.PathLike[str],
    classes: int = 2,
    per_class: int = 4,
    height: int = 32,
    width: int = 32,
    suffix: str = "png",
) -> Path:
    """`path/class0/0000.png` and so on, as torchvision's ImageFolder reads them. With no classes, `path/0000.png`."""
    random = Random(0)
    for folder in [Path(path, f"class{number}") for number in range(classes)] or [Path(path)]:
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(per_class):
            _picture(random, height, width).save(folder / f"{number:04}.{suffix.lstrip('.')}")
    return Path(path)


def coco(
    path: str | os.PathLike[str], count: int = 4, objects: int = 2, classes: int = 3, height: int = 64, width: int = 64
) -> Path:
    """`path/images/` and `path/annotations.json`, with boxes and polygons. Ids start from 1."""
    random = Random(0)
    folder = Path(path, "images")
    folder.mkdir(parents=True, exist_ok=True)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image in range(1, count + 1):
        picture = _picture(random, height, width)
        name = f"{image:012}.jpg"
        for _ in range(objects):
            x, y = (random.randint(0, side // 2) for side in (width, height))
            across, down = (max(1, random.randint(side // 4, side // 2)) for side in (width, height))
            picture.paste(tuple(random.randrange(256) for _ in "RGB"), (x, y, x + across, y + down))
            outline = [x, y, x + across, y, x + across, y + down, x, y + down]
            place = {"bbox": [x, y, across, down], "area": across * down, "segmentation": [outline]}
            names = {"id": len(annotations) + 1, "image_id": image, "category_id": len(annotations) % classes + 1}
            annotations.append({**names, **place, "iscrowd": 0})
        picture.save(folder / name)
        images.append({"id": image, "file_name": name, "height": height, "width": width})
    categories = [
        {"id": number, "name": f"class{number}", "supercategory": "thing"} for number in range(1, classes + 1)
    ]
    document = {"info": {}, "licenses": [], "images": images, "annotations": annotations, "categories": categories}
    Path(path, "annotations.json").write_text(json.dumps(document), "utf-8")
    return Path(path)


def hdf5(path: str | os.PathLike[str], arrays: Mapping[str, Mapping[str, Any]] | None = None) -> Path:
    """`arrays` gives each name its `shape`, `dtype`, `low` and `high`. By default: 8 `images`, and their `labels`."""
    random = library("numpy").random.RandomState(0)
    arrays = arrays or {"images": {"shape": [8, 3, 32, 32]}, "labels": {"shape": [8], "dtype": "int64"}}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with library("h5py").File(path, "w") as file:
        for name, array in arrays.items():
            dtype = array.get("dtype", "float32")
            draw, high = (random.uniform, 1) if dtype.startswith(("float", "complex")) else (random.randint, 2)
            file[name] = draw(array.get("low", 0), array.get("high", high), tuple(array["shape"])).astype(dtype)
    return Path(path)


def _picture(random: Random, height: int, width: int) -> Any:
    image = library("PIL.Image")
    coarse = image.frombytes("RGB", (4, 4), bytes(random.randrange(256) for _ in range(4 * 4 * 3)))
    return coarse.resize((width, height), image.BILINEAR)
