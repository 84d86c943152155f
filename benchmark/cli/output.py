"""What a command prints on stdout."""

import codecs
import io
import json
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

PLAIN_SIGNS = {"−": "-", "–": "-", "×": "x", "±": "+/-", "∞": "inf", "½": "1/2", "…": "..."}


def print_in_any_encoding() -> None:
    """A file or a console may have no code for a sign of ours, or for a letter in a site's name."""
    codecs.register_error("boldbench", _spelled_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="boldbench")


def _spelled_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(str.maketrans(PLAIN_SIGNS))
    return text.encode("ascii", "backslashreplace").decode(), error.end


def report(as_json: bool, summary: Callable[[], object], view: Iterable[Any]) -> None:
    """Only the one that is asked for is computed: `view` is a generator."""
    from .display import show

    if as_json:
        click.echo(json.dumps(summary(), indent=2))
    else:
        show(view)
