"""What the voxel models share: one grid and mask, and a network that the one trainer trains."""

from dataclasses import asdict, dataclass
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray

from ....registry import Between, Context, Input, Network, State, Subjects
from ....registry.images import Derive, Grid, brain_mask, stored_run
from ....registry.threads import in_threads


@dataclass(kw_only=True)
class OnImages:
    voxel: Annotated[float, Between(1, 20)] = 6.0  # millimetres

    needs: ClassVar[tuple[Input, ...]] = ("images",)
    approximate: ClassVar[str] = "we have only a description of it, and the sizes are ours."
    decided: ClassVar[tuple[str, ...]] = (
        "Runs are smoothed and resampled to cubic voxels, and each voxel is z-scored. The mask has "
        "the voxels with a signal in four fifths of the training runs.",
    )

    def network(self) -> Network:
        """Its module's `series` are (subject, frame, voxel), over the whole of `self.grid`."""
        raise NotImplementedError

    def derive(self) -> Derive | None:
        return None

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        images = [image for own in train.images for image in own]
        self.grid = Grid.covering(images[0].open(), self.voxel)
        in_threads(lambda image: stored_run(image, self.grid), images)
        self.mask = brain_mask(images, self.grid)
        self.trainer = context.trainer(self.network(), type(self).__name__)
        self.trainer.fit(self.voxels(train), self.voxels(validation), context)

    def voxels(self, subjects: Subjects) -> Subjects:
        """With their images as runs, which stay on disk."""
        runs = in_threads(
            lambda own: tuple(stored_run(one, self.grid, self.mask, self.derive()) for one in own),
            subjects.images,
        )
        return subjects.with_runs(runs)

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        return self.trainer.predict(self.voxels(subjects))

    def state(self) -> State:
        own = self.trainer.state()
        return State({**own.arrays, "mask": self.mask}, {**own.values, "grid": asdict(self.grid)})

    def restore(self, state: State, context: Context) -> None:
        grid, self.mask = state.values["grid"], state.arrays["mask"]
        self.grid = Grid(grid["voxel"], (*grid["origin"],), (*grid["shape"],))
        self.trainer = context.trainer(self.network(), type(self).__name__)
        self.trainer.restore(state, context)
