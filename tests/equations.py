"""Attention in float64, a query at a time, from the paper's equations. It shares no code."""

import math

import numpy as np


def kept_keys(scores, i, window=None, k=None, dropped=None, present=None):
    keys = [j for j in range(len(scores)) if present is None or present[j]]
    if k is not None:
        copy = [0.0 if dropped is not None and dropped[j] else s for j, s in enumerate(scores)]
        keys = sorted(keys, key=lambda j: (-copy[j], j))[:k]
    return [j for j in keys if window is None or abs(i - j) <= window]


def attention(q, k, v, gradient, window=None, rank=None, dropped=None, present=None):
    """The output, and the gradients of sum(output × gradient) for q, k and v."""
    q, k, v, gradient = (t.detach().cpu().double().numpy() for t in (q, k, v, gradient))
    out, dq, dk, dv = (np.zeros_like(t) for t in (gradient, q, k, v))
    scale = 1 / math.sqrt(q.shape[-1])
    for b, h, i in np.ndindex(q.shape[:3]):
        scores = (k[b, h] * q[b, h, i]).sum(1) * scale
        keys = kept_keys(
            scores.tolist(),
            i,
            window,
            rank,
            None if dropped is None else dropped[b, h, i].tolist(),
            None if present is None else present[b].tolist(),
        )
        weights = np.exp(scores[keys] - scores[keys].max(initial=-np.inf))
        weights /= weights.sum()
        out[b, h, i] = weights @ v[b, h, keys]
        slopes = weights * ((v[b, h, keys] - out[b, h, i]) @ gradient[b, h, i]) * scale
        dq[b, h, i] = slopes @ k[b, h, keys]
        dk[b, h, keys] += np.outer(slopes, q[b, h, i])
        dv[b, h, keys] += np.outer(weights, gradient[b, h, i])
    return out, dq, dk, dv


def additive(q, k, v, w, c, gradient, window=None, rank=None, dropped=None, present=None):
    """The output, and the gradients of sum(output × gradient) for q, k, v, w and c."""
    q, k, v, w, c, gradient = (t.detach().double().numpy() for t in (q, k, v, w, c, gradient))
    out, dq, dk, dv, dw, dc = (np.zeros_like(t) for t in (gradient, q, k, v, w, c))
    for b, i in np.ndindex(q.shape[:2]):
        hidden = np.tanh(q[b, i] + k[b])
        scores = (hidden * w).sum(1) + c
        gone = None if dropped is None else dropped[b, 0, i].tolist()
        here = None if present is None else present[b].tolist()
        keys = kept_keys(scores.tolist(), i, window, rank, gone, here)
        gates = 1 / (1 + np.exp(-scores[keys]))
        slopes = gates * (1 - gates) * (v[b, keys] @ gradient[b, i])
        inner = np.outer(slopes, w) * (1 - hidden[keys] ** 2)
        out[b, i] = gates @ v[b, keys]
        dv[b, keys] += np.outer(gates, gradient[b, i])
        dq[b, i] = inner.sum(0)
        dk[b, keys] += inner
        dw += slopes @ hidden[keys]
        dc += slopes.sum()
    return out, dq, dk, dv, dw, dc
