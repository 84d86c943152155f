import pytest
import stock
import torch
from scipy import stats

from boldbench.benchmark.runs.model import Model
from boldbench.registry import Recipe, resolve
from boldbench.registry.nn import Attention, Batch, Kernels, drawing_from


def batch(rois=70):
    torch.manual_seed(0)
    return Batch(torch.randn(3, 60, rois), torch.randn(3, 4))


@pytest.mark.parametrize("kernels", ["auto", "reference"])
@pytest.mark.parametrize(
    ("name", "heads"), [("enc_dec+local+rank60", 8), ("enhanced_transformer", 4)]
)
def test_the_model_is_the_papers(name, heads, kernels):
    module, given = Model.named(name).module(rois=70).eval(), batch()
    weights = {k: p.detach().double().requires_grad_() for k, p in module.named_parameters()}
    expected = stock.logits(weights, given.series.double(), given.phenotypes.double(), heads)
    with Kernels(kernels).active():
        logits = module(given)
    torch.testing.assert_close(logits, expected.float(), atol=1e-5, rtol=0)
    ours = torch.autograd.grad(logits.sum(), list(module.parameters()))
    theirs = torch.autograd.grad(expected.sum(), list(weights.values()))
    for got, wanted in zip(ours, theirs, strict=True):
        assert (got - wanted).norm() < 1e-4 * wanted.norm() + 1e-6


def test_the_recipe_is_the_papers():
    assert resolve("enhanced_transformer").recipe == Recipe(
        optimizer="adam", lr=1e-5, weight_decay=0, batch_size=128, epochs=30, patience=None, crop=60
    )


@pytest.mark.parametrize(
    "name",
    [
        "enc_time+local",
        "enc_roi+cnn+rank5",
        "enc_dec:reverse=true+cnn+local+rank5",
        "enc_dec:width=40,hidden=50+cnn:kernel=5,pool=3+coattn2",
        *(f"enc_dec+conv{blocks}" for blocks in range(2, 6)),
    ],
)
def test_every_parameter_gets_a_gradient(name):
    module = Model.named(name).module(rois=11)
    module(batch(11)).sum().backward()
    for key, parameter in module.named_parameters():
        assert parameter.grad.isfinite().all(), key
        assert parameter.grad.any() or key.endswith("key.bias"), key  # softmax ignores a shift


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("enc_dec+local+rank", [["local"], [], ["rank"], []]),
        ("enc_dec+local:layer=2", [[], ["local"], [], []]),
        ("enc_dec+local:layer=all", [["local"], ["local"], [], []]),
        ("enc_dec+local+rank:axis=time", [["local", "rank"], [], [], []]),
        ("enc_dec:reverse=true+local+rank", [["rank"], [], ["local"], []]),
    ],
)
def test_masks_find_their_layers(name, expected):
    layers = [m for m in Model.named(name).module().modules() if isinstance(m, Attention)]
    assert [[mask.operation for mask in layer.masks] for layer in layers] == expected


def test_transformer_weights_start_as_a_truncated_normal():
    weights = Model.named("enc_dec").module().decoder.own.feed_forward[1].weight.detach()
    assert stats.kstest(weights.flatten(), stats.truncnorm(-2, 2, scale=1 / 16).cdf).pvalue > 0.001


def test_conv_channels_double_up_to_the_width():
    layers = Model.named("enc_dec+conv4").module().tokens.embed.layers.layers
    assert [(m.out_channels, m.pool) for m in layers] == [(32, 2), (64, 2), (128, 2), (256, None)]


def test_masks_that_keep_everything_change_no_weight_and_no_dropout():
    def logits(name, key):
        with drawing_from(torch.tensor([key, 2**20, 2**30], dtype=torch.int32)):
            return Model.named(name).module(rois=11)(batch(11))

    assert torch.equal(logits("enc_dec", 1), logits("enc_dec+local60+rank11", 1))
    assert (logits("enc_dec", 1) != logits("enc_dec", -(2**30))).tolist() == [True, False, False]
