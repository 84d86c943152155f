"""The baselines and further parts: their equations, and that each name trains or is refused."""

import math

import numpy as np
import pytest
import stock
import torch
from hypothesis import event, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from torch import nn

from boldbench.benchmark import describe, list_plugins, load_cohort, run
from boldbench.benchmark.runs.model import Model
from boldbench.plugins.baselines import bolt, stack
from boldbench.plugins.baselines._linear import STRENGTHS, fit_linear
from boldbench.plugins.baselines._path import logistic_path, principal_axes
from boldbench.plugins.baselines.brainnetcnn import EdgeToEdge
from boldbench.plugins.baselines.fc_hat import hyperedges
from boldbench.plugins.baselines.gcn import weakest_link
from boldbench.plugins.decoders.additive import Gates
from boldbench.plugins.masks.dilated import Dilated
from boldbench.registry import BenchError
from boldbench.registry.nn import Batch, ConvolveGraph, Maskable, Pairs

pytestmark = pytest.mark.usefixtures("_one_thread")

PAIRS = Pairs((1, 1, 12, 12), torch.device("cpu"), None)


def names(*kinds):
    return [plugin.name for kind in kinds for plugin in list_plugins(kind)]


def test_additive_attention_is_the_papers_three_equations():
    layer, h = Gates("roi", 4, 3).double(), torch.randn(5, 4, dtype=torch.float64)
    expected = [
        sum(
            layer.gate((layer.query(own) + layer.key(other)).tanh()).sigmoid() * other
            for other in h
        )
        for own in h
    ]
    torch.testing.assert_close(layer(h[None], None)[0], torch.stack(expected))


def test_edge_to_edge_is_a_row_convolution_plus_a_column_convolution():
    def joined(rows, columns):
        return (rows[:, :, None] + columns[:, None]).permute(0, 3, 1, 2)

    layer, edges = EdgeToEdge(5, 2, 3), torch.randn(2, 4, 5, 2).unbind()
    matrices = nn.functional.leaky_relu(joined(*edges), 0.33)
    row, column = (one.weight.view(3, 5, 2).mT for one in (layer.row, layer.column))
    expected = nn.functional.conv2d(matrices, row[:, :, None], layer.row.bias)
    expected = expected + nn.functional.conv2d(matrices, column[..., None], layer.column.bias)
    torch.testing.assert_close(joined(*layer(edges)), expected)


@pytest.mark.parametrize(("fringe", "frames"), [(0, 36), (24, 100), (72, 60)])
def test_bolts_attention_is_a_loop_over_windows(fringe, frames):
    layer, starts = bolt.WindowAttention(6, fringe).double(), range(0, frames - 19, 8)
    nn.init.normal_(layer.biases)
    tokens = torch.randn(frames + len(starts), 6, dtype=torch.float64)
    query, key, value = layer.project(tokens).view(-1, 3, 36, 20).permute(1, 2, 0, 3)
    given = [[] for _ in tokens]
    for own, start in enumerate(starts, frames):
        keys = [*range(max(start - fringe, 0), min(start + 20 + fringe, frames)), own]
        for i in [*range(start, start + 20), own]:
            special = {(True, False): -3, (False, True): -2, (True, True): -1}
            kinds = [special.get((i == own, j == own), j - i + layer.reach) for j in keys]
            scores = (key[:, keys] * query[:, [i]]).sum(2) / math.sqrt(20) + layer.biases[:, kinds]
            given[i].append(
                layer.out((scores.softmax(1)[..., None] * value[:, keys]).sum(1).flatten())
            )
    expected = torch.stack([torch.stack(outputs).mean(0) for outputs in given])
    torch.testing.assert_close(layer(tokens[None], frames)[0], expected)


def test_mean_lstm_is_torchs_bidirectional_lstm_on_each_series_alone():
    ours, theirs = (
        Model.named("mean_lstm:width=5").module(3).eval(),
        nn.LSTM(3, 5, bidirectional=True),
    )
    back = {f"{name}_reverse": weight for name, weight in ours.back.state_dict().items()}
    theirs.load_state_dict(ours.onward.state_dict() | back)
    series = torch.randn(2, 9, 3)
    expected = [ours.out(theirs(one)[0].mean(0)) for one in (series[0, :4], series[1])]
    torch.testing.assert_close(
        ours(Batch(series, torch.empty(2, 0), lengths=(4, 9))), torch.cat(expected)
    )


