"""The commands about one model."""

from typing import Any

import click

from . import common, completion, output


@click.command(cls=common.Command)
@click.option(
    "--model",
    required=True,
    metavar="NAME",
    shell_complete=completion.models,
    help="Such as enc_dec+local+rank60.",
)
@common.data
@common.experiment
@common.permutations
@click.option("--seed", "seeds", multiple=True, default=[0], metavar="N", help="Repeat for more.")
@click.option("--fold", "folds", multiple=True, type=int, metavar="N", help="Only this, from 0.")
@click.option("--force", is_flag=True, help="Train again, and replace the stored result.")
@common.device
@common.as_json
def run(folds: tuple[int], permutations: int | None, as_json: bool, **options: Any) -> None:
    """Train a model and score it on held-out subjects."""
    from ..runs import runner
    from . import display

    result = runner.run(folds=folds or None, permutations=permutations or 0, **options)
    output.report(as_json, result.summary, display.result_view(result))


@click.command("list", cls=common.Command)
@click.argument("kind", required=False)
@click.option("--check", is_flag=True, help="Import each one, and report those that fail.")
@common.plugins
def list_(kind: str | None, check: bool, plugins: tuple[str]) -> None:
    """Show the installed plugins, or those of one KIND."""
    from ..runs import listing
    from . import display

    listings = listing.list_plugins(kind, check, plugins)
    display.show(display.listing_view(listings, check))
    if problems := dict.fromkeys(item.problem for item in listings if item.problem):
        raise click.ClickException("\n".join(problems))


@click.command(cls=common.Command)
@click.argument("name", shell_complete=completion.plugins)
@common.plugins
def describe(name: str, plugins: tuple[str]) -> None:
    """Explain a model, or any one plugin."""
    from ..runs import catalog
    from . import display

    display.show(display.description_view(catalog.describe(name, plugins)))


@click.command("check", cls=common.Command)
@click.argument("name", shell_complete=completion.plugins)
@common.device
@common.data_dir
@common.atlas
@common.plugins
def check_plugin(name: str, **options: Any) -> None:
    """Run the conformance checks on a model, or on any one plugin."""
    from ..checks.suite import checks_for
    from . import display

    checks = checks_for(name, **options)
    outcomes = [one.outcome() for one in checks]
    display.show(display.check_view(checks[0].subject, outcomes))
    if failed := [outcome.name for outcome in outcomes if outcome.status == "failed"]:
        raise click.ClickException(f"{name} failed: {', '.join(failed)}.")
