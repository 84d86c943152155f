"""A graph convolution over lists of neighbours. Arrays are (subject, node, feature)."""

import math
from typing import NamedTuple

from .functions import add_to, tanh
from .simd import Array, kernel, load, splat, store
from .tensors import LANES


class Graph(NamedTuple):
    neighbours: Array  # each node's come first in its row
    degrees: Array
    scales: Array  # degree^-½


@kernel
def link(strengths: Array, least: Array, graph: Graph) -> None:
    for subject in range(len(strengths)):
        for node in range(strengths.shape[1]):
            row, neighbours = strengths[subject, node], graph.neighbours[subject, node]
            degree, weakest = 0, least[subject]
            for other in range(len(row)):  # always written, so that there is no branch to guess
                neighbours[degree] = other
                degree += row[other] >= weakest
            graph.degrees[subject, node] = degree
            graph.scales[subject, node] = 1 / math.sqrt(max(degree, 1))


@kernel
def forward(nodes: Array, graph: Graph, out: Array) -> None:
    for subject in range(len(nodes)):
        scales = graph.scales[subject]
        for node in range(len(scales)):
            for column in range(0, nodes.shape[2], LANES):
                mixed = splat(0.0)
                for other in graph.neighbours[subject, node, : graph.degrees[subject, node]]:
                    mixed += load(nodes, (subject, other, column)) * scales[other]
                store(out, (subject, node, column), tanh(mixed * scales[node]))


@kernel
def backward(gradient: Array, out: Array, graph: Graph, to_nodes: Array) -> None:
    for subject in range(len(out)):
        scales = graph.scales[subject]
        for node in range(len(scales)):
            for column in range(0, out.shape[2], LANES):
                at = subject, node, column
                given = load(gradient, at) * (1.0 - load(out, at) * load(out, at)) * scales[node]
                for other in graph.neighbours[subject, node, : graph.degrees[subject, node]]:
                    add_to(to_nodes, (subject, other, column), given * scales[other])
