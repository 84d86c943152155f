"""BrainNetCNN: filters that span a whole row or column of the connectivity matrix."""

import functools

from torch import Tensor, nn

from ...registry import Network, Parts, Recipe, Shape
from ...registry.nn import Batch, FilterEdges, compute
from ._dense import Classifier

SLOPE = 0.33
leaky = functools.partial(nn.LeakyReLU, SLOPE)

# Edge (i, j) is leaky(rows[i] + columns[j]), so these two (subject, ROI, channel) stand for all.
Edges = tuple[Tensor, Tensor]


class RowFilter(nn.Linear):
    """One filter over all the edges of each row."""

    def forward(self, edges: Edges) -> Tensor:  # type: ignore[override]
        return compute(FilterEdges(*edges, self.weight, self.bias, SLOPE))


class MatrixToEdge(nn.Module):
    """Edge (i, j) gets a filter over row i plus a filter over column j."""

    def __init__(self, rois: int, channels: int) -> None:
        super().__init__()
        self.row, self.column = nn.Linear(rois, channels), nn.Linear(rois, channels)

    def forward(self, matrix: Tensor) -> Edges:
        return self.row(matrix), self.column(matrix.mT)


class EdgeToEdge(nn.Module):
    """The same, on edges with channels."""

    def __init__(self, rois: int, channels_in: int, channels_out: int) -> None:
        super().__init__()
        self.row, self.column = (RowFilter(rois * channels_in, channels_out) for _ in range(2))

    def forward(self, edges: Edges) -> Edges:
        return self.row(edges), self.column(edges[::-1])


class EdgesToGraph(nn.Module):
    def __init__(self, rois: int) -> None:
        super().__init__()
        # Saved weights are named by their layers' places, which the identities keep.
        self.edges = nn.Sequential(MatrixToEdge(rois, 32), nn.Identity(), EdgeToEdge(rois, 32, 64))
        self.nodes = nn.Sequential(nn.Identity(), RowFilter(rois * 64, 1), leaky())
        self.graph = nn.Sequential(nn.Flatten(1), nn.Linear(rois, 256), leaky())
        self.classifier = Classifier([256, 128, 30], leaky, dropout=0.5)

    def forward(self, batch: Batch) -> Tensor:
        return self.classifier(self.graph(self.nodes(self.edges(batch.connectivity))))


class BrainNetCnn(Network):
    """Edge-to-edge, edge-to-node and node-to-graph filters on the correlation matrix."""

    version = 1
    recipe = Recipe(crop=None)
    reads = "connectivity"
    least_chunk = 16
    citation = "Kawahara et al. 2017"
    decided = (
        "The paper regressed scores from diffusion imaging, so the recipe is this project's "
        "default.",
        "Dropout follows the two dense layers.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        return EdgesToGraph(shape.rois)
