"""The commands about one model."""

from typing import Any

import click

from . import completion, output
from .options import (
    Command,
    atlas_option,
    data_dir_option,
    data_option,
    device_option,
    out_option,
    permute_option,
    plugin_option,
    set_option,
    split_option,
)


@click.command(cls=Command)
@click.option(
    "--model",
    required=True,
    metavar="NAME",
    shell_complete=completion.models,
    help="Such as enc_dec+local+rank60.",
)
@data_option
@data_dir_option
@atlas_option
@split_option
@click.option("--seed", "seeds", multiple=True, default=[0], metavar="N", help="Repeat for more.")
@click.option("--fold", "folds", multiple=True, type=int, metavar="N", help="Only this, from 0.")
@set_option
@click.option("--no-phenotypes", is_flag=True, help="Give the model imaging only.")
@permute_option
@click.option("--force", is_flag=True, help="Fit again, and replace what is stored.")
@device_option
@out_option
@plugin_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not a table.")
def run(folds: tuple[int], no_phenotypes: bool, as_json: bool, **options: Any) -> None:
    """Train a model and score it on held-out subjects."""
    from ..runs import runner
    from . import display

    result = runner.run(folds=folds or None, phenotypes=not no_phenotypes, **options)
    output.report(as_json, result.summary, display.result_view(result))


@click.command("list", cls=Command)
@click.argument("kind", required=False)
@click.option("--check", is_flag=True, help="Import each one, and report those that fail.")
@plugin_option
def list_(kind: str | None, check: bool, plugins: tuple[str]) -> None:
    """Show the installed plugins, or those of one KIND."""
    from ..runs import catalog
    from . import display

    listings = catalog.list_plugins(kind, check, plugins)
    display.show(display.listing_view(listings, check))
    if problems := dict.fromkeys(item.problem for item in listings if item.problem):
        raise click.ClickException("\n".join(problems))


@click.command(cls=Command)
@click.argument("name", shell_complete=completion.plugins)
@plugin_option
def describe(name: str, plugins: tuple[str]) -> None:
    """Explain a model, or any one plugin."""
    from ..runs import catalog
    from . import display

    display.show(display.description_view(catalog.describe(name, plugins)))


@click.command("check", cls=Command)
@click.argument("name", shell_complete=completion.plugins)
@device_option
@data_dir_option
@atlas_option
@plugin_option
def check_plugin(name: str, **options: Any) -> None:
    """Run the conformance checks on a model, or on any one plugin."""
    from ..checks.suite import checks_for
    from . import display

    checks = checks_for(name, **options)
    outcomes = [one.outcome() for one in checks]
    display.show(display.check_view(checks[0].subject, outcomes))
    if failed := [outcome.name for outcome in outcomes if outcome.status == "failed"]:
        raise click.ClickException(f"{name} failed: {', '.join(failed)}.")
