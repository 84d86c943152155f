"""`bench data check`: a cohort's audit, with what predicts its labels without the brain."""

from collections.abc import Iterable
from pathlib import Path

from ...registry import BenchError, Cohort, load_plugin_files
from ..data.audit import Audit, audit_cohort
from ..data.loading import default_split, load
from ..data.request import CohortRequest
from ..runs.context import JobContext
from ..runs.experiment import Experiment, SplitCohort
from ..runs.fitting import fit_and_score
from ..runs.model import MissingInput, Model
from ..runs.result import Result
from ..stats.metrics import Metrics

CONTROLS = {
    "site": "site",
    "scan length": "length",
    "head motion": "motion",
    "sex": "sex",
    "phenotypes": "pheno",
}


def audit(
    data: str | Path | Cohort = "demo",
    data_dir: str | Path | None = None,
    atlas: str | None = None,
    plugins: Iterable[str | Path] = (),
    *,
    where: str | Iterable[str] = (),
    target: str | None = None,
) -> Audit:
    load_plugin_files(plugins)
    cohort = load(request := CohortRequest.of(data, data_dir, atlas, where=where, target=target))
    try:
        divided = SplitCohort.of(request, default_split(published=False), cohort)
    except BenchError:
        return audit_cohort(cohort, dict.fromkeys(CONTROLS, "too few subjects"))
    return audit_cohort(cohort, {name: _score(model, divided) for name, model in CONTROLS.items()})


def _score(control: str, data: SplitCohort) -> Metrics | str:
    try:
        experiment = Experiment.of(Model.named(control), data, allow_leaks=True)
    except MissingInput:
        return "not recorded"
    jobs = [fit_and_score(experiment, JobContext(0, fold))[0] for fold in range(len(data.folds))]
    return Result(Path(), experiment.record, jobs).metrics
