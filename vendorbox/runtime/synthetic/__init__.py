"""Made-up data of the kinds that research code takes. `vendorbox.synthetic` is its public name."""

from vendorbox.runtime.synthetic.data_sets import coco, hdf5, image_folder
from vendorbox.runtime.synthetic.tensors import (
    array,
    boxes,
    images,
    point_clouds,
    sparse_matrix,
    tensor,
    token_ids,
    video_clips,
)

__all__ = [
    "array",
    "boxes",
    "coco",
    "hdf5",
    "image_folder",
    "images",
    "point_clouds",
    "sparse_matrix",
    "tensor",
    "token_ids",
    "video_clips",
]

IN_MEMORY = (tensor, array, images, video_clips, boxes, point_clouds, token_ids, sparse_matrix)
ON_DISK = (image_folder, coco, hdf5)
