"""Our own transformer."""

from ...registry import Preset

COMPACT = Preset(
    "enc_dec:width=32,hidden=64,heads=2,depth=1+frame+coattn1+logit+tuned:lr=0.005,repeats=16",
    "compact_transformer without its masks. Add others to test them.",
)
COMPACT_TRANSFORMER = Preset(
    f"{COMPACT.model}+local20+rank60",
    "The paper's design and masks, at a size and with a recipe that learn from imaging alone.",
)
