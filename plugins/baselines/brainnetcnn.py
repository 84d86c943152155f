"""BrainNetCNN: filters that span a whole row or column of the connectivity matrix."""

import functools

import torch
from torch import Tensor, nn

from ...registry import Network, Parts, Recipe, Shape
from ...registry.nn import Batch
from ._dense import Classifier

leaky = functools.partial(nn.LeakyReLU, 0.33, inplace=True)


class EdgeToEdge(nn.Module):
    """Edge (i, j) gets a filter over row i plus a filter over column j. Channels come last."""

    def __init__(self, rois: int, channels_in: int, channels_out: int) -> None:
        super().__init__()
        self.row = nn.Linear(rois * channels_in, channels_out)
        self.column = nn.Linear(rois * channels_in, channels_out)

    def forward(self, edges: Tensor) -> Tensor:
        rows, columns = self.row(edges.flatten(2)), self.column(edges.transpose(1, 2).flatten(2))
        return rows[:, :, None] + columns[:, None]


class EdgesToGraph(nn.Module):
    def __init__(self, rois: int) -> None:
        super().__init__()
        self.edges = nn.Sequential(
            EdgeToEdge(rois, 1, 32), leaky(), EdgeToEdge(rois, 32, 64), leaky()
        )
        self.nodes = nn.Sequential(nn.Flatten(2), nn.Linear(rois * 64, 1), leaky())
        self.graph = nn.Sequential(nn.Flatten(1), nn.Linear(rois, 256), leaky())
        self.classifier = Classifier([256, 128, 30], leaky, dropout=0.5)

    def forward(self, batch: Batch) -> Tensor:
        edges = self.edges(torch.unsqueeze(batch.connectivity, 3))
        return self.classifier(self.graph(self.nodes(edges)))


class BrainNetCnn(Network):
    """Edge-to-edge, edge-to-node and node-to-graph filters on the correlation matrix."""

    version = 1
    recipe = Recipe(crop=None)
    reads = "connectivity"
    citation = "Kawahara et al. 2017"
    decided = (
        "The paper regressed scores from diffusion imaging, so the recipe is this project's "
        "default.",
        "Dropout follows the two dense layers.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        return EdgesToGraph(shape.rois)
