"""The paper's model with torch's own layers only: an oracle for values, and a peer for speed."""

import torch
import torch.nn.functional as F

from boldbench.benchmark.runs.model import Model

DECODER_HEADS = {"enc_dec+local+rank60": 8, "enhanced_transformer": 4}
MODES = ("float32", "bfloat16", "float32+compile", "bfloat16+compile")
MODES += ("bfloat16+compile+graphs",) if torch.cuda.is_available() else ()


def attend(q, k, v, window=None, rank=None, dropout=0.0):
    if rank:
        scores = q @ k.mT * q.shape[-1] ** -0.5
        best = F.dropout(scores.detach(), dropout).topk(rank, sorted=False).indices
        hidden = torch.ones_like(scores, dtype=torch.bool).scatter_(-1, best, False)
        return scores.masked_fill(hidden, -torch.inf).softmax(-1) @ v
    pairs = q.new_ones(q.shape[2], k.shape[2], dtype=torch.bool)
    band = window and pairs.tril(window).triu(-window)
    return F.scaled_dot_product_attention(q, k, v, band)


def logits(w, series, phenotypes, heads=8, window=20, rank=60, dropout=0.0):
    """`w` is the state of an `enc_dec` with `local` and `rank`, and `heads` is its decoder's."""

    def linear(name, x):
        return F.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])

    def norm(name, x):
        return F.layer_norm(x, x.shape[-1:], w[f"{name}.weight"], w[f"{name}.bias"])

    def placed(x):
        rates = 1e4 ** -(torch.arange(0, 256, 2, device=x.device) / 256)
        angles = torch.arange(x.shape[1], device=x.device)[:, None] * rates
        return x + torch.stack([angles.sin(), angles.cos()], -1).flatten(1)

    def block(name, x, heads, memory=None, **mask):
        own = norm(f"{name}.attention_norm", x)
        other = own if memory is None else memory
        q, k, v = (
            linear(f"{name}.attention.{role}", t).unflatten(2, (heads, -1)).transpose(1, 2)
            for role, t in {"query": own, "key": other, "value": other}.items()
        )
        mixed = attend(q, k, v, **mask, dropout=dropout).transpose(1, 2).flatten(2)
        x = x + F.dropout(linear(f"{name}.attention.out", mixed), dropout)
        wide = F.gelu(linear(f"{name}.feed_forward.0", norm(f"{name}.feed_forward_norm", x)))
        return x + F.dropout(linear(f"{name}.feed_forward.1", wide), dropout)

    if "tokens.embed.layers.weight" in w:
        rois = linear("tokens.embed.layers", series.mT)
    else:
        x = series.mT.reshape(-1, 1, series.shape[1])
        for i in range(4):
            name = f"tokens.embed.layers.layers.{i}"
            x = F.gelu(F.conv1d(x, w[f"{name}.weight"], w[f"{name}.bias"], padding=1))
            x = F.avg_pool1d(x, 2) if i < 2 else x
        rois = x.mean(2).unflatten(0, (len(series), -1))

    frames = block("encoder.1", placed(linear("encoder.0.embed.layers", series)), 8, window=window)
    memory = norm("encoder.3", block("encoder.2", frames, 8))
    rois = block(
        "decoder.joint", block("decoder.own", placed(rois), heads, rank=rank), heads, memory
    )
    x = torch.cat([norm("norm", rois).mean(1), phenotypes], 1)
    x = F.gelu(linear("head.layers.2", F.gelu(linear("head.layers.0", x))))
    return linear("head.layers.4", x)[:, 0]


def training_step(name, mode, device):
    state = Model.named(name).module().state_dict()
    weights = {key: tensor.to(device).requires_grad_() for key, tensor in state.items()}
    adam = torch.optim.Adam(weights.values(), 1e-5, fused=True)
    replay = "reduce-overhead" if "graphs" in mode else None
    forward = torch.compile(logits, mode=replay) if "compile" in mode else logits
    series, phenotypes = (
        torch.randn(128, 60, 190, device=device),
        torch.randn(128, 4, device=device),
    )
    labels = torch.rand(128, device=device).round()

    def step():
        adam.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled="bfloat16" in mode):
            out = forward(weights, series, phenotypes, DECODER_HEADS[name], dropout=0.1)
        loss = F.binary_cross_entropy_with_logits(out.float(), labels)
        loss.backward()
        adam.step()
        return loss

    return step


def sc_cnn_logits(w, series, lengths):
    """`sc_cnn_attention` on a padded batch, masked so that padding changes no score."""
    x = series.mT.reshape(-1, 1, series.shape[1])
    lengths = lengths.repeat_interleave(series.shape[2])[:, None, None]
    for place in range(4):
        weight, bias = (w[f"embed.layers.layers.{place}.{name}"] for name in ("weight", "bias"))
        x, lengths = F.leaky_relu(F.conv1d(x, weight, bias), 0.1), lengths - 2
        if place < 2:
            x, lengths = F.max_pool1d(x, 2), lengths // 2
    present = torch.arange(x.shape[2], device=x.device) < lengths
    h = ((x * present).sum(2, dtype=series.dtype) / lengths[:, 0]).unflatten(0, (len(series), -1))
    h = F.instance_norm(h.mT).mT
    query = F.linear(h, w["decoder.query.weight"], w["decoder.query.bias"])
    hidden = (query[:, :, None] + F.linear(h, w["decoder.key.weight"])[:, None]).tanh()
    gates = ((hidden * w["decoder.gate.weight"][0]).sum(-1) + w["decoder.gate.bias"]).sigmoid()
    h = F.instance_norm((gates.to(h.dtype) @ h).float().mT).mT.flatten(1)
    return F.linear(h / h.shape[1] ** 0.5, w["head.weight"], w["head.bias"])[:, 0]
