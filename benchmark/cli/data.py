"""`bench data`."""

import shlex
from pathlib import Path
from typing import Any

import click

from . import common, output


@click.group()
def data() -> None:
    """Download, import or audit a cohort."""


@data.command(cls=common.Command)
@click.argument("name")
@click.option("--atlas", metavar="A", help="A parcellation, or several, as in cc200,aal.")
@common.data_dir
@click.option("--mirror", metavar="URL", help="A server with a copy of the data folder.")
@common.plugins
def fetch(**options: Any) -> None:
    """Download adhd200, cni or abide."""
    from ..data.fetch import fetch

    fetch(**options)


@data.command(cls=common.Command)
@common.data
@common.data_dir
@common.atlas
@common.where
@common.target
@click.option("--out", default="results", metavar="DIR", help="For the figure.  [default: results]")
@common.plugins
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with every id.")
def check(out: str, as_json: bool, **options: Any) -> None:
    """Audit a cohort: who is in it, what is wrong, and what gives the label away."""
    from ..checks.shortcuts import audit
    from . import display

    found = audit(**options)
    output.report(as_json, found.summary, display.audit_view(found))
    click.echo(f"Figure: {found.write_figure(out)}", err=True)


@data.command(cls=common.Command)
@click.argument("directory", metavar="DIR")
def init(directory: str) -> None:
    """Draft DIR/cohort.toml from the series and the sheet in DIR."""
    from ..data.draft import draft_cohort_file

    _show_draft(draft_cohort_file(directory))


@data.command(cls=common.Command)
@click.argument("source")
@click.option("--atlas", required=True, metavar="A", help="A label image, or a name such as aal.")
@click.option(
    "--out", required=True, metavar="DIR", help="Where to write the series and the cohort file."
)
@click.option(
    "--confounds", default="simple", help="simple (the default), scrubbing, compcor or none."
)
@click.option(
    "--only", "entities", multiple=True, callback=common.parse_settings, metavar="KEY=VALUE",
    help="Choose among an fMRIPrep folder's files, as in task=rest.",
)  # fmt: skip
@click.option("--participants", metavar="FILE", help="[default: SOURCE/participants.tsv]")
@click.option("--tr", type=float, help="The TR in seconds, in place of the one in the images.")
@click.option("--jobs", default=2, metavar="N", help="Runs at once.  [default: 2]")
def extract(**options: Any) -> None:
    """Turn NIfTI runs into ROI series.

    SOURCE is an fMRIPrep folder, or a pattern such as 'scans/{subject}.nii.gz'.
    """
    from ..data.extract import extract

    _show_draft(extract(**options))


def _show_draft(path: Path) -> None:
    click.echo(path.read_text("utf-8"))
    click.echo(f"Check this, then: bench data check --data {shlex.quote(str(path))}", err=True)
