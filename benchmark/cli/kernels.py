"""`bench kernels`."""

from typing import Any

import click

from . import common, output


def _shapes(ctx: click.Context, option: click.Parameter, given: tuple[str]) -> list[list[int]]:
    try:
        return [[int(size) for size in text.replace("x", ",").split(",")] for text in given]
    except ValueError:
        raise click.BadParameter("write four whole numbers, as in 128,4,190,64.") from None


@click.command(cls=common.Command)
@common.device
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
@common.recipe
@click.option("--out", default="results", metavar="DIR", help="For the page.  [default: results]")
@common.plugins
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list of rows, not tables.")
@click.pass_context
def kernels(ctx: click.Context, /, out: str, as_json: bool, **options: Any) -> None:
    """Check and time the attention kernels beside their peers. Options may be repeated."""
    from ..speed.survey import time_kernels
    from . import display

    survey = time_kernels(**options)
    output.report(as_json, survey.records, display.survey_view(survey))
    click.echo(f"Page: {survey.write_page(out, ctx.meta['command'])}", err=True)
    if broken := sorted({row.implementation for row in survey.rows if row.broken}):
        raise click.ClickException(f"These kernels failed their check: {', '.join(broken)}.")
