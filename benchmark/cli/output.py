"""What a command prints on stdout."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import click


def report(as_json: bool, summary: Callable[[], object], view: Iterable[Any]) -> None:
    """Only the one that is asked for is computed: `view` is a generator."""
    from .display import show

    if as_json:
        click.echo(json.dumps(summary(), indent=2))
    else:
        show(view)
