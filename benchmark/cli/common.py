"""The options that several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from . import completion

Decorator = Callable[[Any], Any]


class Command(click.Command):
    """Refuses an option that takes one value and is given two, of which click would drop one."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            single = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if single and given.count(option) > 1 and not ctx.resilient_parsing:
                raise click.UsageError(
                    f"{option.opts[0]} takes one value, and is given {given.count(option)} times. "
                    "Run the command once for each, or list the values in a suite.",
                    ctx,
                )
        return super().parse_args(ctx, args)


def parse_settings(
    ctx: click.Context, option: click.Parameter, given: tuple[str]
) -> dict[str, str]:
    settings: dict[str, str] = {}
    for text in given:
        key, equals, value = (piece.strip() for piece in text.partition("="))
        if not equals:
            raise click.BadParameter(f"write KEY=VALUE. Got {text!r}.")
        if settings.setdefault(key, value) != value:
            raise click.BadParameter(f"{key} is set twice.")
    return settings


def group(*options: Decorator) -> Decorator:
    """Several options as one decorator."""
    return lambda command: functools.reduce(lambda f, option: option(f), reversed(options), command)


recipe = click.option(
    "--set", "recipe", multiple=True, callback=parse_settings, metavar="KEY=VALUE",
    help="Change the recipe: epochs, lr, batch_size, crop, precision, ...",
)  # fmt: skip
data = click.option(
    "--data",
    default="demo",
    metavar="NAME",
    shell_complete=completion.of_kind("datasets"),
    help="A dataset, or COHORT.toml.  [default: demo]",
)
data_dir = click.option("--data-dir", metavar="DIR", help="[default: where fetch puts it]")
atlas = click.option("--atlas", metavar="A", help="A parcellation, such as aal or cc200.")
split = click.option(
    "--split",
    metavar="S",
    shell_complete=completion.of_kind("splits"),
    help="official, kfold or loso.  [default: official if whole, or kfold]",
)
device = click.option(
    "--device", default="auto", metavar="D", help="auto, cpu, cuda, cuda:N or mps."
)
plugins = click.option(
    "--plugin", "plugins", multiple=True, metavar="FILE", help="A Python file of plugins."
)
out = click.option("--out", default="results", metavar="DIR", help="[default: results]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and no table.")

where = click.option(
    "--where", multiple=True, metavar="CONDITION",
    help='Keep only some subjects: sex=1, "age<12", site=NYU/KKI. Give it again for more.',
)  # fmt: skip
target = click.option(
    "--target", metavar="LABEL", help='Predict this in place of the diagnosis: sex, or "age>12".'
)
same_rois = click.option(
    "--same-rois", is_flag=True, help="Treat differently named ROIs as the same, in order."
)
permutations = click.option(
    "--permutations", type=click.IntRange(0), metavar="N",
    help="Get a p-value by refitting this many times with labels shuffled within site.",
)  # fmt: skip

# What goes with --data to say who is trained on and who is tested.
selection = group(
    data_dir, atlas, where, target,
    click.option("--test-data", metavar="NAME", help="Train on all of --data, and test on this."),
    click.option("--test-data-dir", metavar="DIR", help="As --data-dir, for that cohort."),
    same_rois,
    click.option("--permute-labels", type=int, metavar="SEED", help="A null run, within site."),
    split,
)  # fmt: skip
# What names a result beside --data, for the command that makes it and the one that finds it again.
experiment = group(
    selection,
    recipe,
    click.option(
        "--no-phenotypes", "phenotypes", flag_value=False, default=True, help="Imaging only."
    ),
    out,
    plugins,
)
