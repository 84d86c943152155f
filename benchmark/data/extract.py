"""`bench data extract`: NIfTI runs and an atlas become ROI series and a cohort file."""

import functools
import json
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from rich import progress

from ...registry import BenchError, suggest
from ...registry.cohort import check_tr
from ...registry.io import Sheet, read_sheet
from ...registry.io.files import reading, stamp
from ...registry.io.writing import check_writable, save_file
from ...registry.paths import user_path
from ..output.progress import messages
from ..output.tables import csv_text, toml_comment, toml_line
from . import bids, draft, patterns
from .masking import Image, extract_run, load_atlas
from .sidecars import mean_displacement, read_sidecars
from .spaces import check_space, fits_atlas

STRATEGIES = ("simple", "scrubbing", "compcor", "none")


def extract(
    source: str | Path,
    atlas: str | Path,
    out: str | Path,
    *,
    confounds: str = "simple",
    entities: Mapping[str, str] | None = None,
    participants: str | Path | None = None,
    tr: float | None = None,
    jobs: int = 2,
    quiet: bool = False,
) -> Path:
    """The arguments are those of `bench data extract`. Returns the cohort file's path."""
    import joblib

    if confounds not in STRATEGIES:
        raise BenchError(f"There is no strategy {confounds!r}. {suggest(confounds, STRATEGIES)}")
    if jobs < 1:
        raise BenchError(f"--jobs is at least 1. Got {jobs}.")
    check_tr(tr, "--tr")
    out, root = user_path(out), user_path(source)
    console, entities = messages(quiet), dict(entities or {})
    images = _fmriprep(root, entities, str(atlas)) if root.is_dir() else _by_pattern(str(source))
    for image in images:
        check_space(image.path, str(atlas), entities.get("space"))
    bare = [image.path for image in images if confounds != "none" and not image.confounds]
    if len(bare) == len(images):
        raise BenchError(
            f"{bare[0]} has no fMRIPrep confounds beside it. "
            "If the images are already cleaned, give --confounds none."
        )
    skipped = [f"Skipped, since it has no confounds beside it: {path}" for path in bare]
    if participants is None and (root / "participants.tsv").is_file():
        participants = root / "participants.tsv"
    sheets = [read_sheet(user_path(participants))] if participants else []
    check_writable(out)
    labels, checksum = load_atlas(str(atlas))
    _claim(out, {"atlas": checksum, "confounds": confounds, "tr": tr, "entities": entities})

    targets = [(image, target) for image, target in _targets(images, out) if image.path not in bare]
    left = [(image, target) for image, target in targets if not _is_done(image, target)]
    console.print(f"{len(targets)} runs, of which {len(targets) - len(left)} are already done.")
    work = (joblib.delayed(_one)(image, target, labels, confounds, tr) for image, target in left)
    with joblib.parallel_config("loky", initializer=_end_with, initargs=(os.getpid(),)):
        parallel = joblib.Parallel(max(min(jobs, len(left)), 1), return_as="generator_unordered")
        outcomes = progress.track(parallel(work), "Extracting", len(left), console=console)
        problems = sorted(filter(None, outcomes))
    for line in skipped:
        console.print(line)
    if len(problems) < len(targets) and not (out / draft.FILE_NAME).exists():
        files = [(image.subject, str(target)) for image, target in targets]
        pattern = os.path.relpath(root / _pattern(images[0], root) if root.is_dir() else root, out)
        lines = [
            toml_line("images", pattern, "for models that read voxels, with no confounds removed"),
            *map(toml_comment, skipped),
        ]
        _write_draft(out, sheets, files, lines)
    if problems:
        shown = "\n".join(problems[:10])
        raise BenchError(f"{len(problems)} runs failed, and the others are saved.\n{shown}")
    return out / draft.FILE_NAME


def _write_draft(
    out: Path, sheets: list[Sheet], files: list[tuple[str, str]], lines: list[str]
) -> None:
    if not sheets:
        if not (blank := out / "participants.csv").exists():
            rows = [("participant_id", "diagnosis"), *sorted({(id, "") for id, _ in files})]
            save_file(blank, csv_text(rows).encode())
        sheets = [read_sheet(blank)]
    series = [toml_line("series", "series/{subject}/*.tsv"), *lines]
    draft.write_draft(out, series, sheets, files)


def _pattern(image: Image, root: Path) -> str:
    """Of the runs in an fMRIPrep folder that are of this one's task, space and resolution."""
    file = bids.File.at(image.path)
    task = f"task-{file.entities['task']}_*" if "task" in file.entities else ""
    variant = Path(image.path).name.partition("_space-")[2]
    top = Path(image.path).relative_to(root).parent.as_posix().partition(image.subject)[0]
    return f"{top}/**/{{subject}}_*{task}space-{variant}".removeprefix("./").removeprefix("/")


