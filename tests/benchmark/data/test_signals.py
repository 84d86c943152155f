"""Only an ROI's signal is an ROI, in every format, and what was dropped is listed."""

import json

import h5py
import nibabel
import numpy as np
import pytest
import scipy.io
from folders import (
    PEOPLE,
    ROIS,
    assert_is_the_signal,
    loaded,
    place,
    sheet,
    signal,
    write,
    write_all,
)
from nibabel import cifti2

from boldbench.benchmark import audit
from boldbench.benchmark.data.introduction import introduction
from boldbench.registry import BenchError, Run
from boldbench.registry.io import cache, read_series

TIMES = np.delete(np.arange(84) * 0.8, [5, 6, 20, 21])
BIDS = "sub-{0:03}/func/sub-{0:03}_task-rest"


@pytest.fixture(autouse=True)
def _sheet():
    sheet()


@pytest.mark.parametrize(
    ("columns", "header"),
    [
        (lambda x: np.c_[TIMES, x], ["time", *ROIS]),
        (lambda x: np.c_[TIMES, x], []),
        (lambda x: np.c_[x, TIMES], []),
        (lambda x: np.c_[range(80), TIMES, x], ["", "Time (s)", *ROIS]),
        (lambda x: np.c_[[*range(40)] * 2, x], []),
        (lambda x: np.c_[x, x[:, :2] + 1], [*ROIS, "csf", "global_signal"]),
        (lambda x: np.c_[x, np.abs(x)], [f"{s}_{r}" for s in ("Mean", "Sigma") for r in ROIS]),
        (lambda x: np.c_[np.abs(x), x], [f"{r}_{s}" for s in ("sd", "mean") for r in ROIS]),
        (lambda x: np.c_[np.full(80, np.nan), x], []),
        (lambda x: np.r_[x, np.zeros((15, 10))], []),
    ],
)
def test_what_is_no_signal_is_dropped_and_listed(columns, header, monkeypatch):
    monkeypatch.setattr(cache, "TICK", 0)
    for n in PEOPLE:
        write(f"ts/{n:03}.txt", columns(signal(n)), header, "\t", blank="")
    for cohort in (loaded(), loaded()):  # the second comes from the cache
        assert_is_the_signal(cohort)
        assert {len(ids) for ids in cohort.repaired.values()} == {30}
        assert not header or list(cohort.rois) == ROIS


def test_a_time_column_in_an_array():
    for n in PEOPLE:
        np.save(place(f"ts/{n:03}.npy"), np.c_[TIMES, signal(n)])
    assert_is_the_signal(loaded())


def test_one_files_empty_first_roi_keeps_its_place():
    write_all()
    write("ts/004.csv", np.c_[np.full(80, np.nan), signal(4)[:, 1:]], blank="")
    series = loaded().subjects[3].runs[0].series
    np.testing.assert_allclose(series[:, 1:], Run(signal(4)).series[:, 1:])


@pytest.mark.parametrize(("value", "blank"), [(np.nan, ""), (np.nan, "n/a"), (0, ""), (-999, "")])
def test_censored_frames_keep_their_places(value, blank):
    for n in PEOPLE:
        values = signal(n)
        values[[0, 4, 5, 30]] = value
        write(f"ts/{n:03}.csv", values, ROIS, blank=blank)
    (run,) = loaded().subjects[0].runs
    assert (np.flatnonzero(~run.series.any(1)).tolist(), run.missing) == ([0, 4, 5, 30], 40)


MATRIX = np.corrcoef(signal(0).T)
PAIRS = np.transpose(np.triu_indices(10, 1))


@pytest.mark.parametrize(
    "values",
    [
        np.triu(MATRIX),
        np.where(np.tri(10, k=-1), MATRIX, np.nan),
        np.where(np.eye(10), np.inf, MATRIX),
        np.where(np.eye(10), 0, signal(0, 10)),
        np.vstack([MATRIX, MATRIX / 2, MATRIX / 3]),
        MATRIX[np.triu_indices(10, 1)][:, None],
        np.c_[PAIRS, MATRIX[np.triu_indices(10, 1)]],
    ],
)
def test_connectivity_in_any_form_is_refused(values):
    write("a.csv", values)
    np.save("a.npy", values)
    for name in ("a.csv", "a.npy"):
        with pytest.raises(BenchError, match="not a series"):
            read_series(name)


