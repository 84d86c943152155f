"""Folds, and the stratified dividing that every split shares."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from .cohort import Cohort
from .errors import BenchError

VALIDATION_SHARE = 5  # one part in five


@dataclass(frozen=True)
class Fold:
    """Rows of a cohort."""

    train: tuple[int, ...]
    validation: tuple[int, ...]
    test: tuple[int, ...]

    @classmethod
    def holding_out(cls, cohort: Cohort, test: Iterable[int], seed: int) -> "Fold":
        """Test on these rows. Of the others, bar relatives of the tested, a fifth validates."""
        held = tuple(sorted(test))
        families = {cohort.subjects[row].family for row in held}
        rest = [row for row, s in enumerate(cohort.subjects) if s.family not in families]
        validation = stratify(cohort, rest, VALIDATION_SHARE, f"validation {seed}")[0]
        return cls(tuple(sorted(set(rest) - set(validation))), tuple(validation), held)

    def check(self, cohort: Cohort, where: str) -> None:
        """Refuse a fold that leaks, or that cannot be fitted."""
        parts = {"training": self.train, "validation": self.validation, "test": self.test}
        seen: dict[tuple[str, str], str] = {}
        for name, rows in parts.items():
            if not rows:
                raise BenchError(f"{where} has no {name} subject: the cohort is too small for it.")
            if len({*rows}) < len(rows) or not 0 <= min(rows) <= max(rows) < len(cohort):
                raise BenchError(f"{where} has a {name} row twice, or one outside the cohort.")
            for subject in (cohort.subjects[row] for row in rows):
                if (other := seen.setdefault(subject.family, name)) != name:
                    raise BenchError(
                        f"{where} has subject {subject.id}, or a relative, in {other} and {name}."
                    )
        if len({cohort.subjects[row].label for row in self.train}) < 2:
            raise BenchError(f"{where} would train on one class only.")


def stratify(cohort: Cohort, rows: Iterable[int], parts: int, seed: str) -> list[list[int]]:
    """Divide rows into parts that are alike in label and site, keeping each family whole.

    The shuffle sorts by a hash of the ids, so no library's version can change a split.
    """
    families: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row in rows:
        families[cohort.subjects[row].family].append(row)

    def strata(members: list[int]) -> list[tuple[int, str]]:
        return sorted((cohort.subjects[row].label, cohort.subjects[row].site) for row in members)

    def order(members: list[int]) -> tuple[object, ...]:
        first = cohort.subjects[members[0]].id
        return -len(members), strata(members), hashlib.sha256(f"{seed} {first}".encode()).digest()

    assigned: list[list[int]] = [[] for _ in range(parts)]
    counts: list[Counter[tuple[int, str]]] = [Counter() for _ in range(parts)]
    for members in sorted(families.values(), key=order):
        wanted = strata(members)
        _, _, part = min(
            (sum(counts[h][stratum] for stratum in wanted), len(assigned[h]), h)
            for h in range(parts)
        )
        assigned[part] += members
        counts[part].update(wanted)
    return [sorted(part) for part in assigned]


deal = stratify  # its name in the first release, which plugins import
