"""The commands for a model that runs elsewhere."""

from typing import Any

import click

from . import common, output


@click.command(cls=common.Command)
@common.data
@common.selection
@click.option("--out", default="folds.csv", metavar="FILE", help="[default: folds.csv]")
@common.plugins
def folds(**options: Any) -> None:
    """Write each subject's role in each fold: train, validation or test."""
    from ..runs.supplied import export_folds

    table = export_folds(**options)
    click.echo(
        f"{options['out']}: {table.subject.nunique()} subjects, in folds 0 to {table.fold.max()}."
    )


@click.command("import", cls=common.Command)
@click.argument("scores", metavar="SCORES.csv")
@click.option("--name", required=True, metavar="NAME", help="What to call the model.")
@common.data
@common.selection
@click.option("--phenotypes/--no-phenotypes", help="Whether the model used any.  [default: no]")
@click.option(
    "--deterministic", is_flag=True, help="The scores do not depend on a seed, so one is enough."
)
@common.out
@common.plugins
@common.as_json
def import_(as_json: bool, **options: Any) -> None:
    """Import scores from other code: a table of subject, fold, score and optionally seed."""
    from ..runs.supplied import import_scores
    from . import display

    result = import_scores(**options)
    output.report(as_json, result.summary, display.result_view(result))
