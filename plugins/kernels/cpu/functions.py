"""Functions of whole vectors, accurate to float32."""

import math

from ....registry.nn.draws import ROUNDS
from .simd import Array, Vector, as_floats, as_ints, inlined, load, store, where

LOG2_E = math.log2(math.e)
LOG2_ROOT_TAU = math.log2(math.tau) / 2
ROUNDER = 1.5 * 2**23  # adding this to a float32 leaves its nearest integer in the low bits
# 2^f on [-1/2, 1/2], interpolated at Chebyshev points. Relative error 2e-7.
P1, P2, P3, P4, P5 = 0.693147181, 0.24022349, 0.0555038101, 0.00966636852, 0.00133813025
(SHIFT_1, FACTOR_1), (SHIFT_2, FACTOR_2) = ROUNDS


@inlined
def maximum(a: Vector, b: Vector) -> Vector:
    """`b` where either is NaN."""
    return where(a > b, a, b)


@inlined
def minimum(a: Vector, b: Vector) -> Vector:
    return where(a < b, a, b)


@inlined
def add_to(array: Array, index: tuple[int, ...], vector: Vector) -> None:
    store(array, index, load(array, index) + vector)


@inlined
def exp2(x: Vector) -> Vector:
    """2^x for x ≤ 0. It is exactly 0 from −127 down, and NaN for NaN."""
    x = maximum(-127.0, x)
    shifted = x + ROUNDER
    f = x - (shifted - ROUNDER)
    power = as_floats((as_ints(shifted) + 127) << 23)
    return power * (1.0 + f * (P1 + f * (P2 + f * (P3 + f * (P4 + f * P5)))))


@inlined
def gelu(x: Vector) -> tuple[Vector, Vector]:
    """x Φ(x) and its slope, with the normal tail from Abramowitz and Stegun's 26.2.17."""
    density = exp2(x * x * (-0.5 * LOG2_E) - LOG2_ROOT_TAU)
    t = 1.0 / (1.0 + 0.2316419 * as_floats(as_ints(x) & 0x7FFFFFFF))
    series = 1.781477937 + t * (-1.821255978 + t * 1.330274429)
    tail = density * t * (0.319381530 + t * (-0.356563782 + t * series))
    below = where(x < 0.0, tail, 1.0 - tail)
    return x * below, below + x * density


@inlined
def tanh(x: Vector) -> Vector:
    sign = as_ints(x) & -(1 << 31)
    decay = exp2(as_floats(as_ints(x) ^ sign) * (-2 * LOG2_E))
    return as_floats(as_ints((1.0 - decay) / (1.0 + decay)) | sign)


@inlined
def sigmoid(x: Vector) -> Vector:
    return 0.5 + 0.5 * tanh(0.5 * x)


@inlined
def dropped(counter: Vector, threshold: int) -> Vector:
    """The same draws as `Draws.dropped`, where `counter` is the subject's key plus the position."""
    bits = (counter ^ (counter >> SHIFT_1) & ((1 << 32 - SHIFT_1) - 1)) * FACTOR_1
    return (bits ^ (bits >> SHIFT_2) & ((1 << 32 - SHIFT_2) - 1)) * FACTOR_2 < threshold
