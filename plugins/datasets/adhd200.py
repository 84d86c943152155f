"""ADHD-200, as the Athena pipeline's ROI time courses."""

import filecmp
import itertools
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...registry import BenchError, Cohort, Download
from ...registry.io import Person, Scan, files_in, is_missing, join, keep_sites, read_sheet
from ._common import choose_atlas, handedness

ATLASES = ("cc200", "aal", "cc400", "ez", "ho", "tt")
SITES = {  # the sheets' code: name, TR
    1: ("Peking", 2.0), 2: ("Brown", 2.0), 3: ("KKI", 2.5), 4: ("NeuroIMAGE", 1.96),
    5: ("NYU", 2.0), 6: ("OHSU", 2.5), 7: ("Pittsburgh", 1.5), 8: ("WashU", 2.5),
}  # fmt: skip
TRAINING, TEST = 768, 171  # labelled subjects with a series, when both archives are whole
TABLE, HOLDOUT_TABLE = "adhd200_preprocessed_phenotypics.tsv", "allSubs_testSet_phenotypic_dx.csv"
SHEET = rf"{TABLE}|{HOLDOUT_TABLE}|\w+_phenotypic\.csv"
# The symptom scores and medication restate the diagnosis, so they are never read.
COLUMNS = ("Site", "DX", "Gender", "Age", "Handedness", "Full4 IQ")
# Each site's motion table, and its number at NITRC. The other sites have none there.
MOTION = dict(
    enumerate(["KKI", "NeuroIMAGE", "NYU", "OHSU", "Peking_1", "Peking_2", "Peking_3"], 3326)
)
MOTION_TABLE = r"\w+_motion\.csv"
MOTION_NOTE = "Head motion is a run's largest displacement in mm, and not framewise displacement."
NITRC = "https://www.nitrc.org/frs"
PAGE = f"{NITRC}/?group_id=383"
CHECKSUMS = {  # the archives' are as other users recorded them
    TABLE: "sha256:7a37195f0260b04246b833ff4b8050afc4756b8a8f1622feca52944189f5a898",
    "ADHD200_AAL_TCs_filtfix.tar.gz": "md5:ca6a30abfbe7e04503d38374505077f7",
    "ADHD200_AAL_TCs_TestRelease.tar": "md5:799f75ea1dfeb3951a1af2aacb4b256a",
    "ADHD200_CC200_TCs_filtfix.tar.gz": (
        "sha256:f86a57a660764ac70064f22876eef9df37480b04c1ab0fe192314b86c1bc7359"
    ),
}

Facts = dict[str, float]
RunKey = tuple[str, int, int]  # id, session and run


