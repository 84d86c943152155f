"""What each kind of plugin provides, and what the harness hands to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, runtime_checkable

from .recipe import Recipe

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from torch import nn

    from .cohort import Cohort
    from .folds import Fold
    from .subjects import Input, Subjects

Axis = Literal["time", "roi"]
# Crops of one length, whole series of any length, or each subject's correlation matrix.
Reads = Literal["crops", "series", "connectivity"]


@dataclass(frozen=True)
class State:
    """All that a fitted estimator knows. There is no pickle: `values` must be JSON."""

    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)


class Estimator(Protocol):
    """The one interface that the harness evaluates.

    It receives the inputs in `needs`, and those that it `accepts`: see traits.py.
    """

    @property
    def needs(self) -> tuple[Input, ...]: ...

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None: ...

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        """Each subject's probability of being a case."""

    def state(self) -> State: ...

    def restore(self, state: State, context: Context) -> None: ...


@runtime_checkable
class Contributing(Protocol):
    """An estimator that explains itself. For others, `bench explain` flattens each ROI in turn."""

    def contributions(self, subjects: Subjects) -> NDArray[Any]:
        """Each ROI's share of each logit, as (subject, ROI) or (subject, ROI, ROI)."""


@runtime_checkable
class Trainer(Estimator, Protocol):
    """A network, as an estimator."""

    validation_scores: list[float]  # at the epoch that was kept

    def outputs(self, subjects: Subjects) -> NDArray[np.float64]:
        """The module's output for each subject, averaged over their runs."""

    def attention(self, subjects: Subjects) -> dict[Any, NDArray[np.float32]]:
        """Each subject's maps, by the layer that they come from."""


class Context(Protocol):
    """What the harness lends to one job."""

    @property
    def seed(self) -> int: ...

    @property
    def fold(self) -> int: ...

    def rng(self, purpose: str) -> np.random.Generator:
        """A new random stream, made from the seed, the fold and `purpose` alone."""

    def trainer(self, network: Network, stage: str) -> Trainer:
        """An unfitted estimator that trains `network`, on random streams named after `stage`.

        It follows the calling estimator's `recipe`, as `--set` left it, or else the network's own.
        """


@dataclass(frozen=True)
class Shape:
    """The sizes that a network is built for."""

    frames: int
    rois: int
    phenotypes: int  # 0 without them
    whole: bool = False  # whether series come whole. If so, `frames` is the least of any.

    def tokens(self, axis: Axis) -> int:
        return self.frames if axis == "time" else self.rois

    def features(self, axis: Axis) -> int:
        """A time token is one frame, and an ROI token is one ROI's series."""
        return self.rois if axis == "time" else self.frames


class Embedding(Protocol):
    @property
    def axes(self) -> tuple[str, ...]: ...

    def build(self, features: int, width: int) -> nn.Module:
        """A module from (subject, token, features) to (subject, token, width)."""


class Decoder(Protocol):
    def build(self, axis: Axis, width: int, hidden: int, dropout: float) -> nn.Module:
        """A module from tokens on `axis` and the encoder's output to tokens of the same shape."""


class Head(Protocol):
    def build(self, width: int, phenotypes: int) -> nn.Module:
        """A module from (subject, token, width) and (subject, phenotypes) to a logit a subject."""


@dataclass(frozen=True)
class Parts:
    """The plugins that a name adds to a network. The harness places the masks itself."""

    embeddings: Mapping[Axis, Embedding]
    masks: Mapping[str, Any]  # each a `nn.Mask`
    decoder: Any  # a Decoder, or None where neither the name nor the defaults give one
    head: Any  # likewise a Head


@runtime_checkable
class HasLoss(Protocol):
    """A network's module that trains on something other than binary cross-entropy."""

    def loss(self, batch: Any, labels: Any) -> Any:
        """A mean over the batch's subjects."""


class Network:
    """A backbone, or a baseline that is a neural network: a module and a recipe, never a loop."""

    recipe: ClassVar[Recipe] = Recipe()
    # A network that reads "series" is scored on them whole, and trains on crops if its recipe does.
    reads: ClassVar[Reads] = "crops"
    needs: ClassVar[tuple[Input, ...]] = ("series",)
    accepts: ClassVar[tuple[Input, ...]] = ()
    takes: ClassVar[tuple[str, ...]] = ()  # the kinds of part that a name may add
    defaults: ClassVar[str] = ""  # the parts that it has when the name gives none
    axes: ClassVar[tuple[Axis, ...]] = ()  # the axes that it embeds
    # Whether one subject's output depends on others in its batch. Batch norm is noticed unaided.
    interacts: ClassVar[bool] = False
    # About the fewest subjects in a chunk on the CPU, where fewer would make its products thin.
    least_chunk: ClassVar[int] = 1
    # Whether its module gives features and not a logit. Its own `loss` then also picks the epoch.
    pretext: ClassVar[bool] = False
    # Whether `graphs=auto` may replay its step on CUDA. That is never done with others' code.
    replayable: ClassVar[bool] = True

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        """A module from a `Batch` to a logit a subject. It may also be a `HasLoss`."""
        raise NotImplementedError


class Correction(Protocol):
    """Takes something out of subjects × features. It never sees a label.

    It is given the `covariates` that it declares and the cohort has, as in `Subjects.covariates`.
    """

    def fit(self, features: NDArray[Any], covariates: Mapping[str, NDArray[Any]]) -> None: ...

    def correct(
        self, features: NDArray[Any], covariates: Mapping[str, NDArray[Any]]
    ) -> NDArray[Any]:
        """A new array, in which each subject's row depends on no other subject's."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


class RecipePlugin(Protocol):
    def revise(self, default: Recipe) -> Recipe:
        """The recipe to use in place of the network's own."""


@dataclass(frozen=True)
class Preset:
    """A name for a whole model."""

    model: str
    about: str = ""


@dataclass(frozen=True)
class Download:
    url: str
    name: str  # its path in the dataset's folder
    checksum: str | None = None  # such as "sha256:..."
    page: str | None = None  # where a person can log in and get it
    optional: bool = False  # the cohort loads without it


@runtime_checkable
class Fetchable(Protocol):
    """A dataset that `bench data fetch` can download."""

    terms: str
    citation: str

    def downloads(self, directory: Path, atlas: str | None) -> Iterable[list[Download]]:
        """Each list is fetched before the next is asked for."""


class Dataset(Protocol):
    def load(self, directory: Path | None, atlas: str | None) -> Cohort:
        """Read the cohort. The arguments are `--data-dir` and `--atlas`."""


class Split(Protocol):
    def split(self, cohort: Cohort) -> Sequence[Fold]: ...
