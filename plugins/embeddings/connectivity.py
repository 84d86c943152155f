"""An embedding that knows what a crop cannot show."""

from .linear import Linear


class Fc(Linear):
    """One linear layer from an ROI's row of the correlation matrix of whole runs."""

    version = 1
    axes = ("roi",)
    reads = "connectivity"
