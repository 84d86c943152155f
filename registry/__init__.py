"""All that a plugin may depend on. Only `boldbench.registry.nn` imports torch."""

from .adapters.classifiers import from_sklearn
from .adapters.modules import from_torch
from .cohort import Cohort, Run, Subject
from .errors import BenchError, suggest
from .features import OnFeatures
from .folds import Fold, stratify
from .image import Image
from .naming.discovery import KINDS, load_plugin_file, load_plugin_files, register
from .naming.parameters import Between, Count, Rate, Seed
from .naming.specs import Spec, resolve
from .protocols import (
    Axis,
    Context,
    Download,
    Estimator,
    Network,
    Parts,
    Preset,
    Shape,
    State,
)
from .recipe import Recipe
from .scaling import Scaler
from .subjects import Input, Subjects
from .traits import reads_encoder

deal = stratify  # its name in the first release, which plugins import

__all__ = [
    "KINDS",
    "Axis",
    "BenchError",
    "Between",
    "Cohort",
    "Context",
    "Count",
    "Download",
    "Estimator",
    "Fold",
    "Image",
    "Input",
    "Network",
    "OnFeatures",
    "Parts",
    "Preset",
    "Rate",
    "Recipe",
    "Run",
    "Scaler",
    "Seed",
    "Shape",
    "Spec",
    "State",
    "Subject",
    "Subjects",
    "deal",
    "from_sklearn",
    "from_torch",
    "load_plugin_file",
    "load_plugin_files",
    "reads_encoder",
    "register",
    "resolve",
    "stratify",
    "suggest",
]
