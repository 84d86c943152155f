"""An LSTM's recurrence. Arrays are (subject, frame, unit), with the four gates side by side.

A row's last vector may overlap the one before it, so no loop writes where it reads.
"""

from typing import NamedTuple

import numpy as np

from .functions import sigmoid, tanh
from .products import multiply
from .simd import Array, Vector, inlined, kernel, load, routine, splat, store
from .tensors import LANES


class Step(NamedTuple):
    """The product that links one frame to the next. It starts as zeros."""

    state: Array  # a row for each subject, padded to a multiple of ROWS
    panels: Array  # the weights
    product: Array
    spans: Array  # empty, since no part of `state` is skipped


@routine
def _take(step: Step) -> None:
    for panel in range(len(step.panels)):
        out = step.product[:, panel * LANES : (panel + 1) * LANES]
        multiply(step.state, step.panels[panel], out, np.bool_(False), step.spans)


@inlined
def _sum(driven: Array, product: Array, subject: int, frame: int, column: int) -> Vector:
    return load(driven, (subject, frame, column)) + load(product, (subject, column))


@inlined
def _cell_before(cells: Array, subject: int, frame: int, unit: int) -> Vector:
    return load(cells, (subject, frame - 1, unit)) if frame else splat(0.0)


@kernel
def forward(driven: Array, gates: Array, cells: Array, out: Array, step: Step) -> None:
    """`driven` is the inputs' share of the gates. `gates` and `cells` are kept for `backward`."""
    subjects, frames, width = out.shape
    for frame in range(frames):
        for subject in range(subjects):
            for first in range(0, width, LANES):
                unit = min(first, width - LANES)
                admit = sigmoid(_sum(driven, step.product, subject, frame, unit))
                forget = sigmoid(_sum(driven, step.product, subject, frame, width + unit))
                update = tanh(_sum(driven, step.product, subject, frame, 2 * width + unit))
                emit = sigmoid(_sum(driven, step.product, subject, frame, 3 * width + unit))
                cell = forget * _cell_before(cells, subject, frame, unit) + admit * update
                hidden = emit * tanh(cell)
                for gate, value in enumerate((admit, forget, update, emit)):
                    store(gates, (subject, frame, gate * width + unit), value)
                store(cells, (subject, frame, unit), cell)
                store(out, (subject, frame, unit), hidden)
                store(step.state, (subject, unit), hidden)
        _take(step)


@kernel
def backward(
    gradient: Array, gates: Array, cells: Array, carried: Array, out: Array, step: Step
) -> None:
    """`out` is the gradient of `driven`. The cells' own alternates between `carried`'s two rows."""
    subjects, frames, width = cells.shape
    for frame in range(frames - 1, -1, -1):
        for subject in range(subjects):
            for first in range(0, width, LANES):
                unit = min(first, width - LANES)
                admit = load(gates, (subject, frame, unit))
                forget = load(gates, (subject, frame, width + unit))
                update = load(gates, (subject, frame, 2 * width + unit))
                emit = load(gates, (subject, frame, 3 * width + unit))
                squashed = tanh(load(cells, (subject, frame, unit)))
                to_hidden = _sum(gradient, step.product, subject, frame, unit)
                to_cell = to_hidden * emit * (1.0 - squashed * squashed)
                to_cell += load(carried, (subject, frame % 2, unit))
                store(carried, (subject, 1 - frame % 2, unit), to_cell * forget)
                to_gates = (
                    to_cell * update * admit * (1.0 - admit),
                    to_cell * _cell_before(cells, subject, frame, unit) * forget * (1.0 - forget),
                    to_cell * admit * (1.0 - update * update),
                    to_hidden * squashed * emit * (1.0 - emit),
                )
                for gate, value in enumerate(to_gates):
                    store(out, (subject, frame, gate * width + unit), value)
                    store(step.state, (subject, gate * width + unit), value)
        _take(step)
