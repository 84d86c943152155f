"""An experiment is a model on a cohort under a split. `Experiment.of` is the one way to make it."""

import dataclasses
import functools
import json
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...registry import BenchError, Cohort, Fold, Input, Subjects
from ...registry.naming.discovery import UNNAMED
from ...registry.naming.parts import resolve_part
from ..data import same_scan
from ..data.giveaways import refuse_giveaways
from ..data.images import check_images
from ..data.loading import load, split_cohort
from ..data.request import CohortRequest
from ..data.twins import families, refuse_shared_scans
from ..output.words import slug
from ..stats.held_out import HeldOut
from .caveats import caveats
from .format1 import former_key
from .formats import digest, plain
from .key import PROTOCOL, identify, result_key
from .model import Model
from .record import IMAGING, CohortRecord, Record
from .store import JOB_FILE, load_job

VALIDATION, PERMUTATIONS = AUXILIARY = "validation", "permutations"  # folders that hold no result


@dataclass(frozen=True, eq=False)
class SplitCohort:
    """A loaded cohort and its folds. The experiments on it share its hashes."""

    request: CohortRequest
    cohort: Cohort
    split: str
    folds: list[Fold] = field(repr=False)

    @classmethod
    def of(
        cls,
        request: CohortRequest,
        split: str | Sequence[Fold] | None,
        cohort: Cohort | None = None,
    ) -> "SplitCohort":
        """`cohort` is what the request gives, if that has been loaded already."""
        if isinstance(split, str):
            resolve_part(split, "splits")  # a slip is refused before the wait for the data
        cohort = cohort or load(request)
        if (
            request.test
            and isinstance(split, str)
            and not resolve_part(split, "splits").traits.published
        ):
            raise BenchError(f"--test-data says who is tested, so it takes no --split {split}.")
        return cls(request.absolute(), cohort, *split_cohort(cohort, split))

    @functools.cached_property
    def families(self) -> list[str]:
        return families(self.cohort)

    @functools.cached_property
    def excerpts(self) -> list[list[str]]:
        """Of each subject's runs."""
        runs = (subject.runs for subject in self.cohort.subjects)
        return [[same_scan.as_text(same_scan.excerpt(run)) for run in own] for own in runs]

    @functools.cached_property
    def held_out(self) -> HeldOut:
        return HeldOut.of(
            (s.id, index, self.families[row], s.label, s.site, s.motion, self.cohort.matches[row])
            for index, fold in enumerate(self.folds)
            for row in fold.test
            for s in [self.cohort.subjects[row]]
        )

    @functools.cached_property
    def test(self) -> str:
        return digest([self._people, self.families, self._rows])[:16]

    @functools.cached_property
    def tested(self) -> str:
        return digest([self._people, self.families, [fold.test for fold in self.folds]])[:16]

    @property
    def trained(self) -> int:
        return round(statistics.fmean(len(f.train) + len(f.validation) for f in self.folds))

    @functools.cached_property
    def design(self) -> str:
        return digest([self.cohort.fingerprint, self._rows])

    @functools.cached_property
    def record(self) -> CohortRecord:
        cohort, test = self.cohort, self.request.test
        return CohortRecord(
            name=cohort.name,
            given=self.request.given,
            atlas=cohort.atlas,
            simulated=cohort.simulated,
            permute_labels=self.request.permute_labels,
            subjects=len(cohort),
            positives=cohort.positives,
            rois=len(cohort.rois),
            phenotypes=len(cohort.phenotypes),
            fingerprint=cohort.fingerprint,
            phenotype_names=list(cohort.phenotypes),
            public_labels=cohort.public_labels,
            where=list(self.request.where),
            target=self.request.target,
            test_data=None if test is None else test.made.name if test.made else test.given,
            same_rois=self.request.same_rois,
            match=cohort.matched_on,
        )

    def is_test_of(self, record: Record) -> bool:
        return record.test == self.test if record.test else record.design == self.design

    def completed(self, record: Record) -> Record:
        """A record of this test, with the hashes that format 1 lacks."""
        contents = record.contents or {n: self.cohort.content_hash(n) for n in record.inputs}
        return dataclasses.replace(
            record,
            test=self.test,
            contents=contents,
            tested=self.tested,
            trained=self.trained,
            data=dataclasses.replace(record.data, match=self.cohort.matched_on),
        )

    @property
    def _people(self) -> list[object]:
        return [(subject.id, subject.label, subject.site) for subject in self.cohort.subjects]

    @property
    def _rows(self) -> list[object]:
        return [(fold.train, fold.validation, fold.test) for fold in self.folds]


