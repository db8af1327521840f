from torch import Tensor, nn


class Ensemble(nn.ModuleList):
    def forward(self, images: Tensor) -> Tensor:
        return sum(member(images) for member in self) / len(self)