@dataclass(frozen=True, kw_only=True)
class Adhd200:
    """The ADHD-200 cohort, from Athena's archives, unpacked or not."""

    sites: str = "all"  # or some, as in KKI/NYU
    qc: bool = False  # keep only those who passed Athena's quality check
    filtered: bool = True  # the runs that are band-passed to 0.009–0.08 Hz
    release: Literal["all", "train"] = "all"  # "train" leaves out the competition's test subjects
    runs: Literal["all", "first"] = "all"  # of each subject

    public_labels = True
    terms = "ADHD-200 is for non-commercial research."
    citation = (
        "The ADHD-200 Consortium 2012 (doi:10.3389/fnsys.2012.00062), and "
        "Bellec et al. 2017 (doi:10.1016/j.neuroimage.2016.06.034)"
    )

    def downloads(self, directory: Path, atlas: str | None) -> Iterator[list[Download]]:
        archives = _archives(choose_atlas("ADHD-200", atlas, ATLASES))
        urls = [
            f"https://fcon_1000.projects.nitrc.org/indi/adhd200/general/{HOLDOUT_TABLE}",
            *(f"https://neurobureau.projects.nitrc.org/Athena/{name}" for name in archives),
        ]
        names = [url.rpartition("/")[2] for url in urls]
        # The archives hold each site's sheet, so the whole table adds only the quality checks.
        yield [
            Download(
                f"{NITRC}/download.php/9024/{TABLE}",
                TABLE,
                CHECKSUMS.get(TABLE),
                PAGE,
                optional=not self.qc,
            ),
            *(Download(u, n, CHECKSUMS.get(n), PAGE) for u, n in zip(urls, names, strict=True)),
            *(
                Download(
                    f"{NITRC}/downloadlink.php/{number}",
                    f"{site}_motion.csv",
                    None,
                    PAGE,
                    optional=True,
                )
                for number, site in MOTION.items()
            ),
        ]

    def load(self, directory: Path, atlas: str | None) -> Cohort:
        atlas = choose_atlas("ADHD-200", atlas, ATLASES)
        prefix = "sfnwmrda" if self.filtered else "snwmrda"
        run = rf"{prefix}(\d{{7}})_session_(\d+)_rest_(\d+)_([a-z0-9]+)_TCs\.1D"
        sources = files_in(
            directory, rf"adhd200(_{atlas}_|(?=\.))", f"{run}|{SHEET}|{MOTION_TABLE}"
        )
        tables = [path for paths in sources for path in paths if not path.endswith(".1D")]
        motion = _largest_displacements([p for p in tables if p.endswith("_motion.csv")])
        scans = _scans(sources, run, atlas, directory, motion)
        if self.runs == "first":
            scans = [next(own) for _, own in itertools.groupby(scans, lambda scan: scan.subject)]
        sheets = [path for path in tables if not path.endswith("_motion.csv")]
        if not sheets:
            raise BenchError(f"{directory} has no diagnoses. Put {TABLE} from {PAGE} in it.")
        known, holdout = _read_sheets(sheets)
        if self.qc and not any("QC_Athena" in facts for facts in known.values()):
            raise BenchError(f"qc=true needs {TABLE} from {PAGE} in {directory}.")

        labelled = {id for id, facts in known.items() if "DX" in facts}
        lacking = _lacking(labelled & {scan.subject for scan in scans}, holdout & labelled, atlas)
        if self.release == "train":
            if not holdout and any(path.endswith(TABLE) for path in sheets):  # which lists everyone
                raise BenchError(f"release=train needs the list of test subjects, {HOLDOUT_TABLE}.")
            lacking = "release=train leaves out its test subjects."
        people = (self._person(id, facts, id in holdout) for id, facts in known.items())
        return join(
            "adhd200",
            keep_sites(people, self.sites, (name for name, _ in SITES.values())),
            scans,
            (directory.resolve(), atlas, self),
            atlas=atlas,
            holdout=() if lacking else holdout,
            no_official=lacking or "None of its test subjects is among those kept.",
            notes=["DX 1, 2 and 3 are cases, and 0 is a control.", *[MOTION_NOTE] * bool(motion)],
        )

    def _person(self, id: str, facts: Facts, tested: bool) -> Person:
        if tested and self.release == "train":
            return Person(id, left_out="in the test release")
        if "DX" not in facts:
            return Person(id, left_out="with no diagnosis")
        if self.qc and facts.get("QC_Athena") != 1:
            return Person(id, left_out="not passed by quality control")
        site, tr = SITES[int(facts["Site"])]
        hand = facts.get("Handedness", math.nan)
        # NYU gives a score from −1 to 1. Left on that scale, it would name the site.
        hand = handedness(hand) if site == "NYU" else {0.0: 0, 1: 1, 2: 0.5}.get(hand, math.nan)
        named = {"sex": "Gender", "age": "Age", "iq": "Full4 IQ"}
        phenotypes = {name: facts.get(column, math.nan) for name, column in named.items()}
        if "Full4 IQ" not in facts:  # NeuroIMAGE used the test with two subtests
            phenotypes["iq"] = facts.get("Full2 IQ", math.nan)
        return Person(id, int(facts["DX"] > 0), site, phenotypes | {"handedness": hand}, tr=tr)


def _archives(atlas: str) -> tuple[str, str]:
    stem = f"ADHD200_{atlas.upper()}_TCs"
    return f"{stem}_filtfix.tar.gz", f"{stem}_TestRelease.tar"


