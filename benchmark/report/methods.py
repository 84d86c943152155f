"""`bench methods`: a paragraph for a paper, written from what a result stores."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ...registry import BenchError, Recipe, load_plugin_files
from ...registry.naming.names import spell
from ...registry.naming.parts import resolve_part
from ..output.words import counted, figure, figures, p_value
from ..runs.catalog import describe
from ..runs.format1 import name_today
from ..runs.record import Record
from ..runs.result import Result
from ..stats.metrics import RANKED_BY
from .references import bibtex

INPUTS = {
    "series": "the ROI time series", "images": "the 4-D images", "phenotypes": "the phenotypes",
    "site": "the site", "motion": "mean head motion",
}  # fmt: skip
SPLITS = {
    "kfold": "cross-validation, stratified by label and site",
    "loso": "leave-one-site-out cross-validation",
    "official": "the cohort's published training and test sets",
}


@dataclass(frozen=True)
class Methods:
    paragraph: str
    bibtex: str

    def __str__(self) -> str:
        return f"{self.paragraph}\n\n{self.bibtex}"


def methods(result: str | Path | Result, plugins: Iterable[str | Path] = ()) -> Methods:
    """A draft to check and edit. It knows nothing of how the series were preprocessed."""
    load_plugin_files(plugins)
    result = result if isinstance(result, Result) else Result.load(result)
    record = result.experiment
    of_data, of_model = _dataset_citations(record), _model_citations(record)
    sentences = [
        *_data(record, of_data),
        *_model(result, of_model),
        *_evaluation(result),
        *_outcome(result),
        *record.caveats,
    ]
    return Methods(" ".join(sentences), bibtex([*of_data, *of_model]))


def _dataset_citations(record: Record) -> list[str]:
    found = []
    for given in filter(None, [record.data.given, record.data.test_data]):
        with contextlib.suppress(BenchError):  # a cohort file
            found.append(resolve_part(given.partition(":")[0], "datasets").traits.citation)
    return [*dict.fromkeys(filter(None, found))]


def _model_citations(record: Record) -> list[str]:
    try:
        return describe(name_today(record)).citations if record.origin == "name" else []
    except BenchError:  # a grid's choice, or a plugin that is not loaded
        return []


def _cited(citations: list[str]) -> str:
    plain = (re.sub(r" \(doi:[^)]+\)", "", citation) for citation in citations)
    return f" ({'; '.join(plain)})" if citations else ""


def _data(record: Record, citations: list[str]) -> Iterator[str]:
    data = record.data
    source = "a simulated cohort" if data.simulated else f"the cohort {data.given or data.name}"
    cases = f"{data.positives} with {data.target}" if data.target else f"{data.positives} cases"
    yield f"We analysed {data.subjects:,} subjects ({cases}) of {source}{_cited(citations)}."
    if data.where:
        yield f"Only subjects with {' and '.join(data.where)} were included."
    if "series" in record.inputs:
        atlas = f" of the {data.atlas.upper()} atlas" if data.atlas else ""
        yield f"The time series of {data.rois} ROIs{atlas} were z-scored within each run."
    if data.permute_labels is not None:
        yield "As a null control, the labels were shuffled within each site."


def _model(result: Result, citations: list[str]) -> Iterator[str]:
    record = result.experiment
    if record.origin == "supplied":
        yield f"The scores of {record.model} were computed elsewhere, and imported."
        return
    inputs = [INPUTS[name] for name in record.inputs]
    given = f", and it read {' and '.join(inputs)}" if inputs else ""
    yield f"The model was {record.model}{_cited(citations)}{given}."
    if "phenotypes" in record.inputs:
        yield f"The phenotypes were {', '.join(record.data.phenotype_names)}."
    if record.covariates:
        yield f"It also read the covariates {', '.join(record.covariates)}."
    if grid := record.grid:
        yield f"In each fold, {' and '.join(grid.axes)} was chosen by validation {grid.choose_by}."
    elif record.recipe is not None:
        yield _training(Recipe(**record.recipe))


def _training(recipe: Recipe) -> str:
    optimizer = {"adam": "Adam", "adamw": "AdamW"}[recipe.optimizer]
    limit = "up to " if recipe.patience else ""
    kept = "the last" if recipe.keep == "last" else "that of least validation loss"
    told = {"optimizer", "lr", "weight_decay", "batch_size", "epochs", "keep", "precision"}
    settings = {"crop": recipe.crop, "patience": recipe.patience} | recipe.departures
    rest = [f"{k}={spell(v)}" for k, v in settings.items() if k not in told and v is not None]
    return (
        f"It was trained with {optimizer} (learning rate {recipe.lr:g}, weight decay "
        f"{recipe.weight_decay:g}) in batches of {recipe.batch_size} for {limit}"
        f"{counted(recipe.epochs, 'epoch')}, and the epoch kept was {kept}"
        + (f" (further settings: {', '.join(rest)})." if rest else ".")
    )


def _evaluation(result: Result) -> Iterator[str]:
    record, word = result.experiment, re.sub(r"\d*(:.*)?$", "", result.experiment.split)
    if record.data.test_data:
        yield f"It was fitted to all of that cohort, and tested on {record.data.test_data}."
    else:
        some = f"{len(result.folds)} of " if len(result.folds) < record.folds else ""
        design = SPLITS.get(word, "a custom split")
        folds = f"{some}{counted(record.folds, 'fold')}"
        yield f"It was evaluated by {design} ({record.split}, {folds})."
    if word in SPLITS or record.data.test_data:
        yield (
            "A fifth of each training set was kept for validation. Test subjects were not used "
            "in fitting."
        )
    if len(result.seeds) > 1:
        yield f"Metrics are means over {counted(len(result.seeds), 'seed')}."
    elif not record.deterministic and record.origin != "supplied":
        yield "Only one seed was run."
    yield (
        "The main metric was the AUC within site: the share of case-control pairs from the same "
        "site and fold in which the case scored higher. Its 95% interval is from a bootstrap over "
        "subjects, or families where they are known, widened to allow for the training set."
    )


def _outcome(result: Result) -> Iterator[str]:
    text = f"The AUC within site was {figure(result.metrics.auc_within_site)}"
    if (chance := result.chance) and chance.p is not None:
        low, high = figures(result.intervals[RANKED_BY] or ())
        text += f" (95% interval {low} to {high}; against chance, {p_value(chance.p)})"
    yield f"{text}."
    if null := result.null:
        yield f"With {len(null.draws)} permutations of the labels within site, {p_value(null.p)}."
    version = result.jobs[0].provenance.versions["boldbench"]
    yield f"The analysis used boldbench {version} (result {result.experiment.key[:12]})."
