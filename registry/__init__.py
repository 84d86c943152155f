"""All that a plugin may depend on. Only `boldbench.registry.nn` imports torch.

Names load on first use, so that `bench list` does not wait for NumPy.
"""

from typing import TYPE_CHECKING

from .exports import on_first_use

if TYPE_CHECKING:
    from .adapters.classifiers import from_sklearn as from_sklearn
    from .adapters.modules import from_torch as from_torch
    from .cohort import Cohort as Cohort
    from .cohort import Run as Run
    from .cohort import Subject as Subject
    from .errors import BenchError as BenchError
    from .errors import suggest as suggest
    from .features import OnFeatures as OnFeatures
    from .folds import Fold as Fold
    from .folds import deal as deal
    from .folds import stratify as stratify
    from .image import Image as Image
    from .naming.discovery import KINDS as KINDS
    from .naming.discovery import load_plugin_file as load_plugin_file
    from .naming.discovery import load_plugin_files as load_plugin_files
    from .naming.discovery import register as register
    from .naming.parameters import Between as Between
    from .naming.parameters import Count as Count
    from .naming.parameters import Rate as Rate
    from .naming.parameters import Seed as Seed
    from .naming.specs import Spec as Spec
    from .naming.specs import resolve as resolve
    from .protocols import Axis as Axis
    from .protocols import Context as Context
    from .protocols import Download as Download
    from .protocols import Estimator as Estimator
    from .protocols import Network as Network
    from .protocols import Parts as Parts
    from .protocols import Preset as Preset
    from .protocols import Shape as Shape
    from .protocols import State as State
    from .recipe import Recipe as Recipe
    from .scaling import Scaler as Scaler
    from .subjects import Input as Input
    from .subjects import Subjects as Subjects
    from .traits import reads_encoder as reads_encoder

_EXPORTS = {
    "adapters.classifiers": ["from_sklearn"],
    "adapters.modules": ["from_torch"],
    "cohort": ["Cohort", "Run", "Subject"],
    "errors": ["BenchError", "suggest"],
    "features": ["OnFeatures"],
    "folds": ["Fold", "stratify", "deal"],
    "image": ["Image"],
    "naming.discovery": ["KINDS", "load_plugin_file", "load_plugin_files", "register"],
    "naming.parameters": ["Between", "Count", "Rate", "Seed"],
    "naming.specs": ["Spec", "resolve"],
    "protocols": [
        "Axis",
        "Context",
        "Download",
        "Estimator",
        "Network",
        "Parts",
        "Preset",
        "Shape",
        "State",
    ],
    "recipe": ["Recipe"],
    "scaling": ["Scaler"],
    "subjects": ["Input", "Subjects"],
    "traits": ["reads_encoder"],
}
if not TYPE_CHECKING:  # where `__getattr__` would let any name pass
    __all__, __dir__, __getattr__ = on_first_use(__name__, _EXPORTS)
