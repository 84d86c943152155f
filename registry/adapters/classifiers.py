"""`from_sklearn`: any scikit-learn classifier or pipeline, as a model."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..errors import BenchError, suggest
from ..features import MATRICES, OnFeatures
from ..numerics import sigmoid
from ..protocols import Context, State
from ..subjects import Subjects
from . import saving

FEATURES = (*MATRICES, "series")
VERSION = 1  # raise this when the adapter changes scores
LARGEST_MARGIN = 10  # as a logit. Larger ones are scaled down, or their scores would tie at 1.
# Their `random_state` changes no fit while this parameter has one of these values.
UNSEEDED = {
    "LogisticRegression": ("solver", ("lbfgs", "newton-cg", "newton-cholesky")),
    "LogisticRegressionCV": ("solver", ("lbfgs", "newton-cg", "newton-cholesky")),
    "RidgeClassifier": ("solver", ("auto", "svd", "cholesky", "lsqr", "sparse_cg")),
    "SVC": ("probability", (False, "deprecated")),
    "NuSVC": ("probability", (False, "deprecated")),
    "PCA": ("svd_solver", ("full", "covariance_eigh")),
}


class SklearnModel(OnFeatures):
    """Without a `template`, it can only restore a saved one."""

    template: ClassVar[Any] = None
    measure: ClassVar[str] = "corr"  # one of FEATURES

    def __init__(self) -> None:
        self.kind = MATRICES.get(self.measure, self.kind)

    def measured(self, subjects: Subjects) -> Any:
        if self.measure == "series":
            return [
                np.concatenate([run.series for run in runs], dtype=float) for runs in subjects.runs
            ]
        return super().measured(subjects)

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        from sklearn.base import clone

        known, self.fitted = train + validation, clone(self.template)
        for step in _steps(self.fitted):
            if hasattr(step, "random_state"):
                step.random_state = context.seed
        features = self.fit_features(known)
        with self._naming_errors(features), _numpy_seeded(context.seed):
            self.fitted.fit(_own_copy(features), known.labels)
            self.slope = 1.0
            if not hasattr(self.fitted, "predict_proba") and hasattr(
                self.fitted, "decision_function"
            ):
                largest = np.abs(self.fitted.decision_function(_own_copy(features))).max()
                self.slope = LARGEST_MARGIN / max(float(largest), LARGEST_MARGIN)

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        features = _own_copy(self.features(subjects))
        with self._naming_errors(features):
            if hasattr(self.fitted, "predict_proba"):
                return np.asarray(self.fitted.predict_proba(features), float)[:, 1]
            if hasattr(self.fitted, "decision_function"):
                return sigmoid(self.slope * np.ravel(self.fitted.decision_function(features)))
            return np.asarray(self.fitted.predict(features), float)

    def state(self) -> State:
        values: dict[str, object] = {"sklearn": self.measure, "slope": self.slope}
        try:
            arrays = {"skops": saving.dumped(self.fitted, self.template)}
        except BenchError as error:
            return State({}, values | {"unsaved": str(error)})
        return self.with_features(State(arrays, values))

    def restore(self, state: State, context: Context) -> None:
        if why := state.values.get("unsaved"):
            raise BenchError(
                f"This model was scored, but could not be saved without pickle: {why} "
                "To predict or explain with it, replace that step, and run it again."
            )
        self.restore_features(state)
        self.fitted, self.slope = (
            saving.loaded(state.arrays["skops"], self.template),
            state.values["slope"],
        )

    @contextlib.contextmanager
    def _naming_errors(self, features: Any) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError) as error:
            given = (
                f"a list of {len(features)} arrays of frames × ROIs"
                if isinstance(features, list)
                else f"{len(features)} subjects × {features.shape[1]:,} edges of {self.measure}"
            )
            raise BenchError(
                f"{type(self.fitted).__name__} failed on {given}: {error}\nFor another input, use "
                f"from_sklearn(..., features=), with one of {', '.join(FEATURES)}."
            ) from error


def from_sklearn(
    classifier: Any, features: str = "corr", *, deterministic: bool | None = None
) -> type[SklearnModel]:
    """A model to pass to `run` or to `register`. Each job fits a clone, seeded by the job.

    `features` is "corr", "partial" or "tangent" for their edges, or "series" for a list of arrays.
    `deterministic` says whether every seed gives the same fit, where that cannot be told.
    """
    from sklearn.base import clone, is_regressor

    if features not in FEATURES:
        raise BenchError(f"There are no features {features!r}. {suggest(features, FEATURES)}")
    if isinstance(classifier, type):
        raise BenchError(f"Give an instance, as in {classifier.__name__}(), and not the class.")
    methods = [hasattr(classifier, name) for name in ("get_params", "fit", "predict")]
    if not all(methods) or (hasattr(classifier, "__sklearn_tags__") and is_regressor(classifier)):
        raise BenchError(
            f"{type(classifier).__name__} is not a scikit-learn classifier, or a pipeline that "
            "ends in one."
        )
    template = clone(classifier)
    last = template.steps[-1][1] if hasattr(template, "steps") else template
    members = {
        "template": template,
        "measure": features,
        "takes": () if features == "series" else OnFeatures.takes,
        "wraps": ("scikit-learn", VERSION, features, template),
        "about": f"{' '.join(repr(template).split())}, on {features}.",
        "deterministic": _ignores_seed(template) if deterministic is None else deterministic,
    }
    name = re.sub(r"\W", "", f"{type(last).__name__}_{features}", flags=re.ASCII)
    return type(name, (SklearnModel,), members)


def _steps(estimator: Any) -> list[Any]:
    """Itself and all its parameters, at any depth: a search's splitter is one of them."""
    return [estimator, *estimator.get_params(deep=True).values()]


def _ignores_seed(template: Any) -> bool:
    def surely(step: Any) -> bool:
        if isinstance(step, dict):  # a grid of parameters, which may hold any estimator
            return all(map(surely, step.values())) and not any(
                key.endswith(("solver", "probability")) for key in map(str, step)
            )
        if isinstance(step, list | tuple):
            return all(map(surely, step))
        if not (hasattr(step, "fit") or hasattr(step, "get_n_splits") or callable(step)):
            return True
        if not getattr(step, "__module__", "").startswith(("sklearn.", "nilearn.")):
            return False
        if hasattr(step, "get_n_splits") and hasattr(step, "shuffle"):
            return not step.shuffle
        if callable(step):
            return "mutual_info" not in getattr(step, "__name__", "")
        parameter, harmless = UNSEEDED.get(type(step).__name__, ("", ()))
        return not hasattr(step, "random_state") or getattr(step, parameter, None) in harmless

    return all(map(surely, _steps(template)))


def _own_copy(features: Any) -> Any:
    """In float64, and safe from a step that works in place."""
    return (
        [one.copy() for one in features] if isinstance(features, list) else features.astype(float)
    )


@contextlib.contextmanager
def _numpy_seeded(seed: int) -> Iterator[None]:
    """For steps that draw from NumPy's global generator."""
    before = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(before)