def _how_to_get(atlas: str) -> str:
    return f"`bench data fetch adhd200 --atlas {atlas}` downloads the archives, as does {PAGE}."


def _lacking(present: set[str], holdout: set[str], atlas: str) -> str:
    """Why the competition's split cannot be made, if it cannot."""
    training, test = _archives(atlas)
    reasons = [
        f"It has {count} of {whole} {name} subjects: "
        f"{file} is {'incomplete' if count else 'missing'}."
        for count, whole, name, file in (
            (len(present & holdout), TEST, "test", test),
            (len(present - holdout), TRAINING, "training", training),
        )
        if count < whole
    ]
    if len(holdout) < TEST:
        reasons.append(f"The list of test subjects, {HOLDOUT_TABLE}, is missing.")
    return " ".join([*reasons, _how_to_get(atlas)]) if reasons else ""


def _scans(
    sources: list[list[str]], run: str, atlas: str, directory: Path, motion: dict[RunKey, float]
) -> list[Scan]:
    """By subject, session and run. An unpacked file stands for its twin in an archive."""
    found: dict[RunKey, str] = {}
    atlases, matches = set(), re.compile(run).fullmatch
    for paths in sources:
        own: dict[RunKey, str] = {}
        for path in paths:
            if match := matches(path.rpartition(os.sep)[2]):
                atlases.add(match[4])
                if match[4] == atlas:
                    first = own.setdefault((match[1], int(match[2]), int(match[3])), path)
                    if first != path and not filecmp.cmp(first, path, shallow=False):
                        raise BenchError(f"{first} and {path} are the same run, but they differ.")
        found = own | found
    if not found:
        other = f"It has {', '.join(sorted(atlases))}: choose with --atlas. " if atlases else ""
        raise BenchError(
            f"{directory} has no ADHD-200 series for {atlas} ({run.partition('(')[0]}*.1D). {other}"
            f"They are in {' and '.join(_archives(atlas))}. {_how_to_get(atlas)}"
        )
    return [Scan(key[0], found[key], motion=motion.get(key)) for key in sorted(found)]


def _largest_displacements(tables: list[str]) -> dict[RunKey, float]:
    found = {}
    for path in tables:
        for row in read_sheet(path, ["File", "Max Motion (mm)"]).rows:
            match = re.search(r"(\d+)_session_(\d+)_rest_(\d+)", row["File"])
            if match and (distance := row.number("Max Motion (mm)")) >= 0:
                found[match[1].zfill(7), int(match[2]), int(match[3])] = distance
    return found


def _read_sheets(paths: list[str]) -> tuple[dict[str, Facts], set[str]]:
    """What all the sheets know of each subject, and who is in the holdout."""
    known: dict[str, Facts] = defaultdict(dict)
    holdout = set()
    for path in paths:
        sheet = read_sheet(path, COLUMNS)
        id_column = "ID" if sheet.has("ID") else "ScanDir ID"
        columns = [*COLUMNS, *filter(sheet.has, ["QC_Athena", "Full2 IQ"])]
        tested = re.search("TestRelease|testSet", os.path.basename(path))
        for row in sheet.rows:
            if not row[id_column].isdecimal():
                raise row.wrong(id_column, "It should be a number.")
            facts = known[id := row[id_column].zfill(7)]
            if tested:
                holdout.add(id)
            for name in columns:
                if is_missing(cell := row[name].lower()) or cell in ("pending", "withheld"):
                    continue
                value = 0.0 if (name, cell) == ("Handedness", "l") else row.number(name)
                if facts.setdefault(name, value) != value:
                    raise row.wrong(name, f"Another row or sheet gives {id} {facts[name]:g}.")
            if facts.get("Site") not in SITES:
                raise row.wrong("Site", "It should be 1 to 8.")
            if facts.get("DX", 0) not in range(4):
                raise row.wrong("DX", "It should be 0 to 3.")
    return known, holdout
