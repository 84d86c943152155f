"""The grammar of names. It knows no plugin.

name = part ("+" part)*
part = word | word integer | word ":" key=value,...
"""

import re
from dataclasses import dataclass

from ..errors import BenchError

WORD = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
VALUE = re.compile(r"[A-Za-z0-9_./-]+")
MAX_LENGTH = 1000


@dataclass(frozen=True)
class Term:
    """One part as typed. Only the registry can tell whether trailing digits belong to `word`."""

    word: str
    arguments: dict[str, str]


def parse(name: str) -> list[Term]:
    if len(name) > MAX_LENGTH:
        raise BenchError(f"A name has at most {MAX_LENGTH} characters. This one has {len(name)}.")
    return [_parse_term(text.strip(), name) for text in name.split("+")]


def _parse_term(text: str, name: str) -> Term:
    word, colon, rest = text.partition(":")
    if not word:
        raise BenchError(f"{name!r} has an empty part. Join parts with one +, as in enc_dec+local.")
    if not WORD.fullmatch(word):
        raise BenchError(
            f"Cannot read {text!r}. Write a part as rank, rank60 or rank:k=60,dropout=0.1."
        )
    arguments: dict[str, str] = {}
    for pair in rest.split(",") if colon else ():
        key, _, value = (piece.strip() for piece in pair.partition("="))
        if not (WORD.fullmatch(key) and VALUE.fullmatch(value)):
            raise BenchError(
                f"Cannot read {pair!r} in {text!r}. Write key=value, "
                "where the value is made of letters, digits and _ . / -"
            )
        if key in arguments:
            raise BenchError(f"{text!r} sets {key} twice.")
        arguments[key] = value
    return Term(word, arguments)


def spell(value: object) -> str:
    """A value as a name writes it."""
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    return repr(value).replace("e+", "e") if isinstance(value, float) else str(value)