@pytest.mark.parametrize("frames", [0, 1, 3, 19])
def test_a_run_of_a_few_frames_is_left_out_and_listed(frames):
    write_all(header=ROIS)
    write("ts/007.csv", signal(7, frames), ROIS)
    assert loaded().left_out == {"with fewer than 20 usable frames": ["007"]}
    assert len(loaded(("layout =", "min_frames = 3\nlayout ="))) == 29 + (frames >= 3)


def test_censored_frames_do_not_count_towards_a_runs_length():
    write_all()
    write("ts/007.csv", np.where(np.arange(80)[:, None] % 8, np.nan, signal(7)))
    assert len(loaded()) == 29


def test_a_subject_with_many_dead_rois_is_named():
    write_all()
    write("ts/007.csv", signal(7) * (np.arange(10) > 3))
    assert "  With a tenth or more of the ROIs flat or absent: 1 (007)" in introduction(loaded())


@pytest.mark.parametrize(
    ("others", "runs"),
    [
        ({"_acq-multiband": 200}, 2),
        ({"_run-2": 80}, 2),
        ({"_run-2": 80, "_run-3": 80}, 3),
        ({"_run-1": 30, "_run-2": 50}, 2),
        ({"_dir-AP": 40, "_dir-PA": 40}, 2),
    ],
)
def test_only_a_true_concatenation_is_skipped(others, runs):
    for n in PEOPLE:
        for place_, (entity, frames) in enumerate({"": 80, **others}.items()):
            name = f"{BIDS.format(n)}{entity}_seg-A_stat-mean_timeseries.tsv"
            write(name, signal([n, place_], frames), ROIS, "\t")
    cohort = loaded()
    assert len(cohort.subjects[0].runs) == runs
    assert any("joins" in repair for repair in cohort.repaired) == (runs == len(others))


@pytest.mark.parametrize("series", [".", "{subject}/func/*_timeseries.tsv"])
@pytest.mark.parametrize(("frames", "missing"), [(80, 20), (78, 0)])
def test_xcp_ds_outliers(series, frames, missing):
    for n in PEOPLE:
        write(f"{BIDS.format(n)}_seg-A_timeseries.tsv", signal(n, frames), ROIS, "\t")
        marks = np.isin(np.arange(80), [3, 9])[:, None]
        write(f"{BIDS.format(n)}_outliers.tsv", marks, ["framewise_displacement"])
    cohort = loaded(('series = "."', f'series = "{series}"'))
    assert cohort.subjects[0].runs[0].missing == missing
    assert any("censored" in repair for repair in cohort.repaired)
    write(f"{BIDS.format(1)}_seg-A_timeseries.tsv", signal(1, 70), ROIS, "\t")
    with pytest.raises(BenchError, match="marks 2 of 80 frames"):
        loaded()


@pytest.mark.parametrize(
    "facts",
    [
        {"RepetitionTime": 2000},
        {"RepetitionTime": "2000"},
        {"RepetitionTime": 0},
        {"SamplingFrequency": 0.0005},
        {"FDMean": 999},
    ],
)
def test_a_sidecars_impossible_value_names_it(facts):
    write_all()
    place("ts/001.json").write_text(json.dumps(facts))
    with pytest.raises(BenchError, match=r"001\.json"):
        loaded()


def test_a_tr_from_python_is_checked_too():
    with pytest.raises(BenchError, match="seconds"):
        Run(signal(0), tr=2000)


