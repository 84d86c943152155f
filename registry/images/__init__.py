"""4-D runs as an input, for models that read voxels. Nothing here loads unless one does."""

from .grid import Grid
from .stored import Derive, StoredRun, brain_mask, stored_run

__all__ = ["Derive", "Grid", "StoredRun", "brain_mask", "stored_run"]