@dataclass(frozen=True)
class Experiment:
    model: Model
    inputs: tuple[Input, ...]
    data: SplitCohort
    auxiliary: bool = False  # if it only helps to choose among a grid
    draws: range | None = None  # of a permutation test, where it fits shuffled labels instead

    @classmethod
    def of(
        cls, model: Model, data: SplitCohort, phenotypes: bool = True, allow_leaks: bool = False
    ) -> "Experiment":
        """Refuses inputs that would give the answer away. Only the audit allows them."""
        inputs, covariates = model.inputs(data.cohort, phenotypes), model.covariates(data.cohort)
        if not allow_leaks:
            refuse_giveaways(data.cohort, inputs, [n for own in covariates.values() for n in own])
            if "images" in inputs:
                check_images(data.cohort)
            if IMAGING.intersection(inputs):
                refuse_shared_scans(data.cohort, data.folds)
        return cls(model, inputs, data)

    @functools.cached_property
    def record(self) -> Record:
        model, data = self.model, self.data
        parts = model.spec.base, *model.spec.parts
        arguments = json.loads(json.dumps({p.word: p.arguments for p in parts}, default=plain))
        plugins = {part.word: identify(part.factory) for part in parts}
        kernels = {name: identify(kernel) for name, kernel in model.foreign_kernels().items()}
        covariates = model.covariates(data.cohort)
        contents = contents_of(data.cohort, self.inputs, covariates)
        record = Record(
            key=result_key(arguments, plugins, kernels, model.keyed_recipe, contents, data.test),
            protocol=PROTOCOL,
            model=model.spec.name,
            parts=arguments,
            recipe=model.recipe.method if model.recipe else None,
            inputs=list(self.inputs),
            design=data.design,
            preset=model.spec.preset,
            changes=model.changes,
            caveats=[note for part in parts for note in caveats(part, data.cohort)],
            data=data.record,
            split=data.split,
            folds=len(data.folds),
            test=data.test,
            contents=contents,
            plugins=plugins,
            kernels=kernels,
            deterministic=model.spec.base.traits.deterministic is True,
            covariates=covariates,
            origin="object" if model.spec.base.entry.origin == UNNAMED else "name",
            tested=data.tested,
            trained=data.trained,
            short_name=None if (short := model.spec.short_name) == model.spec.name else short,
        )
        if self.draws is not None:
            return dataclasses.replace(record, key=digest([record.key, [*self.draws]]))
        return dataclasses.replace(record, former_key=former_key(record))

    @property
    def title(self) -> str:
        if self.draws is not None:
            return f"{self.record.title} (permutations {self.draws.start + 1} to {self.draws.stop})"
        return f"{self.record.title} (on validation)" if self.auxiliary else self.record.title

    @property
    def is_result(self) -> bool:
        return not self.auxiliary and self.draws is None

    def subjects(self, rows: Sequence[int], labelled: bool = False) -> Subjects:
        """As its model is shown them."""
        shown = (*self.inputs, *["labels"] * labelled)
        return Subjects.of(self.data.cohort, rows, shown, self.record.covariates)

    def folder(self, out: Path) -> Path:
        parent = self.record.parent(out)
        if not self.is_result:
            parent /= VALIDATION if self.auxiliary else PERMUTATIONS
        return result_folder(parent, slug(self.record.model), self.record)


def contents_of(
    cohort: Cohort, inputs: Iterable[str], covariates: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """A hash of each thing that a model reads."""
    found = {name: cohort.content_hash(name) for name in inputs}
    for word, columns in covariates.items():
        values = [[subject.value(name) for name in columns] for subject in cohort.subjects]
        found[f"covariate {word}"] = digest(values)[:16]
    return found


def result_folder(parent: Path, name: str, record: Record) -> Path:
    """Named for its key. A result that format 1 stored stays where it is."""
    folder = parent / f"{name}-{record.key[:12]}"
    if record.former_key and not folder.exists():
        former = parent / f"{name}-{record.former_key[:12]}"
        jobs = [load_job(file.parent) for file in former.glob(f"fold*-seed*[0-9]/{JOB_FILE}")]
        if jobs and not any(job.experiment.kernels for job in jobs):
            return former
    return folder
