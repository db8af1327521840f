import utils
from torch import Tensor, nn


class Denoiser(nn.Module):
    """Predicts the noise, and takes it away."""

    def __init__(self) -> None:
        super().__init__()
        self.noise = nn.Sequential(utils.conv(3, 16), nn.ReLU(), utils.conv(16, 3))

    def forward(self, images: Tensor) -> Tensor:
        return images - self.noise(images)
