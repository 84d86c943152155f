"""Any of timm's image networks, with the correlation matrix for its picture."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import BenchError, Network, Parts, Recipe, Shape, suggest
from ...registry.nn import Batch

LEAST_SIDE = 64  # pixels. Most of these networks shrink their input 32 times.


class MatrixAsImage(nn.Module):
    def __init__(self, network: nn.Module, size: tuple[int, ...]) -> None:
        super().__init__()
        self.network, self.size = network, size

    def forward(self, batch: Batch) -> Tensor:
        image = batch.connectivity[:, None]
        if image.shape[2:] != self.size:
            image = F.interpolate(image, self.size, mode="bilinear")
        return self.network(image).squeeze(1)


@dataclass(frozen=True, kw_only=True)
class Timm(Network):
    """A timm backbone on the correlation matrix. `pretrained=true` downloads its weights."""

    model: str = "resnet18"
    pretrained: bool = False

    version = 1
    recipe = Recipe(crop=None)
    reads = "connectivity"
    interacts = True  # we cannot know what every backbone's layers do
    replayable = False  # likewise
    citation = "Wightman 2019, PyTorch Image Models"
    decided = (
        "The matrix is a one-channel image, resized only for a backbone of fixed size, or to "
        f"{LEAST_SIDE} pixels if it is smaller.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        import timm

        if not timm.is_model(self.model):
            names = timm.list_models()
            near = suggest(self.model, names)
            hint = near if near.startswith("Did") else "`timm.list_models()` names them all."
            raise BenchError(f"timm has no model {self.model!r}. {hint}")
        try:
            network = timm.create_model(self.model, self.pretrained, in_chans=1, num_classes=1)
        except Exception as error:  # from timm, the hub's client or its transport
            raise BenchError(f"timm could not make {self.model}: {error}") from error
        fixed = network.pretrained_cfg.get("fixed_input_size")
        side = max(shape.rois, LEAST_SIDE)
        size = tuple(network.pretrained_cfg["input_size"][1:]) if fixed else (side, side)
        return MatrixAsImage(network, size)