def test_hyperedges_join_the_rois_that_are_alike():
    rows = torch.tensor([0, 0.1, 0.3, 9, 9.1, 9.3])[None, :, None]
    members = [
        edge.nonzero()[:, 0].tolist()
        for edge in hyperedges(rows, 1, torch.tensor([0, rows.shape[1] - 1]))[0]
    ]
    assert members == [[0, 1], [0, 1], [1, 2], [3, 4], [3, 4], [4, 5], [0, 1, 2], [3, 4, 5]]


def test_dilated_keeps_every_third_key_within_its_window():
    assert Dilated(3).keep(PAIRS)[4].nonzero()[:, 0].tolist() == [1, 4, 7, 10]
    assert Dilated(3, window=1).keep(PAIRS)[4].nonzero()[:, 0].tolist() == [1, 4, 7]


def test_a_random_mask_has_its_density_follows_the_seed_and_moves_no_weight(cohort):
    def fitted(model, seed):
        recipe = {"epochs": 1, "lr": 0}
        return run(model, cohort, seeds=[seed], recipe=recipe).estimator(seed=seed).module

    def kept(module):
        return next(m for m in module.modules() if isinstance(m, Maskable)).masks[0].keep(PAIRS)

    first, second = (fitted("enc_roi:width=32+random5", seed) for seed in (0, 1))
    assert kept(first).sum(1).tolist() == [5] * 12
    assert not torch.equal(kept(first), kept(second))
    torch.testing.assert_close(first.state_dict(), fitted("enc_roi:width=32", 0).state_dict())


def test_the_linear_classifier_is_scikit_learns_on_the_features_themselves():
    rng = np.random.default_rng(0)
    features, labels = rng.normal(3, 2, size=(50, 5000)), np.arange(50) % 2
    centred = features - features.mean(0)
    scale = np.sqrt((centred**2).sum(1).mean())
    theirs = LogisticRegression(alpha=1 / 30, tol=1e-9).fit(centred / scale, labels)
    new = rng.normal(3, 20, size=(9, 5000))
    expected = theirs.predict_proba((new - features.mean(0)) / scale)[:, 1]
    ours = fit_linear(features, labels, 40, "logistic", c=30)
    np.testing.assert_allclose(ours(new), expected, atol=1e-3)


def test_stacks_left_out_predictions_are_those_of_refitting(monkeypatch):
    monkeypatch.setattr(stack, "PENALTIES", [2.0])
    rng, site = np.random.default_rng(0), np.array([0] * 9 + [1] * 10 + [2])
    features, labels = rng.normal(size=(20, 30)) + site[:, None], rng.integers(2, size=20)
    _, held_out = stack._ridge(features, labels, site)
    means = np.array([features[site == s].mean(0) for s in site])
    penalty = 2.0 * ((features - means) ** 2).sum(1).mean()
    for row in (0, 12):
        x, y, at = (np.delete(a, row, 0) for a in (features, labels, site))
        centred = x - np.array([x[at == s].mean(0) for s in at])
        weights = np.linalg.solve(centred.T @ centred + penalty * np.eye(30), centred.T @ y)
        expected = (features[row] - x[at == site[row]].mean(0)) @ weights
        assert held_out[row] == pytest.approx(expected)


def test_the_site_earns_stack_nothing_and_tangent_much():
    cohort = load_cohort("demo:subjects=400,rois=20,effect=0,confound=0.8")
    ours, theirs = (run(name, cohort, split="kfold").metrics.auc for name in ("stack", "tangent"))
    assert ours < 0.57 < 0.7 < theirs


@pytest.mark.parametrize(
    "name", ["corr", "partial", "tangent", "tangent:classifier=svm", "stack", "mean_mlp", "sc_cnn"]
)
def test_a_baseline_finds_a_planted_effect_in_imaging_alone(name):
    recipe = {"mean_mlp": {"epochs": 15}, "sc_cnn": {"epochs": 5, "crop": 60}}.get(name)
    result = run(name, "demo:subjects=150,rois=20", recipe=recipe, phenotypes=name != "stack")
    assert result.metrics.auc > 0.8
    assert result.summary()["imaging_only"]


def test_descriptions_give_the_source_and_the_caveats(bench):
    for name in {*names("backbones", "baselines")} - {"stack"}:
        assert describe(name).citations or describe(name).recipe is None
    assert "fcnet is approximate" in bench("describe fcnet").stdout
    assert "developed on abide (NYU" in bench("describe enc_dec+tuned").stdout.replace("\n", " ")
    printed = bench("run --model stack --data demo:subjects=40,rois=8 --no-phenotypes").stdout
    assert "developed on 40 of these subjects" in printed
    assert "(imaging only)" in printed


