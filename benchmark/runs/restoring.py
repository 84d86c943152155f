"""A job's saved model, made ready to predict."""

from pathlib import Path

from ...registry import BenchError, Estimator, Recipe, Spec, State, resolve
from ...registry.adapters.classifiers import SklearnModel
from ...registry.naming.discovery import MODEL_KINDS, find
from ...registry.naming.parts import resolve_part
from . import format1
from .context import JobContext
from .key import changed_error, changes_since
from .model import Model
from .record import Record
from .store import FinishedJob, load_state


def restored(place: Path, job: FinishedJob, device: str) -> Estimator:
    record, state = job.experiment, load_state(place, job.files)
    if record.origin == "supplied":
        raise BenchError(f"The scores of {record.model} were supplied, so it has no saved model.")
    recipe = None if record.recipe is None else Recipe().updated(record.recipe)
    context = JobContext(job.seed, job.fold, device, recipe=recipe)
    estimator: Estimator
    if "sklearn" in state.values and not find(next(iter(record.parts)), MODEL_KINDS):
        estimator = _classifier(record, state)
    else:
        estimator = Model(_unchanged_spec(record), recipe).estimator(context)
    estimator.restore(state, context)
    return estimator


def _classifier(record: Record, state: State) -> SklearnModel:
    """A saved classifier is whole, so the program that defined it is not needed."""
    model = type("Saved", (SklearnModel,), {"measure": state.values["sklearn"]})()
    parts = (resolve_part(name, "corrections") for name in record.model.split("+")[1:])
    model.corrections = {part.word: part.create() for part in parts}
    return model


def _unchanged_spec(record: Record) -> Spec:
    try:
        spec = resolve(format1.name_today(record))
    except BenchError as error:
        if record.origin == "object":
            raise BenchError(
                f"The saved model {record.model} was passed to `run` as an object. Run it again in "
                "this program, which trains nothing. For commands, register it in a --plugin file."
            ) from error
        raise BenchError(
            f"The saved model {record.model} needs its plugins: install them, or give "
            f"their files with --plugin. {error}"
        ) from error
    # The recipe is stored whole, so a change to the plugin that gave it does not matter.
    changes = changes_since(record, spec, recipes=False)
    if changes and format1.name_today(record) == record.model:
        raise changed_error(record, changes, "Its saved models may not fit. Run it again.")
    return spec
