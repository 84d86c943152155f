"""The commands that use a result's saved models."""

from typing import Any

import click

from . import common, output


@click.command(cls=common.Command)
@click.argument("result", type=click.Path())
@click.option("--regions", metavar="TABLE", help="The ROIs' names, or x, y and z, or both.")
@click.option("--atlas-image", metavar="FILE", help="A label image, for the ROIs' positions.")
@click.option("--subject", "subjects", multiple=True, metavar="ID", help="Draw this one's maps.")
@click.option("--occlude", is_flag=True, help="Remove each ROI's signal in turn. Slow, but exact.")
@click.option("--data", metavar="NAME", help="The result's cohort, if it has moved.")
@common.data_dir
@common.device
@click.option("--out", metavar="DIR", help="[default: RESULT/explanation]")
@common.plugins
def explain(**options: Any) -> None:
    """Report which ROIs a model relies on. RESULT is a folder that `bench run` wrote."""
    from ..apply import explanation, report

    found = explanation.explain(**options)
    click.echo(f"{report.conclusion(found)}\nReport: {found.report}")


@click.command(cls=common.Command)
@click.argument("result", type=click.Path())
@click.option("--data", required=True, metavar="NAME", help="A dataset, or COHORT.toml.")
@common.data_dir
@common.atlas
@common.same_rois
@common.device
@click.option("--out", metavar="DIR", help="For the scores.  [default: RESULT]")
@common.plugins
@common.as_json
def predict(as_json: bool, **options: Any) -> None:
    """Score another cohort, labelled or not, with RESULT's saved models. For research only."""
    from ..apply import prediction
    from . import display

    found = prediction.predict(**options)
    for warning in found.warnings:
        click.echo(f"Warning: {warning}", err=True)
    output.report(as_json, found.summary, display.prediction_view(found))
