"""The commands about a suite."""

from typing import Any

import click

from . import common, completion, output

suite_options = common.group(
    click.argument("suite", shell_complete=completion.suites),
    click.option(
        "--model", "models", multiple=True, metavar="NAME", shell_complete=completion.models,
        help="Run only this model of the suite, or use it for the suite's *. Repeat for more.",
    ),
    click.option("--data", metavar="NAME", help="Replaces the suite's cohort."),
    click.option(
        "--seed", "seeds", multiple=True, type=int, metavar="N", help="Replaces the suite's seeds."
    ),
    common.selection, common.permutations, common.recipe, common.out, common.plugins,
    common.as_json,
)  # fmt: skip


@click.command(cls=common.Command)
@suite_options
@common.device
@click.option("--dry-run", is_flag=True, help="List the jobs and estimate their time.")
@click.option("--jobs", type=click.IntRange(0), metavar="N", help="Local workers.  [default: 1]")
@click.option("--slurm", is_flag=True, help="Submit the jobs as an array, and follow it.")
@click.option("--partition", metavar="NAME", help="SLURM: where to run.")
@click.option("--time", metavar="T", help="SLURM: minutes, or [D-]H:MM:SS.  [default: 60]")
@click.option("--memory", "--mem", metavar="SIZE", help="SLURM: such as 16G.  [default: 8G]")
@click.option("--gpus", type=click.IntRange(0), metavar="N", help="SLURM: 0 or 1.  [default: 0]")
@click.option("--cpus", type=click.IntRange(1), metavar="N", help="SLURM: cores.  [default: 4]")
@click.option(
    "--sbatch", "options", multiple=True, callback=common.parse_settings, metavar="KEY=VALUE",
    help="SLURM: any other option, as in account=lab.",
)  # fmt: skip
def sweep(as_json: bool, dry_run: bool, jobs: int | None, slurm: bool, **given: Any) -> None:
    """Run the jobs of SUITE that are not finished. It is a TOML file, or a built-in suite."""
    from ..sweeps import sweeper
    from ..sweeps.slurm import Slurm
    from . import sweep_views

    names = ("partition", "time", "memory", "gpus", "cpus", "options")
    asked = {name: value for name in names if (value := given.pop(name))}
    if (asked and not slurm) or (slurm and jobs is not None):
        raise click.UsageError("Give either --jobs, or --slurm and its options.")
    if dry_run:
        found = sweeper.dry_run(**given)
    else:
        cluster = Slurm(**asked) if slurm else None
        found = sweeper.sweep(jobs=1 if jobs is None else jobs, slurm=cluster, **given)
    output.report(
        as_json,
        found.summary,
        sweep_views.status_view(found) if dry_run else sweep_views.sweep_view(found),
    )
    if found.failures and not dry_run:
        raise click.ClickException(f"{len(found.failures)} of the jobs failed.")


@click.command(cls=common.Command)
@suite_options
def status(as_json: bool, **options: Any) -> None:
    """Show which jobs of SUITE are done, running, failed and left."""
    from ..sweeps import sweeper
    from . import sweep_views

    found = sweeper.status(**options)
    output.report(as_json, found.summary, sweep_views.status_view(found))
