"""`bench folds` and `bench import`: the folds go out to other code, and its scores come back."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ...registry import BenchError, Cohort, State, load_plugin_files, resolve
from ...registry.io import Row, Sheet, id_key, read_sheet
from ...registry.io.sheets import sheet_of
from ...registry.io.writing import save_file
from ...registry.naming.names import WORD
from ...registry.paths import user_path
from ..data.request import CohortOptions, CohortRequest
from ..data.twins import refuse_shared_scans
from ..output.notebook import frame
from ..output.tables import csv_text
from ..output.words import counted
from .experiment import SplitCohort, result_folder
from .fitting import finished_job, training_of
from .formats import digest
from .key import PROTOCOL
from .record import Record
from .result import Result
from .store import Provenance, job_folder, save_job

if TYPE_CHECKING:
    import pandas

SUPPLIED = "The scores of {} were supplied, and not run here, so nothing shows how it was fitted."
SHOWN = 3

Scores = dict[int, dict[tuple[str, int], float]]  # by seed, and then by a subject's key and fold


def export_folds(
    data: str | Path | Cohort = "demo",
    out: str | Path | None = None,
    *,
    split: str | None = None,
    plugins: Iterable[str | Path] = (),
    **options: Unpack[CohortOptions],
) -> "pandas.DataFrame":
    """Each subject's role in each fold: train, validation or test. `out` is a CSV file to write."""
    divided = _divided(data, split, plugins, options)
    rows = [
        (divided.cohort.subjects[row].id, number, role)
        for number, fold in enumerate(divided.folds)
        for row, role in sorted((row, role) for role, own in vars(fold).items() for row in own)
    ]
    header = ("subject", "fold", "role")
    if out is not None:
        content, path = csv_text([header, *rows]).encode(), user_path(out)
        if path.is_file() and not path.read_bytes().startswith(b"subject,fold,role\n"):
            raise BenchError(
                f"{path} is not a file of folds, and would be lost. Give another --out."
            )
        save_file(path, content)
    return frame(rows, header)


def import_scores(
    scores: Any,
    name: str,
    data: str | Path | Cohort = "demo",
    *,
    split: str | None = None,
    phenotypes: bool = False,
    deterministic: bool = False,
    out: str | Path = "results",
    plugins: Iterable[str | Path] = (),
    **options: Unpack[CohortOptions],
) -> Result:
    """A result from a file or a DataFrame of subject, fold, score, and optionally seed.

    `phenotypes` says that the model read them, and `deterministic` that no seed could move it.
    """
    load_plugin_files(plugins)
    _check_name(name)
    in_file = isinstance(scores, str | Path)
    columns = ["subject", "fold", "score"]
    sheet = read_sheet(user_path(scores), columns) if in_file else sheet_of(scores, "the scores")
    given, divided = _read(sheet), _divided(data, split, (), options)
    keys = [id_key(subject.id) for subject in divided.cohort.subjects]
    tested = [
        [(keys[row], number) for row in fold.test] for number, fold in enumerate(divided.folds)
    ]
    for seed, own in given.items():
        if problems := [*_differences(own, tested, divided)]:
            where = f"seed {seed} of {sheet.path}" if len(given) > 1 else sheet.path
            start = f"The rows of {where} are not those that {divided.split} tests:"
            advice = "`bench folds`, with the same options, writes the folds to use."
            raise BenchError("\n  ".join([start, *problems, advice]))

    by_job = {
        (seed, fold): [own[key] for key in rows]
        for seed, own in given.items()
        for fold, rows in enumerate(tested)
    }
    record = _record(name, divided, phenotypes, deterministic, sorted(by_job.items()))
    folder = result_folder(record.parent(user_path(out)), name, record)
    for (seed, fold), own_scores in by_job.items():
        job = finished_job(record, divided, fold, seed, own_scores, Provenance(0, 0, None, [], {}))
        save_job(job_folder(folder, fold, seed), job, State(), training_of(divided, fold))
    result = Result.of(record, folder, divided, sorted(given), range(len(tested)))
    result.write_files()
    return result


def _divided(
    data: str | Path | Cohort,
    split: str | None,
    plugins: Iterable[str | Path],
    options: CohortOptions,
) -> SplitCohort:
    load_plugin_files(plugins)
    divided = SplitCohort.of(CohortRequest.of(data, **options), split)
    refuse_shared_scans(divided.cohort, divided.folds)
    return divided


def _check_name(name: str) -> None:
    if not WORD.fullmatch(name) or len(name) > 60:
        raise BenchError(f"A name is a letter, then up to 59 letters, digits or _. Got {name!r}.")
    with contextlib.suppress(BenchError):
        resolve(name)
        name = ""
    if not name:
        raise BenchError("That name belongs to an installed model. Choose another for your scores.")


def _read(sheet: Sheet) -> Scores:
    found: Scores = defaultdict(dict)
    for row in sheet.rows:
        if sheet.has("role") and row["role"].lower() != "test":  # as in a file of folds
            continue
        seed = _whole(row, "seed") if sheet.has("seed") else 0
        key, score = (
            (id_key(row["subject"].removeprefix("'")), _whole(row, "fold")),
            row.number("score"),
        )
        if not 0 <= score <= 1:
            raise row.wrong("score", "It should be the probability of being a case, from 0 to 1.")
        if key in found[seed]:
            raise row.wrong("subject", "An earlier row has the same subject, fold and seed.")
        found[seed][key] = score
    if not found:
        raise BenchError(f"{sheet.path} has no score of a tested subject.")
    return found


def _whole(row: Row, column: str) -> int:
    if not (0 <= (number := row.number(column)) < 2**32 and number.is_integer()):
        raise row.wrong(column, "It should be a whole number, from 0.")
    return int(number)


def _differences(
    given: dict[tuple[str, int], float], tested: list[list[tuple[str, int]]], data: SplitCohort
) -> Iterator[str]:
    ids = {id_key(subject.id): subject.id for subject in data.cohort.subjects}
    wanted = {key for fold in tested for key in fold}
    if {(subject, fold - 1) for subject, fold in given} == wanted:
        yield "Its folds are numbered from 1, and the test's from 0."
        return
    extra = given.keys() - wanted
    kinds = {
        "for someone who is not in the cohort": {key for key in extra if key[0] not in ids},
        "for a fold that does not test that subject": {key for key in extra if key[0] in ids},
        "lacking": wanted - given.keys(),
    }
    for what, keys in kinds.items():
        if keys:
            some = (f"{ids.get(key, key)} in fold {fold}" for key, fold in sorted(keys)[:SHOWN])
            yield f"{counted(len(keys), 'score')} {what}, such as {', '.join(some)}."


def _record(
    name: str, data: SplitCohort, phenotypes: bool, deterministic: bool, scores: object
) -> Record:
    inputs = ["phenotypes"] * phenotypes + ["series"]
    key = digest([name, inputs, deterministic, data.test, scores])
    bare = Record(
        key=key,
        protocol=PROTOCOL,
        model=name,
        parts={},
        recipe=None,
        inputs=inputs,
        design=data.design,
        preset=None,
        changes={},
        caveats=[SUPPLIED.format(name)],
        data=data.record,
        split=data.split,
        folds=len(data.folds),
        deterministic=deterministic,
        origin="supplied",
    )
    return data.completed(bare)
