import torch
from torch import Tensor, nn


class Sharpener(nn.Module):
    """An unsharp mask whose strength is learned."""

    def __init__(self) -> None:
        super().__init__()
        self.strength = nn.Parameter(torch.full((1, 3, 1, 1), 0.5))

    def forward(self, images: Tensor) -> Tensor:
        from utils.filters import blur  # runs long after the `with` block has ended

        return images + self.strength * (images - blur(images))
