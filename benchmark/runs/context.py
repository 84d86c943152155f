"""What a job lends to its estimator."""

import dataclasses
from dataclasses import dataclass

from ...registry import Network, Recipe
from ...registry.naming.specs import assemble
from ...registry.protocols import Trainer
from ..training.context import TrainingContext


@dataclass(frozen=True)
class JobContext(TrainingContext):
    recipe: Recipe | None = None  # the model's, for the networks that it is made of

    def trainer(self, network: Network, stage: str) -> Trainer:
        from ..training import trainer

        staged = dataclasses.replace(self, stage=f"{self.stage}/{stage}")
        recipe = self.recipe or network.recipe
        return trainer.Trainer(stage, network, assemble(network), recipe, staged)
