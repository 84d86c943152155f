"""A model that is passed as an object gets a name, and is from then on like any other."""

import sys
from typing import Any

from ...registry import BenchError, from_sklearn, from_torch
from ...registry.naming.discovery import entries, register_unnamed
from ...registry.traits import traits
from .formats import digest
from .key import identify


def name_of(model: Any) -> str:
    """It ends in a hash of the model, so that two settings of one classifier are never confused."""
    if isinstance(model, str):
        return model
    if isinstance(model, tuple | list) and model:  # a model and the parts to add to it
        return "+".join(map(name_of, model))
    plugin = _as_plugin(model)
    registered = (e for e in entries(["backbones", "baselines"]) if not e.built_in and e.target)
    for entry in registered:
        if entry.target.endswith(f":{plugin.__qualname__}") and entry.load() is plugin:
            return entry.name
    settings = [identify(plugin).keyed, traits(plugin).recipe]
    name = f"{plugin.__name__.lower().lstrip('_')}_{digest(settings)[:6]}"
    register_unnamed("baselines", name, plugin)
    return name


def _as_plugin(model: Any) -> Any:
    if hasattr(model, "get_params"):
        return from_sklearn(model)
    kind = model if isinstance(model, type) else type(model)
    if "torch" in sys.modules and issubclass(kind, sys.modules["torch"].nn.Module):
        return from_torch(model)
    if isinstance(model, type) and hasattr(model, "needs"):
        return model
    raise BenchError(
        "A model is a name, a scikit-learn classifier, or what from_sklearn or from_torch gives. "
        f"Got {getattr(model, '__name__', type(model).__name__)}."
    )
