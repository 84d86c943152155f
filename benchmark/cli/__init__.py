"""The `bench` command. It only parses and prints, and imports the rest when a command needs it."""

import shlex
from typing import Any

import click

from . import data, elsewhere, kernels, models, output, reports, saved, sweeps


class Bench(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["command"] = shlex.join(["bench", *args])  # for a page to quote
        return super().parse_args(ctx, args)

    def main(self, *args: Any, **options: Any) -> Any:
        output.print_in_any_encoding()
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        from ...registry import BenchError
        from ..training.allocator import allow_tuning

        allow_tuning()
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


for command in (
    models.run, models.list_, models.describe, models.check_plugin, data.data, kernels.kernels,
    sweeps.sweep, sweeps.status, reports.compare, reports.leaderboard,
    saved.explain, saved.predict, elsewhere.folds, elsewhere.import_, reports.results,
    reports.export, reports.methods,
):  # fmt: skip
    bench.add_command(command)
