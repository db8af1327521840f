from torch import Tensor, nn


def blur(images: Tensor) -> Tensor:
    return nn.functional.avg_pool2d(images, kernel_size=3, stride=1, padding=1)