@pytest.mark.parametrize(
    ("name", "recipe", "reason"),
    [
        ("sc_cnn+linear", {}, "lengths vary"),
        ("sc_cnn:kernel=5+cnn", {}, "which an embedding replaces"),
        ("sc_cnn+coattn", {}, "reads an encoder, and sc_cnn has none"),
        ("sc_cnn+rank30", {}, "sc_cnn has none"),
        ("bnt", {"crop": 40}, "reads connectivity, so it has no crop"),
        ("enc_dec", {"crop": None}, "crop must be a number"),
        ("mean_mlp", {"mixup": 1}, "mixup needs series of one length"),
        ("timm:model=resnet81", {}, "Did you mean 'resnet18'"),
    ],
)
def test_what_has_no_meaning_is_refused_before_any_data(name, recipe, reason):
    with pytest.raises(BenchError, match=reason):
        run(name, "no_such_cohort", recipe=recipe)


SMALL = {name: f"{name}:width=32,hidden=32" for name in ("enc_dec", "enc_time", "enc_roi")}
SMALL["timm"] = "timm:model=test_resnet"


@settings(max_examples=100)
@given(
    st.sampled_from([*names("backbones") * 8, *names("baselines"), "stcal_like", "bnt"]),
    st.lists(
        st.sampled_from(names("embeddings", "masks", "decoders", "heads", "recipes")),
        max_size=3,
        unique=True,
    ),
)
def test_a_name_trains_or_is_refused_with_a_reason(tmp_path_factory, base, parts):
    name = "+".join([SMALL.get(base, base), *parts])
    try:
        model = Model.named(name)
        model.check("cpu")
    except BenchError as error:
        reason = str(error)
    else:
        recipe, out = {"epochs": 1} if model.recipe else None, tmp_path_factory.mktemp("out")
        result = run(
            name, "demo:subjects=24,rois=6,frames=40,sites=2,images=true", recipe=recipe, out=out
        )
        assert np.isfinite(result.predictions.score).all()
        return event("trained")
    assert any(word in reason.lower().replace("attention", "attn") for word in [base, *parts])


def test_sc_cnn_attention_is_the_same_network_in_stock_pytorch():
    module, lengths = Model.named("sc_cnn_attention").module(9), torch.tensor([33, 40, 40, 57])
    series = torch.randn(4, 57, 9) * (torch.arange(57) < lengths[:, None])[..., None]
    ours = module(Batch(series, torch.empty(4, 0), lengths=tuple(lengths.tolist())))
    torch.testing.assert_close(
        ours, stock.sc_cnn_logits(module.state_dict(), series, lengths), atol=1e-3, rtol=1e-3
    )


def test_gcns_graph_is_the_top_twentieth_of_positive_edges_normalised():
    matrix = np.corrcoef(np.random.default_rng(0).normal(size=(30, 50)))
    edges = matrix[np.tril_indices(30, -1)]
    positive = np.sort(edges[edges > 0])
    linked = matrix >= positive[-math.ceil(len(positive) / 20)] - 1e-12
    expected = linked / np.sqrt(np.outer(linked.sum(1), linked.sum(1)))
    symmetric = torch.tensor(np.tril(matrix) + np.tril(matrix, -1).T)
    least = weakest_link(torch.tensor(edges)[None])
    found = ConvolveGraph(symmetric[None], symmetric[None], least).adjacency()
    np.testing.assert_allclose(found[0], expected)


@pytest.mark.parametrize(("columns", "cases"), [(3, 0.5), (60, 0.5), (60, 0.05)])
def test_the_path_of_strengths_is_scikit_learns_at_each(columns, cases):
    rng = np.random.default_rng(0)
    labels = np.arange(60) < 60 * cases
    rows = (rng.normal(size=(70, columns)) + np.r_[labels, [0] * 10][:, None] / 2) / columns**0.5
    fitting, held_out = principal_axes(rows[:60], rows[60:])
    found = held_out @ logistic_path(fitting, labels, STRENGTHS)
    for strength, own in zip(STRENGTHS, found.T, strict=True):
        theirs = LogisticRegression(alpha=1 / strength, solver="newton-cholesky", tol=1e-12)
        np.testing.assert_allclose(
            own, theirs.fit(rows[:60], labels).decision_function(rows[60:]), atol=5e-3
        )
