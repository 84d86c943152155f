"""The work of one job: fit on a fold's training subjects, and score its test subjects."""

import contextlib
import dataclasses
import functools
import platform
import sys
import time
from collections.abc import Iterator
from importlib import metadata

import numpy as np

from ...registry import BenchError, Estimator, State, Subjects
from ...registry.memory import memory_left
from ...registry.protocols import Trainer
from ...registry.reuse import reusing
from .context import JobContext
from .experiment import Experiment, SplitCohort
from .null import Shuffler
from .record import Record
from .store import FinishedJob, Provenance, Training


def fit_and_score(experiment: Experiment, context: JobContext) -> tuple[FinishedJob, State]:
    record = experiment.record  # before the fit, which may change what a plugin refers to
    data, started = experiment.data, time.perf_counter()
    fold = data.folds[context.fold]
    train, validation = (experiment.subjects(rows, True) for rows in (fold.train, fold.validation))
    test, validation_scores = experiment.subjects(fold.test), None
    with _naming_memory_errors(record.model):
        if experiment.draws is None:
            estimator = experiment.model.estimator(context)
            estimator.fit(train, validation, context)
            fitted = time.perf_counter()
            scores = _scores(estimator, test, record.model)
            validation_scores = (
                estimator.validation_scores if isinstance(estimator, Trainer) else None
            )
        else:
            drawn = _null_scores(experiment, context, train, validation, test)
            fitted, scores = time.perf_counter(), drawn[0]
    fit_seconds = fitted - started + sum(context.resumed_seconds)
    provenance = Provenance(
        fit_seconds, time.perf_counter() - fitted, _peak_bytes(), context.fits, versions()
    )
    job = finished_job(record, data, context.fold, context.seed, scores, provenance)
    state = State({"scores": np.array(drawn)}) if experiment.draws else estimator.state()
    return dataclasses.replace(job, validation_scores=validation_scores), state


def finished_job(
    record: Record,
    data: SplitCohort,
    fold: int,
    seed: int,
    scores: list[float],
    provenance: Provenance,
) -> FinishedJob:
    rows = data.folds[fold].test
    tested = [data.cohort.subjects[row] for row in rows]
    return FinishedJob(
        experiment=record,
        fold=fold,
        seed=seed,
        provenance=provenance,
        subjects=[subject.id for subject in tested],
        sites=[subject.site for subject in tested],
        labels=[subject.label for subject in tested],
        scores=scores,
        motion=[subject.motion for subject in tested],
        validation_scores=None,
        families=[data.families[row] for row in rows],
        matches=[data.cohort.matches[row] for row in rows],
    )


def _null_scores(
    experiment: Experiment,
    context: JobContext,
    train: Subjects,
    validation: Subjects,
    test: Subjects,
) -> list[list[float]]:
    """The test subjects' scores, from a fit to each draw of shuffled labels."""
    fold, shuffled, found = experiment.data.folds[context.fold], Shuffler(experiment.data), []
    with reusing():
        for labels in map(shuffled, experiment.draws or ()):
            estimator = experiment.model.estimator(context)
            estimator.fit(
                train.with_labels(labels[[*fold.train]]),
                validation.with_labels(labels[[*fold.validation]]),
                context,
            )
            found.append(_scores(estimator, test, experiment.record.model))
    return found


def training_of(data: SplitCohort, fold: int, images: bool = False) -> Training:
    cohort, rows = data.cohort, (*data.folds[fold].train, *data.folds[fold].validation)
    known, test = [cohort.subjects[row] for row in rows], data.request.test
    values = {n: {s.phenotypes[n] for s in known if n in s.phenotypes} for n in cohort.phenotypes}
    return Training(
        rois=list(cohort.rois),
        phenotypes=list(cohort.phenotypes),
        subjects=[subject.id for subject in known],
        data=data.request.data,
        data_dir=data.request.data_dir,
        atlas=data.request.atlas,
        test_data=test.data if test else None,
        test_data_dir=test.data_dir if test else None,
        excerpts=[excerpt for row in rows for excerpt in data.excerpts[row]],
        images=[image.digest for subject in known for image in subject.images] if images else [],
        levels={name: list(words) for name, words in cohort.levels.items()},
        codes={name: sorted(own) for name, own in values.items() if len(own) == 2},
    )


@functools.cache
def versions() -> dict[str, str]:
    names = ("boldbench", "numba", "numpy", "scikit-learn", "torch", "triton")
    found = {d.name: d.version for name in names for d in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **found}


def _scores(estimator: Estimator, subjects: Subjects, name: str) -> list[float]:
    scores = np.asarray(estimator.predict(subjects))
    if scores.shape != (len(subjects),) or not ((scores >= 0) & (scores <= 1)).all():
        raise BenchError(
            f"{name} must give a probability for each of {len(subjects)} subjects. "
            f"It gave {scores.shape}, from {scores.min()} to {scores.max()}."
        )
    return scores.astype(float).tolist()


@contextlib.contextmanager
def _naming_memory_errors(name: str) -> Iterator[None]:
    """For what no estimate foresaw. torch's allocators raise a RuntimeError."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        said = str(error).partition("\n")[0]
        if isinstance(error, RuntimeError) and not any(
            words in said for words in ("allocate memory", "out of memory")
        ):
            raise
        raise BenchError(
            f"{name} ran out of memory, with {memory_left() / 1e9:.1f} GB left to this process "
            f"({said}). Try a smaller model, batch_size or atlas."
        ) from error


def _peak_bytes() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
