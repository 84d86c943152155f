"""The commands that use a result's saved models."""

from typing import Any

import click

from . import output
from .options import Command, atlas_option, data_dir_option, device_option, plugin_option


@click.command(cls=Command)
@click.argument("result", type=click.Path())
@click.option("--regions", metavar="TABLE", help="The ROIs' names, or x, y and z, or both.")
@click.option("--atlas-image", metavar="FILE", help="A label image, for the ROIs' places.")
@click.option("--subject", "subjects", multiple=True, metavar="ID", help="Draw this one's maps.")
@click.option("--occlude", is_flag=True, help="Flatten each ROI in turn. Slow, and exact.")
@click.option("--data", metavar="NAME", help="The result's cohort, if it has moved.")
@data_dir_option
@device_option
@click.option("--out", metavar="DIR", help="[default: RESULT/explanation]")
@plugin_option
def explain(**options: Any) -> None:
    """Report which ROIs a model rests on. RESULT is the folder of its predictions file."""
    from ..apply import explanation, report

    found = explanation.explain(**options)
    click.echo(f"{report.conclusion(found)}\nReport: {found.report}")


@click.command(cls=Command)
@click.argument("result", type=click.Path())
@click.option("--data", required=True, metavar="NAME", help="A dataset, or COHORT.toml.")
@data_dir_option
@atlas_option
@click.option("--same-rois", is_flag=True, help="Vouch that ROIs under other names are the same.")
@device_option
@click.option("--out", metavar="DIR", help="For the scores.  [default: RESULT]")
@plugin_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not a table.")
def predict(as_json: bool, **options: Any) -> None:
    """Score another cohort, labelled or not, with RESULT's saved models. For research only."""
    from ..apply import prediction
    from . import display

    found = prediction.predict(**options)
    for warning in found.warnings:
        click.echo(f"Warning: {warning}", err=True)
    output.report(as_json, found.summary, display.prediction_view(found))
