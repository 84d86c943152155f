"""Our own transformer."""

from ...registry import Preset

COMPACT_TRANSFORMER = Preset(
    "enc_dec:width=32,hidden=64,heads=2,depth=1"
    "+frame+local20+rank60+coattn1+logit+tuned:lr=0.005,repeats=10",
    "The paper's design and masks, at a size and with a recipe that learn from imaging alone.",
)
