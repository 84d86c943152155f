"""A three-tap convolution by Winograd's F(3,3), with its activation and pooling.

Three outputs take five products in place of nine. Five input frames are mixed into five planes,
each plane goes through a matrix product of its own, and the results are mixed into three frames.
The mixing is exact in real arithmetic: it interpolates at 0, 1, −1, 2 and ∞.

Series are (series, frame, channel), and planes are (5, series, tile, channel).
"""

from .functions import add_to, gelu
from .simd import Array, Vector, broadcast, inlined, kernel, load, splat, store, where
from .tensors import LANES

# What each plane's product takes of the three taps.
TAP_MIX = (
    (1 / 2, 0, 0), (-1 / 2, -1 / 2, -1 / 2), (-1 / 6, 1 / 6, -1 / 6), (1 / 6, 1 / 3, 2 / 3),
    (0, 0, 1),
)  # fmt: skip


@inlined
def _frame(x: Array, series: int, frame: int, channel: int) -> Vector:
    return load(x, (series, frame, channel)) if 0 <= frame < x.shape[1] else splat(0.0)


@inlined
def _load_planes(planes: Array, s: int, tile: int, c: int) -> tuple[Vector, ...]:
    first, second = load(planes, (0, s, tile, c)), load(planes, (1, s, tile, c))
    third, fourth = load(planes, (2, s, tile, c)), load(planes, (3, s, tile, c))
    return first, second, third, fourth, load(planes, (4, s, tile, c))


@inlined
def _store_planes(planes: Array, s: int, tile: int, c: int, five: tuple[Vector, ...]) -> None:
    store(planes, (0, s, tile, c), five[0])
    store(planes, (1, s, tile, c), five[1])
    store(planes, (2, s, tile, c), five[2])
    store(planes, (3, s, tile, c), five[3])
    store(planes, (4, s, tile, c), five[4])


@kernel
def spread(x: Array, planes: Array) -> None:
    """Input frames to planes."""
    for s in range(len(x)):
        for tile in range(planes.shape[2]):
            t = 3 * tile
            for c in range(0, x.shape[2], LANES):
                x0, x1, x2 = _frame(x, s, t - 1, c), _frame(x, s, t, c), _frame(x, s, t + 1, c)
                x3, x4 = _frame(x, s, t + 2, c), _frame(x, s, t + 3, c)
                odd, inner = x3 - x1, x3 - x2
                first, last = 2.0 * (x0 - x2) + odd, x4 - x2 - 2.0 * odd
                five = first, inner - 2.0 * x1, inner + 2.0 * (x1 - x2), odd, last
                _store_planes(planes, s, tile, c, five)


@kernel
def spread_backward(planes: Array, out: Array) -> None:
    """The transpose of `spread`. Tiles overlap by two frames, which are carried to the next."""
    frames, tiles = out.shape[1], planes.shape[2]
    for s in range(len(out)):
        for c in range(0, out.shape[2], LANES):
            before = first = splat(0.0)
            for tile in range(tiles):
                p0, p1, p2, p3, p4 = _load_planes(planes, s, tile, c)
                t, odd = 3 * tile, p0 + p3 - 2.0 * p4
                if t:
                    store(out, (s, t - 1, c), before + 2.0 * p0)
                store(out, (s, t, c), first + 2.0 * (p2 - p1) - odd)
                if t + 1 < frames:
                    store(out, (s, t + 1, c), -2.0 * p0 - p1 - 3.0 * p2 - p4)
                before, first = odd + p1 + p2, p4
            if 3 * tiles == frames:
                store(out, (s, frames - 1, c), before)


@inlined
def _frames_of(planes: Array, bias: Array, s: int, tile: int, c: int) -> tuple[Vector, ...]:
    p0, p1, p2, p3, p4 = _load_planes(planes, s, tile, c)
    p1 += load(bias, (c,))  # all three frames take this plane once
    return p0 + p1 + p2 + p3, p1 - p2 + 2.0 * p3, p1 + p2 + 4.0 * p3 + p4


@kernel
def finish(planes: Array, bias: Array, pool: int, slopes: Array, out: Array) -> None:
    """Planes of products to frames, then bias, GELU and pooling. Leaves the GELU's slopes."""
    frames, share = out.shape[1] * pool, 1 / pool
    for s in range(len(out)):
        for c in range(0, out.shape[2], LANES):
            pooled, filled, place = splat(0.0), 0, 0
            for tile in range(planes.shape[2]):
                three = _frames_of(planes, bias, s, tile, c)
                active = gelu(three[0]), gelu(three[1]), gelu(three[2])
                for i in range(3):
                    if 3 * tile + i < frames:
                        store(slopes, (s, 3 * tile + i, c), active[i][1])
                        pooled, filled = pooled + active[i][0], filled + 1
                        if filled == pool:
                            store(out, (s, place, c), pooled * share)
                            pooled, filled, place = splat(0.0), 0, place + 1


@inlined
def _leaky(first: Vector, second: Vector, slope: float) -> tuple[Vector, Vector, Vector]:
    """LeakyReLU of the larger, and its slope in each. A tie goes to the first, and NaN stays."""
    later = second > first
    larger = where(later, second, first) + (second - second)
    through = where(larger > 0.0, 1.0, slope)
    return larger * through, where(later, 0.0, through), where(later, through, 0.0)


