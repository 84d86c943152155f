"""The 2019 Connectomics in NeuroImaging challenge: children with ADHD, from one scanner."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...registry import BenchError, Cohort, Download
from ...registry.io import Person, Reading, Row, Scan, files_in, join, read_sheet
from ._common import choose_atlas, coded, handedness

ATLASES = ("cc200", "aal", "ho")
RELEASES = ("Training", "Validation", "Test")
COLUMNS = ("Subj", "DX", "Sex", "Age", "WISC_FSIQ", "Edinburgh_Handedness")


class Cni:
    """The CNI 2019 challenge, from its releases, unpacked or not."""

    public_labels = True
    terms = "The CNI data are for non-commercial research."
    citation = "Schirmer et al. 2021, Medical Image Analysis 70:101972"

    def downloads(self, directory: Path, atlas: str | None) -> Iterator[list[Download]]:
        choose_atlas("CNI", atlas, ATLASES)
        names = [f"2019_CNI_{release}Release" for release in RELEASES]
        pages = {name: f"https://github.com/mdschirmer/{name}" for name in names}
        yield [
            Download(f"{page}/archive/HEAD.tar.gz", f"{name}.tar.gz", None, page)
            for name, page in pages.items()
        ]

    def load(self, directory: Path, atlas: str | None) -> Cohort:
        atlas = choose_atlas("CNI", atlas, ATLASES)
        wanted = rf"timeseries_{atlas}\.csv|phenotypic_(training|validation|test)\.csv"
        series: dict[str, str] = {}
        sheets: dict[str, str] = {}
        for paths in files_in(directory, "(2019_)?cni", wanted):  # an unpacked file comes first
            for path in paths:
                folder, name = os.path.split(path)
                if release := re.fullmatch(r"phenotypic_(\w+)\.csv", name):
                    sheets.setdefault(release[1].title(), path)
                else:
                    series.setdefault(os.path.basename(folder), path)
        if not (series and sheets):
            raise BenchError(
                f"{directory} has no CNI {'sheet' if series else 'series'}. `bench data fetch cni` "
                "downloads 2019_CNI_TrainingRelease and the others from github.com/mdschirmer."
            )

        people = {r: [*map(_person, read_sheet(path, COLUMNS).rows)] for r, path in sheets.items()}
        labelled = {r: {p.id for p in people.get(r, ()) if not p.left_out} for r in RELEASES}
        releases = RELEASES if labelled["Test"] else RELEASES[:2]
        lacking = [r for r in releases if not labelled[r] or labelled[r] - series.keys()]
        return join(
            "cni",
            (person for release in people.values() for person in release),
            (Scan(id, path) for id, path in series.items()),
            (directory.resolve(), atlas),
            Reading("roi_by_time"),
            atlas=atlas,
            holdout=() if lacking else labelled[releases[-1]],
            no_official=" ".join(f"2019_CNI_{r}Release is not whole." for r in lacking),
            notes=[
                f"ADHD is a case. The official split tests on the {releases[-1].lower()} release."
            ],
        )


def _person(row: Row) -> Person:
    diagnosis = row["DX"].lower()
    if diagnosis not in ("adhd", "control"):
        return Person(row["Subj"], left_out=f"neither case nor control (DX is {row['DX']!r})")
    phenotypes = {
        "sex": coded(row, "Sex", {"F": 0, "M": 1}),
        "age": row.number("Age"),
        "handedness": handedness(row.number("Edinburgh_Handedness")),
        "iq": row.number("WISC_FSIQ"),
    }
    return Person(row["Subj"], int(diagnosis == "adhd"), "CNI", phenotypes, tr=2.5)
