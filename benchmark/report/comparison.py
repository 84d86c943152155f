"""`bench compare`: two models on the same subjects, from stored or published scores."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...registry import BenchError, Cohort, load_plugin_file, suggest
from ...registry.paths import user_path
from ..data.loading import load_cohort, split_cohort
from ..runs.experiment import Experiment, slug
from ..runs.labels import cohort_title, model_title
from ..runs.model import Model
from ..runs.result import Result
from ..stats.resampling import LEVEL, METRICS, Bootstrap, Difference, Estimate, difference
from .entries import SCORES, Design, Entry, from_result
from .summary import RANKED_BY, lacks_seeds, share_seeds

NAMES = dict(
    zip(
        METRICS,
        ("AUC within site", "AUC", "accuracy", "balanced accuracy", "sensitivity", "specificity"),
        strict=True,
    )
)


@dataclass(frozen=True)
class Comparison:
    entries: tuple[Entry, Entry]
    design: Design = dataclasses.field(repr=False)
    metric: str  # the one that the verdict is on

    @functools.cached_property
    def estimates(self) -> dict[str, tuple[Estimate, Estimate]]:
        """Of each metric that is defined."""
        first, second = map(Bootstrap(self.design).estimates, (e.matrix for e in self.entries))
        return {name: (a, b) for name in METRICS if (a := first[name]) and (b := second[name])}

    @functools.cached_property
    def differences(self) -> dict[str, Difference]:
        """The first model less the second."""
        shared = share_seeds(*self.entries)
        return {name: difference(*pair, shared) for name, pair in self.estimates.items()}

    @property
    def difference(self) -> Difference:
        return self.differences[self.metric]

    @property
    def significant(self) -> bool | None:
        """None where there is no verdict."""
        return None if any(map(lacks_seeds, self.entries)) else self.difference.p < LEVEL

    @property
    def verdict(self) -> str:
        found, names = self.difference, [model_title(entry.record) for entry in self.entries]
        span = "{:+.3f} (95% interval {:+.3f} to {:+.3f})".format(found.value, *found.interval)
        text = f"The difference in {NAMES[self.metric]} is {span}. "
        if self.significant is None:
            single = [n for n, e in zip(names, self.entries, strict=True) if lacks_seeds(e)]
            return text + (
                f"There is no verdict: one seed of {' and of '.join(single)} cannot show how much "
                "of that is the seed's. Run two or more."
            )
        p = "p < 0.001" if found.p < 0.001 else f"p = {found.p:.3f}"
        if self.significant:
            text += f"It can be told from zero ({p}): {names[found.value < 0]} is better."
        else:
            text += f"It cannot be told from zero ({p})."
        return text + (
            f" The smallest difference that this cohort could detect between them, four times in "
            f"five, is {found.detectable:.3f}."
        )

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""

        def side(index: int) -> dict[str, Any]:
            entry = self.entries[index]
            shown = {key: entry.record[key] for key in ("model", "changes", "inputs", "caveats")}
            metrics = {name: pair[index].value for name, pair in self.estimates.items()}
            return shown | {"seeds": entry.seeds, "metrics": metrics}

        record, found = self.entries[0].record, self.difference
        return {
            "a": side(0),
            "b": side(1),
            "data": record["data"],
            "split": record["split"],
            "metric": self.metric,
            "difference": found.value,
            "interval": found.interval,
            "p": None if self.significant is None else found.p,
            "detectable": found.detectable,
            "significant": self.significant,
            "verdict": self.verdict,
            "differences": {
                name: {"difference": one.value, "interval": one.interval}
                for name, one in self.differences.items()
            },
        }


def compare(
    first: str | Path | Result,
    second: str | Path | Result,
    data: str | Path | Cohort = "demo",
    *,
    data_dir: str | Path | None = None,
    atlas: str | None = None,
    split: str | None = None,
    recipe: Mapping[str, object] | None = None,
    phenotypes: bool = True,
    metric: str = RANKED_BY,
    out: str | Path = "results",
    leaderboards: str | Path = "leaderboards",
    plugins: Iterable[str | Path] = (),
) -> Comparison:
    """Each is a model's name, a Result or its folder, or a published file of scores.

    A name is looked for among the results in `out`, and among the published `leaderboards`.
    Nothing is trained.
    """
    if metric not in METRICS:
        raise BenchError(f"There is no metric {metric!r}. {suggest(metric, METRICS)}")
    for file in plugins:
        load_plugin_file(file)
    cohort = functools.cache(lambda: load_cohort(data, data_dir, atlas))
    entries, design = [], None
    for given in (first, second):
        if isinstance(given, str) and not _is_path(given):
            model = Model.named(given)
            model = model.updated({k: v for k, v in (recipe or {}).items() if model.has(k)})
            name, folds = split_cohort(cohort(), split)
            allowed = (
                phenotypes or "phenotypes" in model.spec.base.create().needs
            )  # as `pheno` does
            wanted = Experiment(model, model.inputs(cohort(), allowed), cohort(), name, folds)
            entries.append(_find(wanted, user_path(out), user_path(leaderboards)))
            design = Design.of_cohort(cohort(), folds)
        elif not isinstance(given, Result) and Path(given).suffix == ".json":
            entries.append(Entry.read(Path(given)))
        else:
            entry, design = _whole(given if isinstance(given, Result) else Result.load(given))
            entries.append(entry)
    design = design or Design.of_cohort(
        cohort(), split_cohort(cohort(), entries[0].record["split"])[1]
    )
    if {entry.record["design"] for entry in entries} != {design.key}:
        places = [
            f"{e.label} is on {cohort_title(e.record)}, fingerprint "
            f"{e.record['data']['fingerprint']}, split {e.record['split']}"
            for e in entries
        ]
        raise BenchError(
            f"A comparison needs the same subjects and folds, and their labels from --data or "
            f"from a stored result. {'; '.join(places)}."
        )
    comparison = Comparison((entries[0], entries[1]), design, metric)
    if metric not in comparison.estimates:
        raise BenchError(f"The {NAMES[metric]} is undefined here. Choose another --metric.")
    return comparison


def _is_path(given: str) -> bool:
    """A name has a slash only in a value, after a colon."""
    return any(sign in given.partition(":")[0] for sign in "/\\.-")


def _whole(result: Result) -> tuple[Entry, Design]:
    if found := from_result(result):
        return found
    raise BenchError(f"No seed of {result.model} has all its folds. Run the rest first.")


def _find(wanted: Experiment, out: Path, leaderboards: Path) -> Entry:
    """The result with this very key, or else the only one of this model that could be meant."""
    record, found = wanted.record, dict[str, tuple[Entry, Path]]()
    pattern, unfinished = f"{slug(record['model'])}-*", None
    for path in sorted(leaderboards.glob(f"*/{SCORES}/{pattern}.json")):
        entry = Entry.read(path)
        found[entry.key] = entry, path
    for folder in sorted(out.glob(f"*/*/{pattern}")):
        if any(folder.glob("fold*-seed*")):
            if whole := from_result(result := Result.load(folder)):
                entry = whole[0]
                found[entry.key] = entry.joined(found.get(entry.key, (entry,))[0]), folder
            elif result.experiment["key"] == record["key"]:
                unfinished = result
    if record["key"] in found:
        return found[record["key"]][0]
    if unfinished:
        _whole(unfinished)

    def meant(other: dict[str, Any]) -> bool:
        alike = all(other[key] == record[key] for key in ("model", "design"))
        allowed = {*other["inputs"]} <= {*record["inputs"]}
        return alike and allowed and record["changes"].items() <= other["changes"].items()

    near = [(entry, path) for entry, path in found.values() if meant(entry.record)]
    if len(near) > 1:
        choices = "".join(f"\n  {path}: {model_title(entry.record)}" for entry, path in near)
        raise BenchError(f"{record['model']} has several results. Give the path of one:{choices}")
    if not near:
        raise BenchError(
            f"Neither {out} nor {leaderboards} has {wanted.title} on {wanted.cohort.title}, split "
            f"{wanted.split}. Run it first with `bench run`, or name its cohort with --data."
        )
    return near[0][0]