def test_halfpipes_sidecars():
    name = BIDS + "_feature-corr_atlas-toy_timeseries"
    write_all(f"{name}.tsv", sep="\t")
    for n in PEOPLE:
        facts = {"SamplingFrequency": 0.8, "FDMean": 0.1 + 0.3 * (n % 2)}
        place(f"{name.format(n)}.json").write_text(json.dumps(facts))
    assert_is_the_signal(cohort := loaded())
    assert cohort.subjects[0].runs[0].tr == 0.8
    assert audit(cohort).summary()["tell_the_label"] == ["head motion"]


def test_names_in_another_case_are_the_same_rois():
    write_all(header=ROIS)
    write("ts/001.csv", signal(1)[:, ::-1], [roi.upper() for roi in ROIS[::-1]])
    assert_is_the_signal(loaded())


PARCELS = cifti2.ParcelsAxis.from_brain_models(
    [(roi, cifti2.BrainModelAxis.from_surface([k], 10, "CortexLeft")) for k, roi in enumerate(ROIS)]
)


def save_cifti(path, values, axes=None):
    axes = axes or (cifti2.SeriesAxis(0, 0.8, 80), PARCELS)
    nibabel.save(nibabel.Cifti2Image(values.astype("f4"), axes), path)


def save_conn(path, values):
    data, names = np.empty((2, 1, 12), object)
    data[0, :2], names[0, :2] = [signal(0)[:, :5], signal(0)[:, :1]], ["White Matter", "CSF"]
    for k, roi in enumerate(ROIS, 2):
        data[0, k], names[0, k] = values[:, [k - 2]], roi
    scipy.io.savemat(path, {"data": data, "names": names})


def save_matlab_73(path, values, cells=False):
    def dataset(group, name, content, kind):
        made = group.create_dataset(name, data=content)
        made.attrs["MATLAB_class"] = np.bytes_(kind)
        return made.ref

    with h5py.File(path, "w", userblock_size=512) as file:
        if not cells:
            dataset(file, "ROISignals", values.T, "double")
        else:
            held = file.create_group("#refs#")
            data = [[dataset(held, f"d{k}", values.T[[k]], "double")] for k in range(10)]
            names = [[dataset(held, roi, np.uint16([[ord(roi)]]), "char")] for roi in ROIS]
            dataset(file, "data", np.array(data, h5py.ref_dtype), "cell")
            dataset(file, "names", np.array(names, h5py.ref_dtype), "cell")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_gift(path, values):
    nibabel.save(nibabel.Nifti1Image(values.astype("f4"), np.eye(4)), path)


@pytest.mark.parametrize(
    ("name", "save", "named", "tr"),
    [
        ("sub-{:03}_task-rest.ptseries.nii", save_cifti, True, 0.8),
        (BIDS + "_seg-A_den-91k_stat-mean_timeseries.ptseries.nii", save_cifti, True, 0.8),
        ("sub{:03}_000.netts", lambda path, x: write(path, x.T, sep="\t"), False, None),
        ("ica_sub{:03}_timecourses_ica_s1_.nii", save_gift, False, None),
        ("ROI_Subject{:03}_Condition000.mat", save_conn, True, None),
        ("ROI_Subject{:03}.mat", lambda path, x: save_matlab_73(path, x, True), True, None),
        ("ROISignals_{:03}.mat", save_matlab_73, False, None),
    ],
)
def test_a_pipelines_own_format(name, save, named, tr):
    for n in PEOPLE:
        save(place(name.format(n)), signal(n))
    assert_is_the_signal(cohort := loaded())
    assert (list(cohort.rois) == ROIS, cohort.subjects[0].runs[0].tr) == (named, tr)


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda path: save_cifti(path, MATRIX, (PARCELS, PARCELS)), "connectivity matrix"),
        (
            lambda path: save_cifti(path, signal(0), (cifti2.SeriesAxis(0, 800, 80), PARCELS)),
            "TR in",
        ),
        (lambda path: save_gift(path, np.ones((3, 3, 3, 9))), "bench data extract"),
        (lambda path: place(path).write_text("words"), "not a valid"),
    ],
)
def test_a_nifti_file_that_is_no_series(save, message):
    save("a.nii")
    with pytest.raises(BenchError, match=message):
        read_series("a.nii")
