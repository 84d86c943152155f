"""The harness. Names load on first use, so that `bench --help` waits for none of them."""

from typing import TYPE_CHECKING

from ..registry.exports import on_first_use

if TYPE_CHECKING:
    from .apply.explanation import explain as explain
    from .apply.prediction import predict as predict
    from .checks.shortcuts import audit as audit
    from .checks.suite import check as check
    from .checks.suite import checks_for as checks_for
    from .data.arrays import cohort_from_arrays as cohort_from_arrays
    from .data.draft import draft_cohort_file as draft_cohort_file
    from .data.extract import extract as extract
    from .data.fetch import fetch as fetch
    from .data.loading import load_cohort as load_cohort
    from .report.checking import check_leaderboard as check_leaderboard
    from .report.comparison import compare as compare
    from .report.methods import methods as methods
    from .report.publish import leaderboard as leaderboard
    from .report.reading import read_leaderboard as read_leaderboard
    from .report.stored import list_results as list_results
    from .runs.catalog import describe as describe
    from .runs.listing import list_plugins as list_plugins
    from .runs.result import Result as Result
    from .runs.runner import run as run
    from .runs.supplied import export_folds as export_folds
    from .runs.supplied import import_scores as import_scores
    from .speed.survey import time_kernels as time_kernels
    from .sweeps.slurm import Slurm as Slurm
    from .sweeps.sweeper import dry_run as dry_run
    from .sweeps.sweeper import status as status
    from .sweeps.sweeper import sweep as sweep

_EXPORTS = {
    "apply.explanation": ["explain"],
    "apply.prediction": ["predict"],
    "checks.shortcuts": ["audit"],
    "checks.suite": ["check", "checks_for"],
    "data.arrays": ["cohort_from_arrays"],
    "data.draft": ["draft_cohort_file"],
    "data.extract": ["extract"],
    "data.fetch": ["fetch"],
    "data.loading": ["load_cohort"],
    "report.checking": ["check_leaderboard"],
    "report.comparison": ["compare"],
    "report.methods": ["methods"],
    "report.publish": ["leaderboard"],
    "report.reading": ["read_leaderboard"],
    "report.stored": ["list_results"],
    "runs.catalog": ["describe"],
    "runs.listing": ["list_plugins"],
    "runs.result": ["Result"],
    "runs.runner": ["run"],
    "runs.supplied": ["export_folds", "import_scores"],
    "speed.survey": ["time_kernels"],
    "sweeps.slurm": ["Slurm"],
    "sweeps.sweeper": ["dry_run", "status", "sweep"],
}
if not TYPE_CHECKING:  # where `__getattr__` would let any name pass
    __all__, __dir__, __getattr__ = on_first_use(__name__, _EXPORTS)
