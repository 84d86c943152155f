"""The short audit that every command prints of its cohort."""

from collections.abc import Callable, Iterator, Sequence

from rich.console import Console

from ...registry import Cohort, Run
from ...registry.cohort import FEWEST_FRAMES
from ..output.words import counted
from .giveaways import giveaways
from .missing_codes import has_codes, likely_codes
from .twins import find_twins, repeats_kept_together

SHOWN_IDS = 5


def introduce(cohort: Cohort, console: Console) -> None:
    for line in introduction(cohort):
        console.print(line)


def introduction(cohort: Cohort) -> Iterator[str]:
    """Who is in the cohort, who is not, and what was mended."""
    runs = [run for subject in cohort.subjects for run in subject.runs]
    rois = "only images" if cohort.only_images else f"{len(cohort.rois)} ROIs"
    frames = sorted({len(run.series) for run in runs})
    yield (
        f"{cohort.title}: {len(cohort)} subjects, {cohort.positives} cases, "
        f"{counted(len(cohort.sites), 'site')}, {rois}, "
        f"{len(runs)} runs of {' to '.join(map(str, sorted({frames[0], frames[-1]})))} frames"
    )
    yield from (f"  {note}" for note in cohort.notes)
    yield from (f"  Left out, {reason}: {_some(ids)}" for reason, ids in cohort.left_out.items())
    yield from (f"  With {repair}: {_some(ids)}" for repair, ids in cohort.repaired.items())
    faults: dict[str, Callable[[Run], object]] = {
        "a flat or absent ROI, kept as zeros": lambda run: run.flat_rois,
        "a tenth or more of the ROIs flat or absent": lambda run: (
            10 * run.flat_rois >= len(cohort.rois)
        ),
        f"a run of fewer than {FEWEST_FRAMES} usable frames": lambda run: (
            run.usable_frames < FEWEST_FRAMES
        ),
        "missing values, set to the ROI's mean": lambda run: run.missing,
    }
    for what, has in [*faults.items()][2 * cohort.only_images :]:  # the first two are of ROIs
        if ids := [subject.id for subject in cohort.subjects if any(map(has, subject.runs))]:
            yield f"  With {what}: {_some(ids)}"
    if twins := find_twins(cohort):
        yield f"  The same scan under two ids: {name_sets(cohort, twins)}"
    if repeats := repeats_kept_together(cohort):
        yield f"  One person under two ids, by their connectivity: {name_sets(cohort, repeats)}"
    for name in cohort.phenotypes:
        if codes := likely_codes(
            s.phenotypes[name] for s in cohort.subjects if name in s.phenotypes
        ):
            yield f"  {has_codes(name, codes)}, far from its other values."
    yield from (f"  {column} tells every subject's label." for column in giveaways(cohort))


def name_sets(cohort: Cohort, sets: Sequence[Sequence[int]]) -> str:
    return _some([" = ".join(cohort.subjects[row].id for row in rows[:4]) for rows in sets])


def _some(ids: Sequence[str]) -> str:
    more = ", ..." if len(ids) > SHOWN_IDS else ""
    return f"{len(ids)} ({', '.join(ids[:SHOWN_IDS])}{more})"
