"""Images as an input, and the models that read them."""

import itertools
import os
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
from fixed_scores import VOXELS
from scipy import stats

from boldbench.benchmark import audit, compare, extract, load_cohort, predict, run
from boldbench.plugins.baselines.voxels._layers import ClipScores
from boldbench.plugins.baselines.voxels.maps import falff, reho
from boldbench.registry import BenchError
from boldbench.registry.images import Grid, stored_run
from boldbench.registry.io import ImageFile
from boldbench.registry.nn import drawing_from

pytestmark = pytest.mark.usefixtures("_one_thread")

DEMO = "demo:subjects={},rois=4,frames=48,sites=1,images=true"
BRIEF = {"epochs": 6}
PARTICIPANTS = (
    '[participants]\nfile = "people.csv"\nid = "id"\nlabel = "dx"\npositive = 1\nnegative = 0'
)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("images")


@pytest.mark.parametrize("name", ["fmri1.nii.gz", "fmri2.nii.gz"])
def test_the_maps_are_their_definitions(real_data, name):
    volumes = np.moveaxis(nibabel.load(real_data / "samples/images" / name).get_fdata(), 3, 0)
    volumes[:, :2, :3] = 0
    frames, times = len(volumes), np.arange(len(volumes))
    found, inside = (falff(volumes, 1.35), reho(volumes)), np.ptp(volumes, axis=0) > 0
    for voxel in np.argwhere(inside)[::13]:
        own = volumes[:, *voxel]
        own = own - np.polyval(np.polyfit(times, own, 1), times)
        spectrum = {
            k / frames / 1.35: abs(own @ np.exp(-2j * np.pi * k * times / frames))
            for k in range(1, frames // 2 + 1)
        }
        low = sum(size for hertz, size in spectrum.items() if 0.01 <= hertz <= 0.08)
        assert found[0][*voxel] == pytest.approx(low / sum(spectrum.values()))

        near = [voxel + step for step in itertools.product((-1, 0, 1), repeat=3)]
        near = [v for v in near if (v >= 0).all() and (v < inside.shape).all() and inside[*v]]
        sums = sum(stats.rankdata(volumes[:, *v]) for v in near)
        w = 12 * np.square(sums - sums.mean()).sum() / (len(near) ** 2 * (frames**3 - frames))
        assert found[1][*voxel] == pytest.approx(w)
    assert not (found[0][~inside].any() or found[1][~inside].any())  # noqa: PT018


@pytest.mark.parametrize("model", VOXELS)
def test_a_model_finds_a_planted_effect_and_nothing_without_one(model, cache, monkeypatch):
    monkeypatch.setenv("BOLDBENCH_CACHE", str(cache))
    planted = run(model, DEMO.format(120), recipe=BRIEF, phenotypes=False)
    assert (planted.metrics.auc > 0.8, planted.summary()["imaging_only"]) == (True, True)
    assert run(model, DEMO.format(72) + ",effect=0", recipe={"epochs": 3}).above_chance is False
    assert "approximate" in planted.experiment.caveats[0]


@pytest.mark.parametrize(
    ("effect", "model"),
    [("amplitude", "cnn3d_like"), ("coherence", "cnn3d_like"), ("coupling", "staae_like")],
)
def test_each_effect_is_there_alone(effect, model):
    assert run(model, f"{DEMO.format(90)},image_effect={effect}", recipe=BRIEF).metrics.auc > 0.8


@pytest.fixture
def scans():
    cohort = load_cohort(DEMO.format(24))
    Path("scans").mkdir()
    for subject in cohort.subjects:
        subject.images[0].open().to_filename(f"scans/{subject.id}.nii.gz")
    Path("people.csv").write_text(
        "\n".join(["id,dx", *(f"{s.id},{s.label}" for s in cohort.subjects)])
    )
    Path("alone.toml").write_text(f'images = "scans/{{subject}}.nii.gz"\ntr = 2\n{PARTICIPANTS}')
    return cohort


def test_images_stand_alone_or_beside_extracted_series_on_the_same_folds(scans):
    labels = np.arange(1200).reshape(10, 12, 10) // 150 + 1
    nibabel.Nifti1Image(labels.astype("i2"), np.diag([6, 6, 6, 1])).to_filename("atlas.nii")
    options = {"confounds": "none", "participants": "people.csv", "tr": 2, "jobs": 1}
    both = extract("scans/{subject}.nii.gz", "atlas.nii", "lab", **options)
    both.write_text(both.read_text().replace("FILL IN", "1", 1).replace("FILL IN", "0"))

    voxels = run("cnn3d_like", both, split="kfold2", recipe=BRIEF)
    assert compare(voxels, run("corr", both, split="kfold2")).notes == []
    alone = run("cnn3d_like", "alone.toml", split="kfold2", recipe=BRIEF)
    assert alone.predictions.score == pytest.approx(voxels.predictions.score, abs=0.02)
    assert predict(alone, both).scores == pytest.approx(
        alone.to_frame().sort_values("subject").score, abs=1e-5
    )
    with pytest.raises(BenchError, match="has only images"):
        run("corr", "alone.toml")

    os.remove("scans/sim00003.nii.gz")
    with pytest.raises(BenchError, match="no image, such as sim00003"):
        run("cnn3d_like", both)
    shutil.rmtree("scans")
    assert run("corr", both, split="kfold2").cached


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda image: nibabel.Nifti1Image(image.dataobj, np.diag([3, 3, 3, 1])),
            "not in the others' space",
        ),
        (lambda image: image.slicer[..., 0], "a run is 4-D"),
        (None, "Cannot read"),
    ],
)
def test_an_image_that_cannot_be_used_is_named(scans, change, message):
    path = Path("scans/sim00005.nii.gz")
    if change:
        change(scans.subjects[5].images[0].open()).to_filename(path)
    else:
        path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(BenchError, match=message) as caught:
        run("cnn3d_like", "alone.toml")
    assert path.name in str(caught.value)


