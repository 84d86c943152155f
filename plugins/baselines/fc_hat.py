"""After FC-HAT: attention on a hypergraph that is drawn from each subject's connectivity."""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import Between, Count, Network, Parts, Recipe, Shape
from ...registry.nn import Batch, in_float32
from ._dense import Classifier

LLOYD_STEPS = 5


def hyperedges(rows: Tensor, neighbours: int, first_centres: Tensor) -> Tensor:
    """(subject, hyperedge, ROI), True for members: each ROI with its nearest, then k-means."""
    rois = rows.shape[1]
    distances = torch.cdist(rows, rows)
    reach = distances.topk(min(neighbours + 1, rois), largest=False).values[..., -1:]
    centres = rows[:, first_centres]
    for _ in range(LLOYD_STEPS):
        nearest = torch.cdist(rows, centres).argmin(2)
        members = F.one_hot(nearest, centres.shape[1]).mT.to(rows.dtype)
        sizes = members.sum(2, keepdim=True)
        centres = torch.where(sizes > 0, members @ rows / sizes.clamp(min=1), centres)
    return torch.cat([distances <= reach, members.bool()], 1)


class Gather(nn.Module):
    """Each row of `members` takes a softmax-weighted mean of the items that belong to it."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.project, self.score = nn.Linear(features, width), nn.Linear(width, 1, bias=False)

    def forward(self, items: Tensor, members: Tensor) -> Tensor:
        items = self.project(items)
        scores = self.score(items.tanh()).mT.float()
        # Not −∞, since a cluster may be empty. No ROI then reads it.
        return F.elu(scores.where(members, -math.exp(20)).softmax(2) @ items)


class Hypergraph(nn.Module):
    first_centres: Tensor

    def __init__(self, rois: int, width: int, neighbours: int, clusters: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        spread = torch.linspace(0, rois - 1, min(clusters, rois)).long()
        self.register_buffer("first_centres", spread, persistent=False)
        self.from_nodes, self.from_hyperedges = Gather(rois, width), Gather(width, width)
        self.reduce = nn.Linear(width, 8)
        self.classifier = Classifier([8 * rois, 32], nn.ELU, dropout=0.5)

    def forward(self, batch: Batch) -> Tensor:
        with torch.no_grad(), in_float32(batch.connectivity):
            members = hyperedges(batch.connectivity, self.neighbours, self.first_centres)
        nodes = self.from_hyperedges(self.from_nodes(batch.connectivity, members), members.mT)
        return self.classifier(self.reduce(nodes))


@dataclass(frozen=True, kw_only=True)
class FcHatLike(Network):
    """Node attention within hyperedges from k-NN and k-means, then attention over hyperedges."""

    width: Annotated[int, Between(1, 1024)] = 64
    neighbours: Count = 10
    clusters: Count = 8

    version = 1
    recipe = Recipe(crop=None)
    reads = "connectivity"
    citation = "Ji et al. 2022"
    approximate = "we found no layer sizes."
    decided = (
        "There is one layer, and its hypergraph is drawn once, from the correlation rows.",
        f"k-means takes {LLOYD_STEPS} steps from evenly spaced ROIs, so nothing is random.",
        "The recipe is this project's default.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        return Hypergraph(shape.rois, self.width, self.neighbours, self.clusters)
