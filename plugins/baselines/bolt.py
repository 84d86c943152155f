"""BolT: attention within overlapping windows of time, whose reach grows with depth."""

import math

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from ...registry import BenchError, Network, Parts, Recipe, Shape
from ...registry.nn import Batch, Residual, in_float32

HEADS, SIZE, DROPOUT = 36, 20, 0.1
WINDOW, STRIDE = 20, 8
FRINGES = (0, 24, 48, 72)  # the keys on either side of a window, by layer


class WindowAttention(nn.Module):
    """Each window's frames and class token attend to the window, its fringes and that token."""

    def __init__(self, width: int, fringe: int) -> None:
        super().__init__()
        self.fringe, self.reach = fringe, WINDOW + fringe - 1
        self.project = nn.Linear(width, 3 * HEADS * SIZE, bias=False)
        self.out = nn.Linear(HEADS * SIZE, width)
        # One for each offset, then class to frame, frame to class and class to class.
        self.biases = nn.Parameter(0.02 * torch.randn(HEADS, 2 * self.reach + 4))

    def forward(self, tokens: Tensor, frames: int) -> Tensor:
        """`tokens` are the frames, and then a class token for each window."""
        queries, keys, bias = self._windows(frames, tokens.device)
        if keys.shape[1] > frames:
            queries, keys, bias = _as_one_window(queries, bias)
        projected = self.project(tokens).transpose(0, 1).unflatten(2, (3, HEADS, SIZE)).unbind(2)
        query, key, value = (
            rearrange(
                part.index_select(0, places.flatten()).unflatten(0, places.shape),
                "window token subject head d -> subject head window token d",
            )
            for part, places in zip(projected, (queries, keys, keys), strict=True)
        )
        scores = query * SIZE**-0.5 @ key.mT
        mixed = (scores + bias.to(scores.dtype)).softmax(-1) @ value
        mixed = rearrange(mixed, "subject head window query d -> (window query) subject (head d)")
        # A frame gets the mean of what the windows that hold it gave.
        places, blank = queries.flatten(), mixed.new_zeros(tokens.shape[1], *mixed.shape[1:])
        windows = blank[:, 0, 0].index_add(0, places, torch.ones_like(mixed[:, 0, 0]))
        means = blank.index_add(0, places, mixed) / windows[:, None, None]
        return self.out(means.transpose(0, 1))

    def _windows(self, frames: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        """The places of each window's queries and keys, its class token last, and their biases."""
        starts = torch.arange(0, frames - WINDOW + 1, STRIDE, device=device)[:, None]
        span = min(WINDOW + 2 * self.fringe, frames)
        queries = starts + torch.arange(WINDOW, device=device)
        keys = (starts - self.fringe).clamp(0, frames - span) + torch.arange(span, device=device)
        beyond = (keys < starts - self.fringe) | (keys >= starts + WINDOW + self.fringe)

        kinds = (keys[:, None] - queries[..., None] + self.reach).clamp(0, 2 * self.reach)
        kinds = F.pad(kinds, (0, 0, 0, 1), value=2 * self.reach + 1)
        kinds = F.pad(kinds, (0, 1), value=2 * self.reach + 2)
        kinds[:, -1, -1] += 1
        bias = self.biases.index_select(1, kinds.flatten()).unflatten(1, kinds.shape)
        bias = bias.masked_fill(F.pad(beyond, (0, 1))[:, None], -math.inf)
        own = frames + starts // STRIDE
        return torch.cat([queries, own], 1), torch.cat([keys, own], 1), bias


def _as_one_window(queries: Tensor, bias: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Windows that all span every frame share their keys, and mask each other's class tokens."""
    others = ~torch.eye(len(queries), dtype=torch.bool, device=queries.device)[:, None]
    bias = torch.cat([bias[..., :-1], bias[..., -1:].masked_fill(others, -math.inf)], -1)
    keys = torch.arange(bias.shape[-1], device=queries.device)
    return queries.flatten()[None], keys[None], bias.flatten(1, 2)[:, None]


class WindowBlock(nn.Module):
    def __init__(self, width: int, fringe: int) -> None:
        super().__init__()
        self.norm, self.attention = nn.LayerNorm(width), WindowAttention(width, fringe)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
        )
        self.add = Residual(DROPOUT)

    def forward(self, tokens: Tensor, frames: int) -> Tensor:
        tokens = self.add(tokens, self.attention(self.norm(tokens), frames))
        return self.add(tokens, self.feed_forward(tokens))


class FusedWindows(nn.Module):
    def __init__(self, rois: int) -> None:
        super().__init__()
        self.token = nn.Parameter(0.02 * torch.randn(rois))
        self.blocks = nn.ModuleList(WindowBlock(rois, fringe) for fringe in FRINGES)
        self.norm, self.out = nn.LayerNorm(rois), nn.Linear(rois, 1)

    def summarize(self, batch: Batch) -> Tensor:
        """Each subject's logit, and the spread of their class tokens."""
        windows = (batch.series.shape[1] - WINDOW) // STRIDE + 1
        frames = WINDOW + (windows - 1) * STRIDE
        tokens = torch.cat(
            [batch.series[:, :frames], self.token.expand(len(batch), windows, -1)], 1
        )
        for block in self.blocks:
            tokens = block(tokens, frames)
        with in_float32(tokens):
            classes = self.norm(tokens[:, frames:])
            mean = classes.mean(1, keepdim=True)
            return torch.stack(
                [self.out(mean).flatten(), (classes - mean).square().mean((1, 2))], 1
            )

    def forward(self, batch: Batch) -> Tensor:
        return batch.by_length(self.summarize)[:, 0]

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        logits, spreads = batch.by_length(self.summarize).T
        return F.binary_cross_entropy_with_logits(logits, labels) + spreads.mean()


class Bolt(Network):
    """A transformer over overlapping windows of frames, with a class token for each window."""

    version = 1
    recipe = Recipe(
        optimizer="adam", lr=4e-4, weight_decay=0, warmup=0.3, warm_from=0.5, decay_to=0.05,
        epochs=20, patience=None,
    )  # fmt: skip
    reads = "series"
    citation = "Bedel et al. 2023"
    decided = (
        "A frame's ROI values are its token, and the feed-forward layers keep that width.",
        "Frames after the last whole window are left out.",
        "Dropout of 0.1 is on each sub-layer's output. The class tokens' spread has weight 1.",
        "The learning rate peaks after 30% of the steps, and momentum does not cycle.",
        "Its own recipe keeps the epoch of least validation loss.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        if shape.frames < WINDOW:
            raise BenchError(f"bolt's windows need {WINDOW} frames, and a crop has {shape.frames}.")
        return FusedWindows(shape.rois)