@kernel
def finish_leaky(
    planes: Array, bias: Array, pool: int, skip: int, slope: float, slopes: Array, out: Array
) -> None:
    """As `finish`, with the larger of `pool` frames, 1 or 2, after the first `skip`."""
    frames = skip + out.shape[1] * pool
    for s in range(len(out)):
        for c in range(0, out.shape[2], LANES):
            store(slopes, (s, 0, c), splat(0.0))
            held, place, waiting = splat(0.0), 0, False
            for tile in range(planes.shape[2]):
                three = _frames_of(planes, bias, s, tile, c)
                for i in range(3):
                    t = 3 * tile + i
                    if not skip <= t < frames:
                        continue
                    if not waiting:
                        held = three[i]
                    waiting = pool == 2 and not waiting
                    if not waiting:
                        active, of_held, of_this = _leaky(held, three[i], slope)
                        store(slopes, (s, t, c), of_this)
                        store(slopes, (s, t + 1 - pool, c), of_held)
                        store(out, (s, place, c), active)
                        place += 1


@kernel
def finish_backward(
    gradient: Array, slopes: Array, pool: int, skip: int, share: float, planes: Array,
    bias_gradient: Array,
) -> None:  # fmt: skip
    for s in range(len(slopes)):
        for tile in range(planes.shape[2]):
            t = 3 * tile
            u0, u1, u2 = (t - skip) // pool, (t + 1 - skip) // pool, (t + 2 - skip) // pool
            for c in range(0, slopes.shape[2], LANES):
                g0 = _frame(gradient, s, u0, c) * _frame(slopes, s, t, c) * share
                g1 = _frame(gradient, s, u1, c) * _frame(slopes, s, t + 1, c) * share
                g2 = _frame(gradient, s, u2, c) * _frame(slopes, s, t + 2, c) * share
                five = g0, g0 + g2 + g1, g0 + g2 - g1, g0 + 2.0 * g1 + 4.0 * g2, g2
                _store_planes(planes, s, tile, c, five)
                add_to(bias_gradient, (c,), five[1])


@inlined
def _window(x: Array, s: int, t: int) -> tuple[Vector, Vector, Vector]:
    return broadcast(x, (s, t)), broadcast(x, (s, t + 1)), broadcast(x, (s, t + 2))


@inlined
def _filter(taps: Array, c: int, window: tuple[Vector, Vector, Vector]) -> Vector:
    total = load(taps, (3, c)) + load(taps, (0, c)) * window[0]
    return total + load(taps, (1, c)) * window[1] + load(taps, (2, c)) * window[2]


@kernel
def first_layer(x: Array, taps: Array, pool: int, out: Array) -> None:
    """One input channel needs no matrix product. `x` is padded, and `taps[3]` is the bias."""
    share = 1 / pool
    for s in range(len(out)):
        for c in range(0, out.shape[2], LANES):
            for place in range(out.shape[1]):
                pooled = splat(0.0)
                for t in range(place * pool, (place + 1) * pool):
                    pooled += gelu(_filter(taps, c, _window(x, s, t)))[0]
                store(out, (s, place, c), pooled * share)


@kernel
def first_layer_backward(gradient: Array, x: Array, taps: Array, pool: int, out: Array) -> None:
    """Adds the gradient of `taps` to `out`."""
    share = 1 / pool
    for s in range(len(gradient)):
        for c in range(0, gradient.shape[2], LANES):
            s0 = s1 = s2 = s3 = splat(0.0)
            for place in range(gradient.shape[1]):
                given = load(gradient, (s, place, c)) * share
                for t in range(place * pool, (place + 1) * pool):
                    window = _window(x, s, t)
                    g = given * gelu(_filter(taps, c, window))[1]
                    s0, s1, s2 = s0 + g * window[0], s1 + g * window[1], s2 + g * window[2]
                    s3 += g
            add_to(out, (0, c), s0)
            add_to(out, (1, c), s1)
            add_to(out, (2, c), s2)
            add_to(out, (3, c), s3)


@kernel
def first_leaky(x: Array, taps: Array, pool: int, slope: float, out: Array) -> None:
    """As `first_layer`, for `finish_leaky`."""
    for s in range(len(out)):
        for place in range(out.shape[1]):
            one, other = _window(x, s, place * pool), _window(x, s, place * pool + pool - 1)
            for c in range(0, out.shape[2], LANES):
                active = _leaky(_filter(taps, c, one), _filter(taps, c, other), slope)[0]
                store(out, (s, place, c), active)


@kernel
def first_leaky_backward(
    gradient: Array, x: Array, taps: Array, pool: int, slope: float, out: Array
) -> None:
    for s in range(len(gradient)):
        for c in range(0, gradient.shape[2], LANES):
            s0 = s1 = s2 = s3 = splat(0.0)
            for place in range(gradient.shape[1]):
                one, other = _window(x, s, place * pool), _window(x, s, place * pool + pool - 1)
                _, g, h = _leaky(_filter(taps, c, one), _filter(taps, c, other), slope)
                given = load(gradient, (s, place, c))
                g, h = g * given, h * given
                s0, s1 = s0 + g * one[0] + h * other[0], s1 + g * one[1] + h * other[1]
                s2, s3 = s2 + g * one[2] + h * other[2], s3 + g + h
            add_to(out, (0, c), s0)
            add_to(out, (1, c), s1)
            add_to(out, (2, c), s2)
            add_to(out, (3, c), s3)
