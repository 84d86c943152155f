"""A built-in is keyed by its version, so its scores must not move while that stays the same."""

import dataclasses
import json

import fixed_scores
import pytest

from boldbench.benchmark import describe
from boldbench.benchmark.report.ranking import REVISED
from boldbench.registry import Recipe
from boldbench.registry.naming.discovery import MODEL_KINDS, entries

RECORDED = json.loads(fixed_scores.FILE.read_text())


@pytest.mark.parametrize("case", fixed_scores.CASES)
def test_the_scores_are_those_of_this_version(case):
    versions, logits = fixed_scores.measure(case)
    assert versions == RECORDED[case]["versions"], "Run `python tests/fixed_scores.py`."
    assert not fixed_scores.moved(logits, RECORDED[case]["logits"]), (
        "The scores moved. Raise the plugin's `version`, or PROTOCOL for the trainer or registry."
    )


def test_every_built_in_has_a_version_and_a_case():
    built_in = [e for e in entries(MODEL_KINDS) if e.built_in and e.kind != "presets"]
    assert [entry.name for entry in built_in if "version" not in vars(entry.load())] == []
    tried = {part.word for model in fixed_scores.MODELS for part in describe(model).parts}
    assert {entry.name for entry in built_in} == tried


def test_pages_know_which_built_ins_have_been_revised():
    built_in = [e for e in entries(MODEL_KINDS) if e.built_in and e.kind != "presets"]
    assert {e.name: e.load().version for e in built_in if e.load().version != 1} == REVISED


def test_every_recipe_key_has_a_case_that_it_moves():
    keys = {key for recipe in fixed_scores.RECIPES for key in recipe}
    assert keys | {"precision", "graphs"} == {field.name for field in dataclasses.fields(Recipe)}
    plain = RECORDED[fixed_scores.ONE_VIEW]["logits"]
    still = [
        case
        for case, (_, recipe) in fixed_scores.CASES.items()
        if recipe and not fixed_scores.moved(RECORDED[case]["logits"], plain)
    ]
    assert still == ["kernels=reference"]


def test_the_recipes_defaults_stay():
    """A key holds only what departs from these, so a new default needs a new PROTOCOL."""
    assert Recipe().method.items() >= {
        "optimizer": "adamw", "lr": 1e-3, "weight_decay": 1e-4, "warmup": 0, "warm_from": 0,
        "decay_to": 1, "batch_size": 32, "balanced": False, "mixup": 0, "epochs": 60,
        "patience": 10, "crop": 60, "repeats": 1, "test_crops": 1, "tr": None, "precision": "auto",
    }.items()  # fmt: skip
