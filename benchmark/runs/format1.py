"""Reading the jobs of format 1, in which a plugin was known by a hash of its source files.

format1.json has those hashes for version 1 of each built-in. So a result of built-ins is
recognised, and is not trained again. That of any other plugin opens, but is never served as
current, since its hash could miss an edit.
"""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ...registry import Recipe, Run
from ...registry.naming.discovery import entries, find
from .formats import digest, typed
from .record import PluginIdentity, Record

RECIPE_KEYS = (
    "optimizer", "lr", "weight_decay", "warmup", "warm_from", "decay_to", "batch_size", "balanced",
    "mixup", "epochs", "patience", "crop", "repeats", "test_crops", "tr", "precision",
)  # fmt: skip
PUBLIC_DATASETS = ("abide", "adhd200", "cni", "demo")


def former_key(record: Record) -> str | None:
    """The key that format 1 gave to this result, if it could be the same result."""
    released = all(plugin == PluginIdentity(1) for plugin in record.plugins.values())
    source, recipe = _source_hash(record.parts), record.recipe
    if record.protocol != 1 or not released or not source or record.kernels:
        return None
    if recipe is not None:
        if "kernels" in record.changes or Recipe(**recipe).departures.keys() - {*RECIPE_KEYS}:
            return None
        recipe = {key: recipe[key] for key in RECIPE_KEYS}
    keyed = {"protocol": 1, "model": record.model, "parts": record.parts, "source": source}
    return digest(keyed | {"recipe": recipe, "inputs": record.inputs, "design": record.design})


def upgraded_record(stored: dict[str, Any], random: bool, kernels: Iterable[str] = ()) -> Record:
    """`random` is whether it drew random numbers, and `kernels` are those that it used."""
    source = stored.pop("source")
    record = typed(Record, stored, "its experiment")
    built_in = {entry.name for entry in entries(["kernels"]) if entry.built_in} | {"reference"}
    foreign = {name: PluginIdentity() for name in sorted({*kernels} - built_in)}
    words = record.parts or [record.model.partition(" ")[0].partition(":")[0]]
    released = source == _source_hash(words)
    public = (record.data.given or "").partition(":")[0] in PUBLIC_DATASETS
    return dataclasses.replace(
        record,
        data=dataclasses.replace(record.data, public_labels=public),
        plugins={word: PluginIdentity(1) for word in record.parts if released},
        kernels=foreign,
        deterministic=released and not random,
        # With a third party's kernel it is another result than the one whose key it had.
        key=digest([record.key, [*foreign]]) if foreign else record.key,
    )


def upgrade_job(job: dict[str, Any]) -> None:
    provenance = job["provenance"]
    used = [k.partition(": ")[2] for network in provenance["networks"] for k in network["kernels"]]
    record = upgraded_record(job["experiment"], provenance.pop("random"), used)
    job["experiment"] = dataclasses.asdict(record)


def name_today(record: Record) -> str:
    """The name of the same network. Version 1 of sc_cnn had other defaults."""
    if record.plugins.get("sc_cnn") != PluginIdentity(1):
        return record.model
    sizes, added = record.parts["sc_cnn"], record.model.split("+")[1:]
    if not any(find(word, ["embeddings"]) for word in record.parts):
        added.append(f"conv:blocks={sizes['blocks']},kernel={sizes['kernel']}")
    return "+".join([f"sc_cnn:width={sizes['width']},standardize=false", *added])


def scan_mark(run: Run) -> str:
    """How a saved model of format 1 knows a scan that it was fitted to."""
    rises = np.diff(run.series[:33, :: max(run.series.shape[1] // 8, 1)], axis=0) > 0
    telling = np.packbits(rises) if rises.sum() >= 32 else np.ascontiguousarray(run.series)
    return hashlib.sha256(telling.data).hexdigest()[:12]


def _source_hash(words: Iterable[str]) -> str | None:
    table = _table()
    if not {*words} <= table["parts"].keys():
        return None
    files = sorted({table["files"][index] for word in words for index in table["parts"][word]})
    return hashlib.sha256(bytes.fromhex("".join(files))).hexdigest()


@functools.cache
def _table() -> dict[str, Any]:
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())
