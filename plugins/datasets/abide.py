"""ABIDE I, as the Preprocessed Connectomes Project's ROI series. Its cases have autism."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...registry import BenchError, Cohort, Download
from ...registry.io import Person, Row, Scan, files_in, id_key, join, keep_sites, read_sheet
from ._common import choose_atlas, coded

ATLASES = ("cc200", "aal", "cc400", "dosenbach160", "ez", "ho", "tt")
SERVER = "https://s3.amazonaws.com/fcp-indi/data/Projects/ABIDE_Initiative"
TABLE = "Phenotypic_V1_0b_preprocessed1.csv"
# The release gives no TRs. These are the sites' protocols as other users recorded them.
TRS = {
    "CALTECH": 2.0, "CMU": 2.0, "KKI": 2.5, "LEUVEN": 1.66, "MAX_MUN": 3.0, "NYU": 2.0,
    "OHSU": 2.5, "OLIN": 1.5, "PITT": 1.5, "SBL": 2.2, "SDSU": 2.0, "STANFORD": 2.0,
    "TRINITY": 2.0, "UCLA": 3.0, "UM": 2.0, "USM": 2.0, "YALE": 2.0,
}  # fmt: skip
CMU_B_TR = 1.5  # of the files named CMU_b, as their spectra show
HANDS = {"L": 0, "R": 1, "AMBI": 0.5, "MIXED": 0.5, "L->R": 0.5}
# nilearn's rule, which passes 871 subjects.
QC = {
    "qc_rater_1": ("OK",),
    "qc_anat_rater_2": ("OK", "maybe"),
    "qc_func_rater_2": ("OK", "maybe"),
    "qc_anat_rater_3": ("OK",),
    "qc_func_rater_3": ("OK",),
}


@dataclass(frozen=True, kw_only=True)
class Abide:
    """ABIDE I, in the folder layout that nilearn downloads it to."""

    sites: str = "all"  # or some, as in NYU/UM
    qc: bool = False  # keep only those whom all three raters passed
    filtered: bool = True  # band-passed
    global_signal: bool = False  # regressed out
    pipeline: Literal["cpac", "ccs", "dparsf", "niak"] = "cpac"

    public_labels = True
    terms = "ABIDE is for non-commercial research, under CC BY-NC-SA 3.0."
    citation = "Di Martino et al. 2014, Molecular Psychiatry 19:659, and Craddock et al. 2013"

    @property
    def variant(self) -> str:
        band = "filt" if self.filtered else "nofilt"
        return f"{self.pipeline}/{band}_{'global' if self.global_signal else 'noglobal'}"

    def downloads(self, directory: Path, atlas: str | None) -> Iterator[list[Download]]:
        rois = f"rois_{choose_atlas('ABIDE', atlas, ATLASES)}"
        yield [table := Download(f"{SERVER}/{TABLE}", f"ABIDE_pcp/{TABLE}")]
        rows = read_sheet(directory / table.name, ["FILE_ID"]).rows
        names = [
            f"{row['FILE_ID']}_{rois}.1D"
            for row, person in zip(rows, self._people(rows), strict=True)
            if not person.left_out and re.fullmatch(r"\w+_\d{7}", row["FILE_ID"])
        ]
        folder = f"{SERVER}/Outputs/{self.variant}/{rois}"
        yield [Download(f"{folder}/{name}", f"ABIDE_pcp/{self.variant}/{name}") for name in names]

    def load(self, directory: Path, atlas: str | None) -> Cohort:
        atlas = choose_atlas("ABIDE", atlas, ATLASES)
        run = rf"\w+_(\d{{7}})_rois_{atlas}\.1D"
        paths = [p for found in files_in(directory, "abide", f"{run}|{TABLE}") for p in found]
        variant = re.compile(rf"(?:^|/){self.variant}/(?:rois_{atlas}/)?{run}$")
        scans: dict[str, Scan] = {}
        for path in paths:  # an unpacked file comes first
            if match := variant.search(path.replace(os.sep, "/")):
                scans.setdefault(id_key(match[1]), Scan(match[1], path))
        table = next((path for path in paths if path.endswith(TABLE)), None)
        if table is None or not scans:
            lacks = f"{self.variant}/*_rois_{atlas}.1D" if table else TABLE
            raise BenchError(
                f"{directory} has no {lacks}. `bench data fetch abide --atlas {atlas}` gets it."
            )
        people = self._people(read_sheet(table, ["SUB_ID", "DX_GROUP"]).rows)
        slot, notes = (directory.resolve(), atlas, self), ["Autism (DX_GROUP 1) is a case."]
        return join("abide", people, scans.values(), slot, atlas=atlas, notes=notes)

    def _people(self, rows: list[Row]) -> list[Person]:
        return keep_sites(map(self._person, rows), self.sites, TRS)

    def _person(self, row: Row) -> Person:
        if self.qc and not all(row[rater] in passes for rater, passes in QC.items()):
            return Person(row["SUB_ID"], left_out="not passed by quality control")
        if row["DX_GROUP"] not in ("1", "2"):
            return Person(row["SUB_ID"], left_out="with no diagnosis")
        site = re.sub(r"_\d$", "", row["SITE_ID"].upper())  # UM_1 and UM_2 are one site
        # Only these four. The DSM, ADOS, ADI and SRS columns restate the diagnosis.
        phenotypes = {
            "sex": coded(row, "SEX", {"1": 1, "2": 0}),
            "age": row.number("AGE_AT_SCAN"),
            "handedness": coded(row, "HANDEDNESS_CATEGORY", HANDS),
            "iq": row.number("FIQ"),
        }
        label, motion = int(row["DX_GROUP"] == "1"), row.number("func_mean_fd")
        tr = CMU_B_TR if row["FILE_ID"].startswith("CMU_b") else TRS.get(site)
        return Person(row["SUB_ID"], label, site, phenotypes, motion, tr=tr)
