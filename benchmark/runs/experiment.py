"""An experiment is a model on a cohort under a split. A job is one of its folds with one seed."""

import functools
import hashlib
import json
import platform
import re
import sys
import time
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from ...registry import BenchError, Cohort, Fold, Input, Run, State, Subjects
from ..data.source import Source
from .caveats import caveats
from .context import JobContext
from .labels import model_title
from .model import Model
from .sources import source_hash
from .store import Job, Training

# Raise this when a change to shared code moves scores, as tests/benchmark/test_protocol.py shows.
PROTOCOL = 1
AUXILIARY = "validation"  # the folder for experiments that are no result


@dataclass(frozen=True)
class Experiment:
    model: Model
    inputs: tuple[Input, ...]
    cohort: Cohort
    split: str
    folds: list[Fold]
    source: Source = field(default_factory=Source)
    auxiliary: bool = False  # if it only helps to choose among a grid

    @functools.cached_property
    def record(self) -> dict[str, Any]:
        """What is stored with each job."""
        spec, cohort, source = self.model.spec, self.cohort, self.source
        keyed = {
            "protocol": PROTOCOL,
            "model": spec.name,
            "parts": {part.word: part.arguments for part in (spec.base, *spec.parts)},
            "source": source_hash(spec),
            "recipe": self.model.recipe.method if self.model.recipe else None,
            "inputs": list(self.inputs),
            "design": design_of(cohort, self.folds),
        }
        # A cohort file is named without its folder, which belongs to one machine.
        data = {
            "name": cohort.name,
            "given": Path(source.data or "").name if source.is_file else source.data,
            "atlas": cohort.atlas,
            "simulated": cohort.simulated,
            "permute_labels": source.permute_labels,
            "subjects": len(cohort),
            "positives": cohort.positives,
            "rois": len(cohort.rois),
            "phenotypes": len(cohort.phenotypes),
            "fingerprint": cohort.fingerprint,
        }
        described = {
            "preset": spec.preset,
            "changes": self.model.changes,
            "caveats": [note for p in (spec.base, *spec.parts) for note in caveats(p, cohort)],
            "data": data,
            "split": self.split,
            "folds": len(self.folds),
        }
        return json.loads(json.dumps({"key": digest(keyed), **keyed, **described}, default=_plain))

    @property
    def title(self) -> str:
        return model_title(self.record) + " (on validation)" * self.auxiliary

    def folder(self, out: Path) -> Path:
        model = f"{slug(self.model.spec.name)}-{self.record['key'][:12]}"
        folder = out / cohort_slug(self.record) / slug(self.split)
        return folder / AUXILIARY / model if self.auxiliary else folder / model

    def run_job(self, context: JobContext) -> tuple[Job, State, Training]:
        fold, started = self.folds[context.fold], time.perf_counter()
        estimator = self.model.estimator(context)
        labelled = (*self.inputs, "labels")
        train, validation = (
            Subjects.of(self.cohort, rows, labelled) for rows in (fold.train, fold.validation)
        )
        estimator.fit(train, validation, context)
        fitted = time.perf_counter()
        scores = np.asarray(estimator.predict(Subjects.of(self.cohort, fold.test, self.inputs)))
        if scores.shape != (len(fold.test),) or not ((scores >= 0) & (scores <= 1)).all():
            raise BenchError(
                f"{self.model.spec.name} must give a probability for each of {len(fold.test)} "
                f"subjects. It gave {scores.shape}, from {scores.min()} to {scores.max()}."
            )
        provenance = {
            "fit_seconds": fitted - started,
            "predict_seconds": time.perf_counter() - fitted,
            "process_peak_bytes": _peak_bytes(),
            "networks": context.fits,
            "random": bool(context.drawn),
            "versions": versions(),
        }
        tested = [self.cohort.subjects[row] for row in fold.test]
        job = Job(
            experiment=self.record,
            fold=context.fold,
            seed=context.seed,
            provenance=provenance,
            subjects=[subject.id for subject in tested],
            sites=[subject.site for subject in tested],
            labels=[subject.label for subject in tested],
            scores=scores.astype(float).tolist(),
            motion=[subject.motion for subject in tested],
            validation_scores=vars(estimator)["validation_scores"]
            if self.model.is_network
            else None,
        )
        known, source = (
            [self.cohort.subjects[r] for r in (*fold.train, *fold.validation)],
            self.source,
        )
        training = Training(
            rois=list(self.cohort.rois),
            phenotypes=list(self.cohort.phenotypes),
            subjects=[subject.id for subject in known],
            scans=[scan_mark(run) for subject in known for run in subject.runs],
            data=source.data,
            data_dir=source.data_dir,
            atlas=source.atlas,
        )
        return job, estimator.state(), training


def scan_mark(run: Run) -> str:
    """A hash of where some ROIs rise in the first frames, which survives rescaling and cutting."""
    rises = np.diff(run.series[:33, :: max(run.series.shape[1] // 8, 1)], axis=0) > 0
    telling = np.packbits(rises) if rises.sum() >= 32 else np.ascontiguousarray(run.series)
    return hashlib.sha256(telling.data).hexdigest()[:12]


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=_plain).encode()).hexdigest()


def design_of(cohort: Cohort, folds: list[Fold]) -> str:
    """Results are comparable only where this is the same."""
    return digest([cohort.fingerprint, [(f.train, f.validation, f.test) for f in folds]])


def cohort_slug(record: dict[str, Any]) -> str:
    data = record["data"]
    null = None if data["permute_labels"] is None else f"null{data['permute_labels']}"
    return slug("-".join(filter(None, [data["name"], data["atlas"], null])))


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)


def slug(name: str) -> str:
    """Safe as a folder's name on any system. The key beside it keeps names apart."""
    return re.sub(r"[^A-Za-z0-9+=,_-]", "_", name)[:80]


@functools.cache
def versions() -> dict[str, str]:
    names = ("boldbench", "numba", "numpy", "scikit-learn", "torch", "triton")
    found = {d.name: d.version for name in names for d in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **found}


def _peak_bytes() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
