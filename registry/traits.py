"""The optional attributes that a plugin may declare, each with its default."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .protocols import Reads
from .recipe import Recipe
from .subjects import Input

# A subclass may behave otherwise than its base, so it inherits none of these promises.
NOT_INHERITED = ("version", "deterministic", "public_labels")


@dataclass(frozen=True)
class Traits:
    # Of any plugin
    version: int | str | None = None  # which stands for its code in a result's key
    about: str | None = None  # in place of its docstring
    citation: str | None = None
    decided: Sequence[str] = ()  # where it reads a gap in its paper, or departs from it
    approximate: str | None = None  # why it is
    developed_on: Mapping[str, Sequence[str]] = field(default_factory=dict)  # sites, by cohort
    # Of a model, or of a part
    deterministic: bool = False  # whether every seed gives the same fit
    accepts: Sequence[Input] = ()  # the inputs that it gets where they can be had
    # Words such as "age" or "site". It reads them even where phenotypes are switched off.
    covariates: Sequence[str] = ()
    takes: Sequence[str] = ()  # the kinds of part that a name may add
    wraps: object = None  # what `from_sklearn` or `from_torch` was given, which is then its key
    recipe: Recipe | None = None  # of an estimator that trains networks
    reads: Reads = "crops"
    reads_encoder: bool = True  # of a decoder. If not, it may be given None for the encoder.
    # Of a kernel
    unasked: bool = False  # whether, on this machine, it trains without waiting for its `opt_in`
    # Of a dataset
    public_labels: bool = False  # whether a leaderboard may publish its per-subject scores
    simulated: bool = False  # if so, it has no folder and no atlas
    # Of a split
    published: bool = False  # whether it is the cohort's own, across which nobody may be moved
    default: bool = False  # whether it is used when none is named


def traits(plugin: object) -> Traits:
    """Of a plugin's class or instance. A parameter of one of these names is no promise."""
    kind = plugin if isinstance(plugin, type) else type(plugin)
    parameters = (
        {f.name for f in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else ()
    )
    declared = {}
    for name in Traits.__dataclass_fields__:
        inherited = name in NOT_INHERITED and (name not in vars(kind) or name in parameters)
        if hasattr(plugin, name) and not inherited:
            declared[name] = getattr(plugin, name)
    return Traits(**declared)


def reads_encoder(decoder: object) -> bool:
    return traits(decoder).reads_encoder
