"""One table as markdown, CSV or LaTeX. Whatever a cell holds stays text."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

LATEX = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
    "–": "--", "±": r"$\pm$", "\n": " ", "\r": " ",
    "†": r"\dag{}", "‡": r"\ddag{}", "§": r"\S{}",
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
}  # fmt: skip


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # at the start. Figures follow them.
    last_text_columns: int = 0  # after the figures

    def markdown(self) -> str:
        rule = self._alignments("---", "--:")
        cells = [[*map(markdown_text, row)] for row in (self.headings, *self.rows)]
        return "\n".join(f"| {' | '.join(row)} |" for row in (cells[0], rule, *cells[1:]))

    def latex(self) -> str:
        """It needs the booktabs package."""
        columns = "".join(self._alignments("l", "r"))
        head, *body = (
            " & ".join(map(latex_text, row)) + r" \\" for row in (self.headings, *self.rows)
        )
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])

    def _alignments(self, left: str, right: str) -> list[str]:
        figures = range(self.text_columns, len(self.headings) - self.last_text_columns)
        return [right if place in figures else left for place in range(len(self.headings))]


def latex_text(text: str) -> str:
    return text.translate(str.maketrans(LATEX))


def markdown_text(text: str) -> str:
    # An underscore inside a word marks nothing, and model names are full of them.
    marks = r"[\\`*|<>\[\]&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\."
    return re.sub(marks, r"\\\g<0>", " ".join(text.split()))


def folded(title: str, *paragraphs: str) -> str:
    """Markdown that is hidden until its title is clicked."""
    return "\n\n".join([f"<details><summary>{title}</summary>", *paragraphs, "</details>"])


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Not by pandas, which `bench run`, `explain` and `predict` must work without."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if formula else cell


def toml_line(key: str | list[str], value: object, comment: str = "") -> str:
    """A `key` that is a list names the tables that it lies in, too."""
    text = json.dumps(value, ensure_ascii=False)  # which is TOML too, for scalars and their lists
    key = ".".join(
        part if re.fullmatch(r"[A-Za-z0-9_-]+", part) else json.dumps(part, ensure_ascii=False)
        for part in ([key] if isinstance(key, str) else key)
    )
    return f"{key} = {text}  {toml_comment(comment)}" if comment else f"{key} = {text}"


def toml_comment(text: str) -> str:
    return "# " + re.sub(r"[\x00-\x1f\x7f]", " ", text)
