"""A cohort's 4-D runs: giving each subject theirs, and refusing those that no model could read."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...registry import BenchError, Cohort
from ...registry.cohort import check_tr
from ...registry.io import ImageFile, Scan, id_key
from ...registry.io.volumes import header_tr
from .spaces import space_in


def spelled_as(series: Sequence[Scan], images: Sequence[Scan]) -> list[Scan]:
    """Each image takes its subject's id as their series have it."""
    ids = {id_key(scan.subject): scan.subject for scan in series}
    return [replace(one, subject=ids.get(id_key(one.subject), one.subject)) for one in images]


def with_images(cohort: Cohort, scans: Sequence[Scan], tr: float | None) -> Cohort:
    owned = defaultdict(list)
    for scan in scans:
        owned[scan.subject].append(ImageFile(scan.path, scan.tr or tr))
    return replace(cohort, subjects=[replace(s, images=owned[s.id]) for s in cohort.subjects])


def check_images(cohort: Cohort) -> None:
    """From their names and headers. Everyone needs one, so that all models have the same folds."""
    import numpy as np

    from ...registry.images.grid import extent, same_space

    if lacking := [subject.id for subject in cohort.subjects if not subject.images]:
        raise BenchError(
            f"{len(lacking)} subjects have a series and no image, such as {lacking[0]}. Add "
            "theirs, or leave them out of the sheet."
        )
    found = {}
    for image in (image for subject in cohort.subjects for image in subject.images):
        opened = image.open()
        check_tr(image.tr or header_tr(opened), f"The TR in {image.path}")
        found[image.path] = extent(opened)
    usual = np.median([*found.values()], 0)
    spaces = Counter(filter(None, map(space_in, found)))
    template = max(spaces, key=spaces.__getitem__, default=None)
    for path, own in found.items():
        if space_in(path) not in (None, template):
            raise BenchError(
                f"{path} is in the space {space_in(path)}, and most are in {template}."
            )
        if not same_space(usual, own):
            spans = (" × ".join(f"{a:.0f} to {b:.0f}" for a, b in one.T) for one in (own, usual))
            raise BenchError(
                f"{path} is not in the others' space: it spans {next(spans)} mm, and most span "
                f"{next(spans)}. Register every run to one template."
            )
