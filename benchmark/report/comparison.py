"""`bench compare`: two models on the same test, from stored or published scores."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard, Unpack

from ...registry import BenchError, Cohort, load_plugin_files, suggest
from ...registry.paths import user_path
from ..data.request import CohortOptions, CohortRequest
from ..output.drawing import BLUE, GREY, new_figure, short
from ..output.notebook import frame, html
from ..output.tables import Table
from ..output.words import figure, p_value, signed_range
from ..runs.experiment import Experiment, SplitCohort
from ..runs.key import unchecked_note
from ..runs.model import Model
from ..runs.result import Result
from ..stats.held_out import HeldOut
from ..stats.metrics import METRICS, RANKED_BY
from ..stats.resampling import Bootstrap, Estimate
from ..stats.significance import NO_VERDICT, Difference, against_chance, difference
from .entries import Entry
from .lookup import Found, at_path, by_name, is_path, is_stored, note_changed_plugins, unregistered

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, repr=False)
class Comparison:
    entries: tuple[Entry, Entry]
    held_out: HeldOut
    metric: str  # the one that the verdict is on
    notes: list[str]

    @functools.cached_property
    def estimates(self) -> dict[str, tuple[Estimate, Estimate]]:
        """Of each metric that is defined."""
        first, second = map(Bootstrap(self.held_out).estimates, (e.matrix for e in self.entries))
        return {name: (a, b) for name in METRICS if (a := first[name]) and (b := second[name])}

    @functools.cached_property
    def differences(self) -> dict[str, Difference]:
        """The first model less the second."""
        shared = self.entries[0].shares_seeds(self.entries[1])
        found = {name: difference(*pair, shared) for name, pair in self.estimates.items()}
        if single := [entry.record.title for entry in self.entries if entry.lacks_seeds]:
            why = (
                f"one seed of {' and of '.join(single)} cannot show how much of that is due "
                "to the seed. Run two or more"
            )
            if any(e.lacks_seeds and e.record.origin == "supplied" for e in self.entries):
                why += ", or import it with --deterministic if its scores do not depend on a seed"
            for name, one in found.items():
                found[name] = dataclasses.replace(
                    one, p=None, why_no_verdict=one.why_no_verdict or why
                )
        return found

    @functools.cached_property
    def against_chance(self) -> list[Difference]:
        """Each model's AUC within site, less one half, if that is defined."""
        return [*map(against_chance, self.estimates.get(RANKED_BY, ()))]

    @property
    def difference(self) -> Difference:
        return self.differences[self.metric]

    @property
    def significant(self) -> bool | None:
        """None where there is no verdict."""
        return self.difference.significant

    @property
    def verdict(self) -> str:
        found, (first, second) = self.difference, (entry.record.title for entry in self.entries)
        interval = f" (95% interval {signed_range(found.interval)})" if found.interval else ""
        text = f"The difference in {METRICS[self.metric]} is {found.value:+.3f}{interval}. "
        if found.p is None:
            return f"{text}There is {NO_VERDICT}: {found.why_no_verdict}."
        if found.significant:
            text += f"{first} is {found.verdict} than {second} ({p_value(found.p)})."
        else:
            text += f"Verdict: {found.verdict} ({p_value(found.p)})."
        return text + (
            " The smallest difference that this cohort could detect between them, with 80% "
            f"power, is {found.detectable:.3f}."
        )

    @property
    def table(self) -> Table:
        rows = [
            [
                METRICS[name],
                *(figure(e.value) for e in self.estimates[name]),
                f"{one.value:+.3f}",
                signed_range(one.interval),
            ]
            for name, one in self.differences.items()
        ]
        return Table(["", "A", "B", "A − B", "95% interval"], rows)

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each metric."""
        rows = [
            (
                name,
                *(e.value for e in self.estimates[name]),
                one.value,
                *(one.interval or (None, None)),
                one.p,
            )
            for name, one in self.differences.items()
        ]
        columns = ["metric", "a", "b", "difference", "low", "high", "p"]
        return frame(rows, columns).set_index("metric").astype(float)

    def plot(self) -> Any:
        """A matplotlib figure of each difference, with its interval."""

        def draw(canvas: Any) -> None:
            axes, table = canvas.subplots(), self.to_frame()
            names = [METRICS[name] for name in table.index]
            axes.axvline(0, color=GREY, linewidth=1)
            axes.hlines(names, table.low, table.high, color=BLUE)
            axes.plot(table.difference, names, "o", color=BLUE)
            axes.invert_yaxis()
            first, second = (short(entry.record.title) for entry in self.entries)
            axes.set(title=f"A: {first}\nB: {second}", xlabel="A − B, with its 95% interval")

        return new_figure((6, 3.4), draw)

    def __repr__(self) -> str:
        first, second = (entry.record.title for entry in self.entries)
        found = self.difference
        return f"<Comparison of {first} with {second}: {found.value:+.3f}, {found.verdict}>"

    def _repr_html_(self) -> str:
        first, second = (entry.record for entry in self.entries)
        lines = [self.verdict, *first.caveats, *second.caveats, *self.notes]
        return html(f"A: {first.title}. B: {second.title}. On {first.place}.", self.table, lines)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        record, found = self.entries[0].record, self.difference
        return {
            "a": self._side(0),
            "b": self._side(1),
            "data": dataclasses.asdict(record.data),
            "split": record.split,
            "subjects": len(self.held_out.people),
            "metric": self.metric,
            "difference": found.value,
            "interval": found.interval,
            "p": found.p,
            "detectable": found.detectable,
            "significant": self.significant,
            "mark": found.verdict,
            "verdict": self.verdict,
            "notes": self.notes,
            "differences": {
                name: {"difference": one.value, "interval": one.interval}
                for name, one in self.differences.items()
            },
        }

    def _side(self, index: int) -> dict[str, Any]:
        entry = self.entries[index]
        chance = self.against_chance[index] if self.against_chance else None
        return {
            "model": entry.record.model,
            "changes": entry.record.changes,
            "inputs": entry.record.inputs,
            "caveats": entry.record.caveats,
            "seeds": entry.seeds,
            "metrics": {name: pair[index].value for name, pair in self.estimates.items()},
            "chance": chance.chance_verdict if chance else NO_VERDICT,
            "chance_p": chance.p if chance else None,
        }


def compare(
    first: object,
    second: object,
    data: str | Path | Cohort | None = None,
    *,
    split: str | None = None,
    recipe: Mapping[str, object] | None = None,
    phenotypes: bool = True,
    metric: str = RANKED_BY,
    out: str | Path = "results",
    leaderboards: str | Path = "leaderboards",
    plugins: Iterable[str | Path] = (),
    **options: Unpack[CohortOptions],
) -> Comparison:
    """Each is a model as `run` takes it, a Result or its folder, or a published file of scores.

    A model is looked for among the results in `out`, and among the published `leaderboards`.
    Without `data`, it is sought on the other's cohort and split. Nothing is trained.
    """
    if metric not in METRICS:
        raise BenchError(f"There is no metric {metric!r}. {suggest(metric, METRICS)}")
    load_plugin_files(plugins)
    out, leaderboards = user_path(out), user_path(leaderboards)
    paths = [at_path(given) if _is_path(given) else None for given in (first, second)]
    result = next((found.result for found in paths if found and found.result), None)

    @functools.cache
    def divided(split: str | None) -> SplitCohort:
        if data is not None or result is None:
            return SplitCohort.of(
                CohortRequest.of("demo" if data is None else data, **options), split
            )
        if result.data and split in (None, result.data.split):
            return result.data
        return SplitCohort.of(
            result.request(None, options.get("data_dir")), split or result.experiment.split
        )

    def find(given: object) -> Found:
        try:
            model = Model.named(given)
        except BenchError:
            named = isinstance(given, str) and is_stored(given, out, leaderboards)
            if named and (found := unregistered(str(given), divided(split), out, leaderboards)):
                return found
            raise
        model = model.updated({k: v for k, v in (recipe or {}).items() if model.has(k)})
        allowed = phenotypes or "phenotypes" in model.needs  # as `pheno` does
        return by_name(Experiment.of(model, divided(split), allowed), out, leaderboards)

    one, other = paths[0] or find(first), paths[1] or find(second)
    notes = [*one.notes, *other.notes, *note_changed_plugins(one.entry.record, other.entry.record)]
    if one.held_out is None and other.held_out is None:
        one = one.on(divided(one.entry.record.split))
    held_out = _common_test(one, other)
    comparison = Comparison(
        (one.entry, other.entry), held_out, metric, notes + _notes(one, other, held_out)
    )
    if metric not in comparison.estimates:
        raise BenchError(f"The {METRICS[metric]} is undefined here. Choose another --metric.")
    return comparison


def _is_path(given: object) -> TypeGuard[str | Path | Result]:
    return is_path(given) if isinstance(given, str) else isinstance(given, Path | Result)


def _common_test(one: Found, other: Found) -> HeldOut:
    first, second = one.entry.record, other.entry.record
    tests = [found.held_out for found in (one, other) if found.held_out]
    same = first.same_test(second) or (first.tested is not None and first.tested == second.tested)
    if len(tests) == 2:  # format 1 has no hash of its test, but its results have the people
        same = tests[0].same_people(tests[1]) and (same or not (first.test and second.test))
    if not (
        same and tests and {len(tests[0].label)} == {f.entry.matrix.shape[1] for f in (one, other)}
    ):
        places = [
            f"{r.label} is on {r.place}, with {r.data.subjects} subjects and the test "
            f"{r.test or r.design[:16]}"
            for r in (first, second)
        ]
        raise BenchError(
            "A comparison needs the same subjects and folds, with the same labels, sites and "
            f"families, from --data or from a stored result. {'; '.join(places)}."
        )
    return max(tests, key=lambda test: test.detail)


def _notes(one: Found, other: Found, held_out: HeldOut) -> list[str]:
    first, second = one.entry.record, other.entry.record
    notes = [*filter(None, map(unchecked_note, (first, second)))]
    if differing := first.differing_inputs(second):
        sources = (f"{r.data.title}, fingerprint {r.data.fingerprint}" for r in (first, second))
        notes.append(
            f"The {' and '.join(differing)} differ between the two, though the test is the "
            f"same: {' against '.join(sources)}. Some of the difference may come from the "
            "data."
        )
    if first.tested == second.tested and first.test != second.test and first.tested:
        notes.append(
            f"They were trained on different subjects: {first.trained} and {second.trained} "
            "in each fold."
        )
    if not held_out.knows_families:
        notes.append(
            "These results were stored without their families, so relatives count as independent. "
            "If the cohort has any, compare them by name, with --data."
        )
    return notes
