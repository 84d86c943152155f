"""A 4-D run, which stays on disk until a model reads it."""

from typing import Any, Protocol


class Image(Protocol):
    """`boldbench.registry.io.ImageFile` is one that lies in a NIfTI file."""

    @property
    def path(self) -> str:
        """What a message calls it."""

    @property
    def tr(self) -> float | None:
        """Seconds, in place of the header's."""

    @property
    def digest(self) -> str:
        """A hash of its content."""

    def open(self) -> Any:
        """As a nibabel image."""