def _end_with(parent: int) -> None:
    """In a worker, which would otherwise outlive a command that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _fmriprep(root: Path, entities: Mapping[str, str], atlas: str) -> list[Image]:
    folder = bids.Folder(root)
    runs = [
        file
        for file in folder.files
        if file.ending in ("bold.nii.gz", "bold.nii")
        and file.entities.get("desc") == "preproc"
        and {"sub", "space"} <= file.entities.keys()
    ]
    if "space" not in entities:
        runs = [file for file in runs if fits_atlas(file.entities["space"], atlas)] or runs
    if not runs:
        raise BenchError(
            f"{root} has no sub-*_space-*_desc-preproc_bold.nii.gz. "
            "For other files give a pattern, such as 'scans/{subject}.nii.gz'."
        )
    if "space" not in entities:
        check_space(runs[0].path, atlas, None)
    return [
        _image(folder, f) for f in bids.choose(runs, entities, root, "with --only {key}={value}")
    ]


def _image(folder: bids.Folder, file: bids.File, subject: str | None = None) -> Image:
    tables = folder.beside(file, "timeseries.tsv") + folder.beside(file, "regressors.tsv")
    confounds = next((t.path for t in tables if t.entities.get("desc") == "confounds"), None)
    masks = folder.beside(file, "mask.nii.gz", "space", "res", "task")
    mask = next((m.path for m in masks if m.entities.get("desc") == "brain"), None)
    tr = read_sidecars(sidecar.path for sidecar in folder.beside(file, "bold.json")).tr
    return Image(subject or f"sub-{file.entities['sub']}", file.path, confounds, mask, tr)


def _by_pattern(pattern: str) -> list[Image]:
    images, folder = [], functools.cache(bids.Folder)
    for subject, path in patterns.match(pattern, Path()):
        file = bids.File.at(path)
        if {"sub", "desc"} <= file.entities.keys():
            images.append(_image(folder(Path(path).parent), file, subject))
        else:
            sidecars = filter(os.path.exists, [f"{_stem(path)}.json"])
            images.append(Image(subject, path, None, None, read_sidecars(sidecars).tr))
    return images


def _stem(path: str) -> str:
    return re.sub(r"\.nii(\.gz)?$", "", path)


def _targets(images: list[Image], out: Path) -> list[tuple[Image, Path]]:
    """Named as the image is, with its folders too where a subject's images share a name."""
    names = Counter((image.subject, Path(image.path).name) for image in images)
    found = []
    for image in images:
        parts = Path(_stem(image.path)).parts
        kept = parts[-1:] if names[image.subject, Path(image.path).name] == 1 else parts[-4:]
        name = "_".join(part.strip("/.") for part in kept).lstrip("_")
        found.append((image, out / "series" / image.subject / f"{name}.tsv"))
    if len({target for _, target in found}) < len(found):
        raise BenchError("Two images of one subject have the same name and folders. Rename one.")
    return found


def _claim(out: Path, settings: Mapping[str, object]) -> None:
    """Series made in different ways must never meet in one cohort."""
    record = out / "extract.json"
    if record.exists():
        with reading(record):
            earlier = json.loads(record.read_text())
        if changed := [key for key in settings if earlier.get(key) != settings[key]]:
            raise BenchError(
                f"{out} was made with other {' and '.join(changed)}. Use another --out."
            )
    save_file(record, json.dumps(settings, indent=2).encode())


def _inputs(image: Image) -> list[object]:
    files = filter(None, [image.path, image.confounds, image.mask])
    return [image.tr, *([*stamp(file)[1:3]] for file in files)]


def _is_done(image: Image, target: Path) -> bool:
    try:
        sidecar = json.loads(target.with_suffix(".json").read_text())
    except (OSError, ValueError):
        return False
    return target.exists() and sidecar.get("Inputs") == _inputs(image)


def _one(image: Image, target: Path, atlas: object, strategy: str, tr: float | None) -> str | None:
    """Extract and save one run, or say why not. The sidecar comes last, and marks it done."""
    try:
        inputs = _inputs(image)
        table, header_tr = extract_run(image, atlas, strategy)
        if not (tr or image.tr):
            check_tr(header_tr, "The TR in its header, which --tr would replace,")
        sidecar = {
            "RepetitionTime": tr or image.tr or header_tr,
            "HeaderRepetitionTime": header_tr,
            "MeanFrameWiseDisplacement": image.confounds and mean_displacement(image.confounds),
            "Inputs": inputs,
        }
        save_file(target, table)
        save_file(target.with_suffix(".json"), json.dumps(sidecar).encode())
    except Exception as error:  # nibabel and nilearn raise many kinds, and no run may stop the rest
        return f"  {image.path}: {error}"
    return None