def test_one_image_under_two_ids_is_found(scans):
    shutil.copy("scans/sim00001.nii.gz", "scans/sim00002.nii.gz")
    assert audit("alone.toml").twins == [["sim00001", "sim00002"]]


def test_the_mask_is_the_training_subjects(scans):
    first = run("cnn3d_like", "alone.toml", folds=[0], recipe=BRIEF)
    tested = first.jobs[0].subjects[0]
    image = nibabel.load(f"scans/{tested}.nii.gz")
    noise = np.random.default_rng(0).normal(100, 1, image.shape).astype("f4")
    nibabel.Nifti1Image(noise, image.affine).to_filename(f"scans/{tested}.nii.gz")
    second = run("cnn3d_like", "alone.toml", folds=[0], recipe=BRIEF)
    assert (second.cached, second.jobs[0].scores[1:]) == (
        False,
        pytest.approx(first.jobs[0].scores[1:]),
    )
    assert second.estimator().mask.sum() == 8 * 10 * 8


def test_a_finer_flipped_image_comes_to_the_same_grid_and_a_damaged_cache_is_made_again(scans):
    coarse = scans.subjects[0].images[0].open()
    fine = np.asarray(coarse.dataobj).repeat(3, 0).repeat(3, 1).repeat(3, 2)[::-1]
    affine = np.diag([-2.0, 2, 2, 1])
    affine[:3, 3] = 56, -2, -2
    nibabel.Nifti1Image(fine, affine).to_filename("fine.nii")
    grid = Grid.covering(coarse, 6)
    ours, theirs = (
        stored_run(one, grid).series for one in (ImageFile("fine.nii"), scans.subjects[0].images[0])
    )
    before, inside = ours[:], theirs[:].any(0)
    assert (before * theirs[:]).mean(0)[inside].min() > 0.8
    ours.file.write_bytes(ours.file.read_bytes().replace(b"\0\0", b"\1\1", 50))
    np.testing.assert_array_equal(stored_run(ImageFile("fine.nii"), grid).series[:], before)


def test_the_dropout_of_clips_draws_from_their_subjects_keys():
    module, series = ClipScores(4, (5, 5, 5)), torch.randn(3, 8, 125)
    keys, before = torch.arange(3, dtype=torch.int32) * 10**6, torch.get_rng_state()
    with drawing_from(keys):
        together = module(series)
    with drawing_from(keys[2:]):
        torch.testing.assert_close(module(series[2:]), together[2:])
    assert torch.equal(torch.get_rng_state(), before)
    assert not torch.allclose(module.eval()(series), together)
