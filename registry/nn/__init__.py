"""Building blocks for networks, and the operations that kernels implement."""

from .attention import Attention, Maskable, place_masks
from .batch import Batch
from .block import Block, initialize, sinusoids
from .dispatch import Kernel, Kernels, compute, installed_kernels
from .draws import Draws, drawing_from
from .embed import Embed
from .layers import (
    Dropout,
    GeluConv,
    GeluLinear,
    Lstm,
    NormPrelu,
    PreNorm,
    ReluDropout,
    Residual,
    in_float32,
)
from .masks import Mask, Pairs
from .operations import (
    AddDropout,
    Attend,
    AttendAdditively,
    BatchNormPrelu,
    ConvolveGelu,
    ConvolveGraph,
    ConvolveLeaky,
    FilterEdges,
    KthLargest,
    LinearGelu,
    Normalize,
    RectifyDropout,
    Recur,
    product_dtype,
)

__all__ = [
    "AddDropout",
    "Attend",
    "AttendAdditively",
    "Attention",
    "Batch",
    "BatchNormPrelu",
    "Block",
    "ConvolveGelu",
    "ConvolveGraph",
    "ConvolveLeaky",
    "Draws",
    "Dropout",
    "Embed",
    "FilterEdges",
    "GeluConv",
    "GeluLinear",
    "Kernel",
    "Kernels",
    "KthLargest",
    "LinearGelu",
    "Lstm",
    "Mask",
    "Maskable",
    "NormPrelu",
    "Normalize",
    "Pairs",
    "PreNorm",
    "RectifyDropout",
    "Recur",
    "ReluDropout",
    "Residual",
    "compute",
    "drawing_from",
    "in_float32",
    "initialize",
    "installed_kernels",
    "place_masks",
    "product_dtype",
    "sinusoids",
]
