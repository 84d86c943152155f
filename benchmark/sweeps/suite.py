"""What a suite stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import msgspec

from ..data.conditions import conditions
from ..data.request import CohortRequest
from ..data.toml_files import Table

FIGURES = ("accuracy", "sensitivity", "specificity", "auc")

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Axes = Mapping[str, list[Any]]


@dataclass(frozen=True)
class Grid:
    """A model, and the values to try. One value for each key makes it a single model."""

    model: str
    parameters: Axes  # by "part.parameter"
    recipe: Axes  # which must apply to the model
    shared_recipe: Axes  # the suite's, which applies where it can
    seeds: list[int]
    phenotypes: list[bool]
    choose_by: str = "loss"
    atlas: str | None = None  # if given, it runs on no other
    permutations: int = 0


class Reported(Table, frozen=True):
    """A figure from a paper. It is shown, and never compared with ours."""

    label: str | None = None
    model: str | None = None
    atlas: str | None = None
    protocol: str = ""
    sites: dict[str, Share] = {}  # accuracies
    accuracy: Share | None = None
    sensitivity: Share | None = None
    specificity: Share | None = None
    auc: Share | None = None

    def __post_init__(self) -> None:
        if not (self.label or self.model):
            raise ValueError("it needs a model or a label.")

    @property
    def figures(self) -> dict[str, float]:
        given = msgspec.structs.asdict(self)
        return {key: given[key] for key in FIGURES if given[key] is not None}

    @property
    def title(self) -> str:
        return self.label or (f"{self.model} ({self.atlas})" if self.atlas else f"{self.model}")


@dataclass(frozen=True)
class Suite:
    name: str
    version: str
    about: str
    cohorts: list[CohortRequest]
    splits: list[str | None]
    grids: list[Grid]
    reported: list[Reported]
    included: list["Suite"] = field(default_factory=list)
    # If given, "*" in a model's name stands for --model, or else for this. What cannot be asked of
    # that model or cohort is then left out.
    any_model: str | None = None

    @property
    def sections(self) -> list["Suite"]:
        """Itself, if it has models, and all that it includes."""
        inner = [section for suite in self.included for section in suite.sections]
        return [self, *inner] if self.grids else inner

    def overridden(
        self,
        asked: CohortRequest,
        split: str | None,
        seeds: list[int],
        recipe: Mapping[str, object],
        permutations: int | None,
    ) -> "Suite":
        """Whatever is given beats the suite's, but conditions add up."""
        grids = [
            replace(
                grid,
                seeds=seeds or grid.seeds,
                recipe={key: values for key, values in grid.recipe.items() if key not in recipe},
                shared_recipe={**grid.shared_recipe, **{k: [v] for k, v in recipe.items()}},
                permutations=grid.permutations
                if permutations is None or (self.any_model and not grid.permutations)
                else permutations,
            )
            for grid in self.grids
        ]
        cohorts = self.cohorts
        if asked.data:
            # The suite's atlas belongs to its own dataset, and may mean nothing in another.
            same = [replace(one, data=asked.data) for one in cohorts if one.word == asked.word]
            cohorts = same or [replace(one, data=asked.data, atlas=None) for one in cohorts]
        cohorts = [self._narrowed(one, asked) for one in cohorts]
        splits: list[str | None] = self.splits if split is None else [split]
        return replace(self, cohorts=list(dict.fromkeys(cohorts)), splits=splits, grids=grids)

    def _narrowed(self, own: CohortRequest, asked: CohortRequest) -> CohortRequest:
        return replace(
            own,
            atlas=asked.atlas.lower() if asked.atlas else own.atlas,
            permute_labels=own.permute_labels
            if asked.permute_labels is None
            else asked.permute_labels,
            where=conditions([*own.where, *asked.where]),
            target=asked.target or own.target,
            test=own.test if self.any_model and not own.test else asked.test or own.test,
            same_rois=asked.same_rois or own.same_rois,
        )
