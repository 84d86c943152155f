"""The `bench` command. It only parses and prints, and imports the rest when a command needs it."""

import json
import shlex
from pathlib import Path
from typing import Any

import click

plugin_option = click.option(
    "--plugin", "plugins", multiple=True, metavar="FILE", help="A Python file of plugins."
)


class Bench(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["command"] = shlex.join(["bench", *args])  # for a page to quote
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        from ..registry import BenchError

        try:
            return super().invoke(ctx)
        except BenchError as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Finished jobs are saved: run it again to go on.", err=True)
            ctx.exit(130)


@click.group(cls=Bench, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="boldbench")
def bench() -> None:
    """Is this fMRI model really better, and what does it cost?"""


def _settings(ctx: click.Context, option: click.Parameter, given: tuple[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for text in given:
        key, equals, value = (piece.strip() for piece in text.partition("="))
        if not equals:
            raise click.BadParameter(f"write KEY=VALUE. Got {text!r}.")
        if settings.setdefault(key, value) != value:
            raise click.BadParameter(f"{key} is set twice.")
    return settings


set_option = click.option(
    "--set", "recipe", multiple=True, callback=_settings, metavar="KEY=VALUE",
    help="Change the recipe: epochs, lr, batch_size, crop, precision, ...",
)  # fmt: skip
data_option = click.option(
    "--data", default="demo", metavar="NAME", help="A dataset, or COHORT.toml.  [default: demo]"
)
data_dir_option = click.option("--data-dir", metavar="DIR", help="[default: where fetch puts it]")
atlas_option = click.option("--atlas", metavar="A", help="A parcellation, such as aal or cc200.")
device_option = click.option(
    "--device", default="auto", metavar="D", help="auto, cpu, cuda, cuda:N or mps."
)


@bench.command()
@click.option("--model", required=True, metavar="NAME", help="Such as enc_dec+local+rank60.")
@data_option
@data_dir_option
@atlas_option
@click.option(
    "--split", metavar="S", help="official, kfold or loso.  [default: official if whole, or kfold]"
)
@click.option("--seed", "seeds", multiple=True, default=[0], metavar="N", help="Repeat for more.")
@click.option("--fold", "folds", multiple=True, type=int, metavar="N", help="Only this, from 0.")
@set_option
@click.option("--no-phenotypes", is_flag=True, help="Give the model imaging only.")
@device_option
@click.option("--out", default="results", metavar="DIR", help="[default: results]")
@plugin_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not a table.")
def run(folds: tuple[int], no_phenotypes: bool, as_json: bool, **options: Any) -> None:
    """Train a model and score it on held-out subjects."""
    from . import display, runner

    result = runner.run(folds=folds or None, phenotypes=not no_phenotypes, **options)
    if as_json:
        click.echo(json.dumps(result.summary(), indent=2))
    else:
        display.show(display.result_view(result))


@bench.command("list")
@click.argument("kind", required=False)
@click.option("--check", is_flag=True, help="Import each one, and report those that fail.")
@plugin_option
def list_(kind: str | None, check: bool, plugins: tuple[str]) -> None:
    """Show the installed plugins, or those of one KIND."""
    from . import catalog, display

    listings = catalog.list_plugins(kind, check, plugins)
    display.show(display.listing_view(listings, check))
    if problems := dict.fromkeys(item.problem for item in listings if item.problem):
        raise click.ClickException("\n".join(problems))


@bench.command()
@click.argument("name")
@plugin_option
def describe(name: str, plugins: tuple[str]) -> None:
    """Explain a model, or any one plugin."""
    from . import catalog, display

    display.show(display.description_view(catalog.describe(name, plugins)))


@bench.command("check")
@click.argument("name")
@device_option
@data_dir_option
@atlas_option
@plugin_option
def check_plugin(name: str, **options: Any) -> None:
    """Run the conformance checks on a model, or on any one plugin."""
    from . import display
    from .checks.suite import checks_for

    checks = checks_for(name, **options)
    outcomes = [one.outcome() for one in checks]
    display.show(display.check_view(checks[0].subject, outcomes))
    if failed := [outcome.name for outcome in outcomes if outcome.status == "failed"]:
        raise click.ClickException(f"{name} failed: {', '.join(failed)}.")


def _shapes(ctx: click.Context, option: click.Parameter, given: tuple[str]) -> list[list[int]]:
    try:
        return [[int(size) for size in text.replace("x", ",").split(",")] for text in given]
    except ValueError:
        raise click.BadParameter("write four whole numbers, as in 128,4,190,64.") from None


@bench.command()
@device_option
@click.option("--op", "operations", multiple=True, metavar="NAME", help="A mask, or additive.")
@click.option("--kernel", "implementations", multiple=True, metavar="NAME", help="Only this one.")
@click.option("--dtype", "dtypes", multiple=True, metavar="T", help="float32, bfloat16 or float16.")
@click.option("--rois", multiple=True, type=int, metavar="N", help="[default: 97, 116, 190, 400]")
@click.option("--frames", multiple=True, type=int, metavar="N", help="[default: 60, 240, 1200]")
@click.option(
    "--shape", "shapes", multiple=True, callback=_shapes, metavar="B,H,N,D",
    help="Subjects, heads, tokens and head size.",
)  # fmt: skip
@click.option("--model", "models", multiple=True, metavar="NAME", help="Time its training step.")
@set_option
@click.option("--out", default="results", metavar="DIR", help="For the page.  [default: results]")
@plugin_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list of rows, not tables.")
@click.pass_context
def kernels(ctx: click.Context, /, out: str, as_json: bool, **options: Any) -> None:
    """Check and time the attention kernels beside their peers. Options may be repeated."""
    from . import display
    from .speed.survey import time_kernels

    survey = time_kernels(**options)
    if as_json:
        click.echo(json.dumps(survey.records(), indent=2))
    else:
        display.show(display.survey_view(survey))
    click.echo(f"Page: {survey.write_page(out, ctx.meta['command'])}", err=True)
    if broken := sorted({row.implementation for row in survey.rows if row.broken}):
        raise click.ClickException(f"These kernels failed their check: {', '.join(broken)}.")


@bench.group()
def data() -> None:
    """Get a cohort in, and look at it before training."""


@data.command()
@click.argument("name")
@atlas_option
@data_dir_option
@click.option("--mirror", metavar="URL", help="Serves a copy of the data folder.")
@plugin_option
def fetch(**options: Any) -> None:
    """Download adhd200, cni or abide."""
    from .data.fetch import fetch

    fetch(**options)


@data.command()
@data_option
@data_dir_option
@atlas_option
@click.option("--out", default="results", metavar="DIR", help="For the figure.  [default: results]")
@plugin_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with every id.")
def check(out: str, as_json: bool, **options: Any) -> None:
    """Audit a cohort: who is in it, what is wrong, and what gives the label away."""
    from . import display
    from .data.audit import audit

    found = audit(**options)
    if as_json:
        click.echo(json.dumps(found.summary(), indent=2))
    else:
        display.show(display.audit_view(found))
    click.echo(f"Figure: {found.write_figure(out)}", err=True)


@data.command()
@click.argument("directory", metavar="DIR")
def init(directory: str) -> None:
    """Draft DIR/cohort.toml from the series and the sheet in DIR."""
    from .data.draft import draft_cohort_file

    _show_draft(draft_cohort_file(directory))


@data.command()
@click.argument("source")
@click.option("--atlas", required=True, metavar="A", help="A label image, or a name such as aal.")
@click.option("--out", required=True, metavar="DIR", help="For the series and the cohort file.")
@click.option(
    "--confounds", default="simple", help="simple (the default), scrubbing, compcor or none."
)
@click.option(
    "--only", "entities", multiple=True, callback=_settings, metavar="KEY=VALUE",
    help="Choose among an fMRIPrep folder's files, as in task=rest.",
)  # fmt: skip
@click.option("--participants", metavar="FILE", help="[default: SOURCE/participants.tsv]")
@click.option("--tr", type=float, help="Seconds, in place of what the images say.")
@click.option("--jobs", default=2, metavar="N", help="Runs at once.  [default: 2]")
def extract(**options: Any) -> None:
    """Turn NIfTI runs into ROI series.

    SOURCE is an fMRIPrep folder, or a pattern such as 'scans/{subject}.nii.gz'.
    """
    from .data.extract import extract

    _show_draft(extract(**options))


def _show_draft(path: Path) -> None:
    click.echo(path.read_text("utf-8"))
    click.echo(f"Check this, then: bench data check --data {shlex.quote(str(path))}", err=True)
