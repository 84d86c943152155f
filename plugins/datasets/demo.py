"""A simulated cohort, with a group difference planted in known ROIs."""

import functools
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray

from ...registry import BenchError, Between, Cohort, Run, Seed, Subject
from ._demo_images import DemoImage, ImageEffect

NETWORKS = 7
TRS = (2.0, 2.5, 1.96, 2.0, 1.5)  # seconds, by site
LENGTHS = (1.0, 0.75, 1.3, 1.15, 0.9)  # times `frames`, by site
PLANTED_SHARE = 0.5  # of the ROIs
TILT = 2.0  # the most that severity changes the exponent of a planted ROI's spectrum
SEPARATION = 4.0  # between the groups' mean severities at effect 1, in deviations within a group
MAX_VALUES = 3e9


@dataclass(frozen=True)
class Demo:
    """A simulated cohort: resting-state networks, several scanners, and a planted effect.

    Each subject has a severity, which is normal and higher in cases. In the planted ROIs it speeds
    up the signal and strengthens a source that they share with alternating signs.
    `effect` scales every difference between cases and controls, in phenotypes and motion too.
    With `effect_in=connectivity` severity changes only how much of that source is shared, so no
    ROI alone, phenotype or motion tells the groups apart. `confound` spreads the sites' prevalence.

    The default effect is far larger than ADHD's, so that sixty small steps of training find it.
    """

    subjects: Annotated[int, Between(20, 100_000)] = 300
    _: KW_ONLY
    rois: Annotated[int, Between(4, 2000)] = 190
    frames: Annotated[int, Between(16, 5000)] = 160  # a typical run
    sites: Annotated[int, Between(1, 50)] = 4
    effect: Annotated[float, Between(0, 10)] = 1.0
    effect_in: Literal["everything", "connectivity"] = "everything"
    confound: Annotated[float, Between(0, 1)] = 0.0  # at 1, the outermost sites have one class each
    seed: Seed = 0
    images: bool = False  # whether each subject has a small 4-D run too
    image_effect: ImageEffect = "all"

    public_labels = True
    simulated = True

    def __post_init__(self) -> None:
        if self.subjects * self.rois * self.frames > MAX_VALUES:
            raise ValueError(f"subjects × rois × frames must be at most {MAX_VALUES:,.0f}.")

    @functools.cached_property
    def planted(self) -> NDArray[np.intp]:
        """The columns in which cases differ from controls."""
        count = max(round(self.rois * PLANTED_SHARE), 2)
        return np.sort(self._rng(0).permutation(self.rois)[:count])

    def load(self, directory: Path | None, atlas: str | None) -> Cohort:
        if directory is not None or atlas is not None:
            raise BenchError(
                "The demo cohort is simulated, so it takes no --data-dir or --atlas. "
                "To use real data, name it, as in --data adhd200."
            )
        rng = self._rng(1)
        loadings = 0.15 * rng.standard_normal((NETWORKS, self.rois))
        loadings[np.arange(self.rois) * NETWORKS // self.rois, np.arange(self.rois)] += 0.8
        scanners = 0.2 * rng.standard_normal((self.sites, self.rois))  # each one's shared artefact

        subjects, holdout = [], set()
        for site in range(self.sites):
            numbers = np.arange(site, self.subjects, self.sites)
            tilt = (2 * site / (self.sites - 1) - 1) if self.sites > 1 else 0
            cases = round(len(numbers) * (1 + self.confound * tilt) / 2)
            for place, number in enumerate(rng.permutation(numbers).tolist()):
                subjects.append(self._subject(number, int(place < cases), site, loadings, scanners))
                if place % 3 == 2:
                    holdout.add(subjects[-1].id)
        rois = [str(roi + 1) for roi in range(self.rois)]
        return Cohort("demo", subjects, rois, holdout=frozenset(holdout), simulated=True)

    def _subject(
        self,
        number: int,
        label: int,
        site: int,
        loadings: NDArray[np.float64],
        scanners: NDArray[np.float64],
    ) -> Subject:
        rng, difference = self._rng(2, number), self.effect * (label - 0.5)
        tr = TRS[site % len(TRS)]
        frames = round(self.frames * LENGTHS[site % len(LENGTHS)] * rng.uniform(0.9, 1))
        severity = SEPARATION * difference + rng.standard_normal()

        own = loadings + 0.1 * rng.standard_normal(loadings.shape)
        series = _bold(rng, frames, NETWORKS, tr) @ own + 0.7 * _bold(rng, frames, self.rois, tr)
        series += _bold(rng, frames, 1, tr) * scanners[site]
        # Preprocessing removes the global signal. Doing that apart for the planted ROIs, and before
        # planting, keeps the effect out of the others.
        planted = np.bincount(self.planted, minlength=self.rois) > 0
        series /= series.std(0)
        for part in (planted, ~planted):
            series[:, part] -= series[:, part].mean(1, keepdims=True)
        signs = np.resize([1, -1], planted.sum())
        strength, source = 1 / (1 + np.exp(-severity)), _bold(rng, frames, 1, tr) * signs
        if self.effect_in == "everything":
            series[:, planted] += 0.5 * strength * source
            series[:, planted] = _tilted(series[:, planted], tr, TILT * np.tanh(severity / 3))
        else:  # each ROI's own source makes up what it does not share, and has the same spectrum
            own_source = _bold(rng, frames, len(signs), tr)
            series[:, planted] += np.sqrt(strength) * source + np.sqrt(1 - strength) * own_source
            difference = 0
        series += 0.15 * rng.standard_normal(series.shape)

        phenotypes = {
            "sex": float(rng.random() < 0.6 + 0.15 * difference),
            "age": rng.uniform(7, 18),
            "handedness": float(rng.random() < 0.9),
            "iq": rng.normal(108 - 6 * difference, 14) if rng.random() < 0.95 else np.nan,
        }
        motion = rng.lognormal(-2 + 0.2 * difference, 0.5)
        image = DemoImage((self.seed, 3, number), frames, tr, severity, self.image_effect)
        name = f"site-{site + 1:0{len(str(self.sites))}}"
        return Subject(
            f"sim{number:05}",
            label,
            name,
            [Run(series, tr)],
            phenotypes,
            motion,
            images=[image] * self.images,
        )

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])


def _bold(rng: np.random.Generator, frames: int, count: int, tr: float) -> NDArray[np.float64]:
    """Unit-variance noise whose power falls as 1/f, within about 0.01 to 0.1 Hz."""
    spectrum = np.fft.rfft(rng.standard_normal((frames, count)), axis=0)
    return np.fft.irfft(spectrum * _amplitudes(frames, tr), frames, axis=0)


@functools.lru_cache(256)
def _amplitudes(frames: int, tr: float) -> NDArray[np.float64]:
    hertz = np.maximum(np.fft.rfftfreq(frames, tr), 1e-4)
    power = 1 / hertz / (1 + (0.01 / hertz) ** 4) / (1 + (hertz / 0.1) ** 8)
    return np.sqrt(power / power.mean())[:, None]


def _tilted(series: NDArray[np.float64], tr: float, exponent: float) -> NDArray[np.float64]:
    """Multiply the power at each frequency f by f^exponent, pivoting at 0.03 Hz."""
    hertz = np.clip(np.fft.rfftfreq(len(series), tr), 0.01, 0.1)
    gain = (hertz / 0.03) ** (exponent / 2)
    return np.fft.irfft(np.fft.rfft(series, axis=0) * gain[:, None], len(series), axis=0)
