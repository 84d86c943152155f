"""What is stored of an experiment: with each of its jobs, and with its published row."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ...registry.naming.names import spell
from ..output.words import slug

IMAGING = frozenset(["series", "images"])  # the inputs that show the brain
SIGNS = {"<": "_under_", ">": "_over_", "!": "_not", " ": "_"}  # in a folder's name
UNREADABLE = "a value that cannot be hashed"  # in a plugin's `code`, so that it is never cached


@dataclass(frozen=True)
class PluginIdentity:
    """A plugin is known by the version that it declares, or else by its code."""

    version: int | str | None = None
    code: dict[str, str] = field(default_factory=dict)  # a hash for each file, or a base's version

    @property
    def keyed(self) -> list[object]:
        """Without the files' names, since renaming a file moves no score."""
        return [self.version, *sorted(self.code.values())]


@dataclass(frozen=True)
class CohortRecord:
    name: str
    given: str | None  # as `--data` had it, without a cohort file's folder
    atlas: str | None
    simulated: bool
    permute_labels: int | None
    subjects: int
    positives: int
    rois: int
    phenotypes: int
    fingerprint: str
    phenotype_names: list[str] = field(default_factory=list)
    public_labels: bool = False
    where: list[str] = field(default_factory=list)
    target: str | None = None
    test_data: str | None = None  # as `given` is
    same_rois: bool = False
    match: list[str] = field(default_factory=list)

    @property
    def selection(self) -> list[str]:
        """In words, how it differs from the cohort as it was loaded."""
        words = [f"where {condition}" for condition in self.where]
        words += [f"target {self.target}"] * bool(self.target)
        return words + [f"tested on {self.test_data}"] * bool(self.test_data)

    @property
    def title(self) -> str:
        details = ["simulated" if self.simulated else self.atlas, *self.selection]
        if self.permute_labels is not None:
            details.append(f"labels permuted within site, draw {self.permute_labels}")
        detail = ", ".join(filter(None, details))
        return f"{self.name} ({detail})" if detail else self.name

    @property
    def folder_name(self) -> str:
        null = None if self.permute_labels is None else f"null{self.permute_labels}"
        selection = (re.sub(r"[<>!]| ", lambda sign: SIGNS[sign[0]], one) for one in self.selection)
        return slug("-".join(filter(None, [self.name, self.atlas, *selection, null])))


@dataclass(frozen=True)
class GridRecord:
    """The grid that a result was chosen from."""

    model: str
    axes: dict[str, list[Any]]
    choose_by: str
    members: list[str] = field(default_factory=list)  # their keys


@dataclass(frozen=True)
class Record:
    key: str  # changes when the scores could, and at no other time
    protocol: int
    model: str
    parts: dict[str, dict[str, Any]]  # each one's arguments
    recipe: dict[str, Any] | None
    inputs: list[str]
    design: str  # a hash of the whole cohort and the folds
    preset: str | None
    changes: dict[str, Any]  # to the model's own recipe
    caveats: list[str]
    data: CohortRecord
    split: str
    folds: int
    grid: GridRecord | None = None
    # Format 1 has none of the rest. format1.py fills in what can be known.
    test: str | None = None  # a hash of who is scored: ids, labels, sites, families and folds
    contents: dict[str, str] = field(default_factory=dict)  # a hash of each input
    plugins: dict[str, PluginIdentity] = field(default_factory=dict)  # by part
    kernels: dict[str, PluginIdentity] = field(default_factory=dict)  # those of third parties
    deterministic: bool = False  # whether the model says that every seed gives the same fit
    former_key: str | None = None  # its key in format 1, if it could have had one
    covariates: dict[str, list[str]] = field(default_factory=dict)  # the cohort's columns, by word
    # Whether a command can run it by name, it was an object in Python, or it was imported.
    origin: Literal["name", "object", "supplied"] = "name"
    tested: str | None = None  # as `test`, but whoever was trained on
    trained: int | None = None  # how many subjects a fold is fitted to, on average
    short_name: str | None = None  # where it adds parts to a preset

    @property
    def keys(self) -> set[str]:
        """As names show them. Two records with one in common are of the same result."""
        return {self.key[:12], (self.former_key or self.key)[:12]}

    def same_test(self, other: "Record") -> bool:
        """Whether their scores can be paired."""
        if self.test and other.test:
            return self.test == other.test
        return self.design == other.design

    def differing_inputs(self, other: "Record") -> list[str]:
        """Those that both read, and that were not the same for both."""
        shared = [name for name in self.inputs if name in other.inputs and name != "site"]
        if self.test and other.test:
            return [name for name in shared if self.contents[name] != other.contents[name]]
        return [] if self.design == other.design else shared

    @property
    def label(self) -> str:
        """Its preset or its name, and what was changed in how it trains."""
        changes = [f"{key}={spell(value)}" for key, value in self.changes.items()]
        changes += [f"kernel {name}" for name in self.kernels]
        name = self.preset or self.short_name or self.model
        return f"{name} [{' '.join(changes)}]" if changes else name

    @property
    def title(self) -> str:
        """The label, for a list in which a model may stand with and without phenotypes."""
        both = "phenotypes" in self.inputs and not IMAGING.isdisjoint(self.inputs)
        return f"{self.label} with phenotypes" if both else self.label

    @property
    def reads(self) -> str:
        own = ", ".join(self.inputs)
        if not (words := ", ".join(self.covariates)):
            return own or "none"
        return f"{own}, corrected for {words}" if own else words

    @property
    def imaging_only(self) -> bool:
        return not IMAGING.isdisjoint(self.inputs) and "phenotypes" not in self.inputs

    def parent(self, out: Path) -> Path:
        """The folder of all the results on its cohort and split."""
        return out / self.data.folder_name / slug(self.split)

    @property
    def place(self) -> str:
        return f"{self.data.title}, split {self.split}"
