"""The commands that read stored results."""

from typing import Any

import click

from . import common, completion, output


@click.command(cls=common.Command)
@click.argument("first", metavar="A", shell_complete=completion.models)
@click.argument("second", metavar="B", shell_complete=completion.models)
@click.option(
    "--data", metavar="NAME", shell_complete=completion.of_kind("datasets"),
    help="The cohort to look up names on.  [default: the other model's, or demo]",
)  # fmt: skip
@common.experiment
@click.option("--metric", default="auc_within_site", metavar="M", help="[default: auc_within_site]")
@click.option("--leaderboards", default="leaderboards", metavar="DIR", help="Published rows.")
@common.as_json
def compare(as_json: bool, **options: Any) -> None:
    """Is A better than B? Each is a model's name, a result's folder or a published scores file."""
    from ..report import comparison
    from . import report_views

    found = comparison.compare(**options)
    output.report(as_json, found.summary, report_views.comparison_view(found))


@click.command(cls=common.Command)
@click.argument("results", required=False, metavar="[RESULTS_DIR]")
@click.option("--out", default="leaderboards", metavar="DIR", help="[default: leaderboards]")
@click.option(
    "--share-scores", is_flag=True, help="Publish per-subject scores, which can give labels away."
)
@click.option(
    "--check", is_flag=True, help="Write nothing. Fail if a page does not match its stored summary."
)
@click.option(
    "--data", metavar="NAME", help="Recompute this cohort's pages from their published scores."
)
@common.data_dir
@common.atlas
@common.plugins
def leaderboard(
    results: str | None, out: str, share_scores: bool, check: bool, **cohort: Any
) -> None:
    """Publish stored results, by default from `results`, as a page for each cohort and split."""
    from ..report import checking, publish

    if (cohort["data_dir"] or cohort["atlas"]) and not cohort["data"]:
        raise click.UsageError("--data-dir and --atlas go with --data.")
    if not check:
        pages = publish.leaderboard(results, out, share_scores=share_scores, **cohort)
        click.echo("\n".join(map(str, pages)))
    elif problems := checking.check_leaderboard(out, **cohort):
        raise click.ClickException("\n".join([*problems, "`bench leaderboard` writes them again."]))
    else:
        verified = f", and those on {cohort['data']} match their scores"
        click.echo(f"The pages in {out} match their summaries{verified if cohort['data'] else ''}.")


@click.command(cls=common.Command)
@click.argument("results", default="results", metavar="[DIR]")
@common.plugins
@common.as_json
def results(results: str, plugins: tuple[str], as_json: bool) -> None:
    """List what is stored, by default in `results`."""
    from ...registry import load_plugin_files
    from ..report.stored import list_results
    from . import report_views

    load_plugin_files(plugins)
    found = list_results(results)
    rows = [vars(one) | {"folder": str(one.folder)} for one in found]
    output.report(as_json, rows.copy, report_views.stored_view(found))


@click.command(cls=common.Command)
@click.argument("page")
@click.option(
    "--row", "rows", multiple=True, metavar="NAME", help="Only this row. Repeat it for more."
)
@click.option("--out", default="figures", metavar="DIR", help="[default: figures]")
def export(page: str, rows: tuple[str, ...], out: str) -> None:
    """Write a leaderboard PAGE's figures as PNG, PDF and SVG, and its tables as LaTeX."""
    from ..report.reading import read_leaderboard

    click.echo("\n".join(map(str, read_leaderboard(page).export(out, rows))))


@click.command(cls=common.Command)
@click.argument("result", type=click.Path())
@common.plugins
def methods(result: str, plugins: tuple[str]) -> None:
    """Print a methods paragraph and its BibTeX. RESULT is a folder that `bench run` wrote."""
    from ..report import methods

    click.echo(methods.methods(result, plugins))
