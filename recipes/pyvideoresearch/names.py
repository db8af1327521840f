"""Its `models` and `datasets`, and those of its own copy of Detectron, beside the project's detectors."""

import importlib
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

import vendorbox

NEIGHBOURS = {
    "detectron": ["utils.vis", "datasets.dataset_catalog"],
    "maskrcnn-benchmark": ["maskrcnn_benchmark.layers"],
}


def load_neighbours():
    """Those that the project has. They come first, so that their names are there to be confused."""
    present = []
    for box in NEIGHBOURS:
        with suppress(vendorbox.BoxError):
            present.append(vendorbox.box(box).name)
    print("Loaded beside it:", ", ".join(present) or "no other box")
    return [vendorbox.load(box, name) for box in present for name in NEIGHBOURS[box]]


def import_from(folder, name):
    module = importlib.import_module(name)
    assert folder in Path(module.__file__).parents, f"{name} came from {module.__file__}"
    return module


def check(device):
    neighbours = load_neighbours()
    top = Path(importlib.import_module("train").__file__).parent
    import_from(top / "models", "models.utils")
    collate = import_from(top / "datasets", "datasets.get").my_collate
    clips, labels = collate([(torch.full([2], float(n), device=device), n) for n in range(3)])
    assert clips[:, 0].tolist() == labels.tolist() == [0, 1, 2]

    # As its detection wrappers do it.
    nested = top / "external/Detectron.pytorch/lib"
    del sys.modules["datasets"]
    sys.path.insert(0, str(nested))
    import_from(nested, "datasets.dataset_catalog")
    vis = import_from(nested, "utils.vis")
    assert vis not in neighbours
    assert vis.vis_bbox_opencv(np.zeros((16, 16, 3), "uint8"), (2, 2, 8, 8))[2, 2].any(), "no box was drawn"
