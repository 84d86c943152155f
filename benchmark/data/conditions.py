"""What `--where` and `--target` take, such as "age<12". It is parsed, and never evaluated."""

import math
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ...registry import BenchError, Cohort, suggest
from ...registry.io.cells import NUMBER, level

SIGNS = {
    "<=": operator.le, ">=": operator.ge, "!=": operator.ne,
    "=": operator.eq, "<": operator.lt, ">": operator.gt,
}  # fmt: skip
FORM = re.compile(r"\s*([^<>=!]+?)\s*(<=|>=|!=|==?|<|>)\s*([^<>=!]+?)\s*")


@dataclass(frozen=True)
class Condition:
    word: str
    sign: str
    value: str  # with = and !=, several may be joined by /

    def __str__(self) -> str:
        return f"{self.word}{self.sign}{self.value}"

    def holds(self, cohort: Cohort) -> list[bool | None]:
        """For each subject. None where their value is not known."""
        values = values_of(cohort, self.word)
        wanted = [*map(self._meaning(values), self.value.split("/"))]
        if self.sign in ("=", "!="):
            return [None if v is None else (v in wanted) == (self.sign == "=") for v in values]
        if wanted[1:] or isinstance(wanted[0], str):
            raise BenchError(f"In {self}, {self.sign} compares with one number. For words use =.")
        return [None if v is None else SIGNS[self.sign](v, wanted[0]) for v in values]

    def _meaning(self, values: list[float | str | None]) -> Callable[[str], float | str]:
        words = {level(value): value for value in values if isinstance(value, str)}

        def meaning(text: str) -> float | str:
            if words and level(text) not in words:
                raise BenchError(
                    f"Nobody's {self.word} is {text!r}. {suggest(text, words.values())}"
                )
            if not words and not NUMBER.fullmatch(text):
                some = ", ".join(f"{value:g}" for value in distinct(values)[:4])
                raise BenchError(f"In {self}, {self.word} is a number, such as {some}.")
            return words[level(text)] if words else float(text)

        return meaning


def parse(text: str) -> Condition:
    if not (parts := FORM.fullmatch(text)):
        raise BenchError(
            f'Cannot read {text!r}. Write one condition, such as sex=1, "age<12" or site=NYU/KKI, '
            "in quotes if it has < or >. For several, give --where again."
        )
    return Condition(parts[1], parts[2].replace("==", "="), parts[3].strip("'\""))


def conditions(texts: str | Iterable[str]) -> tuple[str, ...]:
    """In one spelling and one order."""
    return tuple(
        sorted({str(parse(text)) for text in ([texts] if isinstance(texts, str) else texts)})
    )


def parse_target(text: str) -> Condition | str:
    """A condition, or the name of a phenotype that has two values."""
    return parse(text) if re.search("[<>=!]", text) else text.strip()


def values_of(cohort: Cohort, word: str) -> list[float | str | None]:
    """Each subject's number or word, or None."""
    if not (columns := cohort.columns(word)):
        known = [*dict.fromkeys(n.partition("=")[0] for n in cohort.phenotypes), "site"]
        raise BenchError(
            f"{cohort.name} has no {word}. {suggest(word, known + cohort.columns('motion'))}"
        )
    levels = cohort.levels.get(columns[0].rpartition("=")[0])
    found: list[float | str | None] = []
    for subject in cohort.subjects:
        own = {name.rpartition("=")[2]: subject.value(name) for name in columns}
        first = next(iter(own.values()))
        if isinstance(first, float) and math.isnan(first):
            found.append(None)
        else:  # the first level is coded as zero for all the others
            found.append(next((w for w in own if own[w] == 1), levels[0]) if levels else first)
    return found


def distinct(values: list[float | str | None]) -> list[float | str]:
    return sorted({value for value in values if value is not None})
