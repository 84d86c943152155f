"""The hash of `registry.nn.draws`, and the residual connection that drops by it."""

# mypy: disallow-untyped-decorators=False

import triton
import triton.language as tl
from triton.language import tensor as Block
from triton.language import tensor as Pointer
from triton.language import tensor as Scalar

from ....registry.nn.draws import ROUNDS

SHIFT_1, SHIFT_2 = (tl.constexpr(shift) for shift, _ in ROUNDS)
FACTOR_1, FACTOR_2 = (tl.constexpr(factor % 2**32) for _, factor in ROUNDS)


@triton.jit
def dropped(counter: Block, threshold: Scalar) -> Block:
    bits = counter.to(tl.uint32, bitcast=True)
    bits = (bits ^ (bits >> SHIFT_1)) * FACTOR_1
    bits = (bits ^ (bits >> SHIFT_2)) * FACTOR_2
    return bits.to(tl.int32, bitcast=True) < threshold


@triton.jit(do_not_specialize=["threshold"])
def drop(
    UPDATE: Pointer, STREAM: Pointer, OUT: Pointer, DRAWS: Pointer,
    each: Scalar, threshold: Scalar, scale: Scalar, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """The update after dropout, plus the stream if there is one. A subject has `each` elements."""
    tiles = tl.cdiv(each, TILE)
    subject = tl.program_id(0) // tiles
    position = tl.program_id(0) % tiles * TILE + tl.arange(0, TILE)
    at, inside = subject * each + position, position < each
    out = tl.load(UPDATE + at, inside).to(tl.float32) * scale
    out = tl.where(dropped(position + tl.load(DRAWS + subject), threshold), 0.0, out)
    if STREAM is not None:
        out += tl.load(STREAM + at, inside)
    tl.store(OUT + at, out, inside)
