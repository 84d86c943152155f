"""`from_torch`: any torch module, as a network. Torch is imported only when it is built."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, get_args

from ..errors import BenchError, suggest
from ..protocols import Network, Parts, Reads, Shape
from ..recipe import Recipe

if TYPE_CHECKING:
    from torch import nn

VERSION = 1  # raise this when the adapter changes scores
# In float32, since not every layer that a user may write works in bfloat16.
RECIPES = {
    "crops": Recipe(precision="float32", test_crops=5),
    "series": Recipe(precision="float32", crop=None),
    "connectivity": Recipe(precision="float32"),
}


def from_torch(
    build: Callable[..., Any],
    reads: Reads = "crops",
    *,
    recipe: Mapping[str, object] | None = None,
) -> type[Network]:
    """A model to pass to `run` or to `register`. `build(rois)` makes a new, untrained module.

    The module maps (subject, frame, ROI) to one logit a subject, or two. Its frames are crops, or
    with `reads="series"` whole runs. With "connectivity" it is given (subject, ROI, ROI).
    `recipe` changes how it is trained, as `--set` does.
    """
    if reads not in get_args(Reads):
        raise BenchError(f"A module cannot read {reads!r}. {suggest(reads, get_args(Reads))}")
    if not isinstance(build, type) and hasattr(build, "state_dict"):
        name = type(build).__name__
        raise BenchError(
            "Each fold needs a new, untrained module, so give a way to make one: "
            f"from_torch({name}) or from_torch(lambda rois: {name}(rois))."
        )
    if not callable(build):
        raise BenchError(f"from_torch takes a module's class, or a function. Got {build!r}.")

    def build_module(self: Network, shape: Shape, parts: Parts) -> "nn.Module":
        from ..nn.foreign import Foreign

        return Foreign(_call(build, shape), reads, shape)

    members = {
        "build": build_module,
        "reads": reads,
        "recipe": RECIPES[reads].updated(recipe or {}),
        "interacts": True,  # nothing is known of it, so it gets each batch whole
        "wraps": ("torch", VERSION, reads, build),
        "about": f"The torch module {_name(build)}, on {reads}.",
    }
    return type(_name(build), (Network,), members)


def _call(build: Callable[..., Any], shape: Shape) -> Any:
    parameters = inspect.signature(build).parameters
    named = {"frames": shape.frames} if "frames" in parameters and not shape.whole else {}
    try:
        return build(shape.rois, **named) if parameters.keys() - named else build(**named)
    except TypeError as error:
        raise BenchError(
            f"{_name(build)} could not be made from the number of ROIs alone ({error}). "
            "Give its other arguments as in from_torch(lambda rois: MyNet(rois, 64))."
        ) from error


def _name(build: Any) -> str:
    """A lambda is named after the first class that it mentions."""
    inner = getattr(build, "func", build)  # of a functools.partial
    names = [
        getattr(inner, "__name__", ""),
        *getattr(getattr(inner, "__code__", None), "co_names", ()),
    ]
    usable = [name for name in names if re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)]
    return next((name for name in usable if name == names[0] or name[0].isupper()), "Module")
