"""What a reader must be told beside a model's score."""

from collections.abc import Iterator

from ...registry import Cohort
from ...registry.naming.parts import Part


def caveats(part: Part, cohort: Cohort | None = None) -> Iterator[str]:
    """From a plugin's `approximate`, and its `developed_on`: the sites of each cohort, or all."""
    if why := part.traits.approximate:
        yield f"{part.word} is approximate: {why}"
    for name, sites in part.traits.developed_on.items():
        if cohort is None:
            yield f"{part.word} was developed on {name} ({', '.join(sites) or 'all of it'})."
            continue
        count = sum(not sites or subject.site in sites for subject in cohort.subjects)
        if name == cohort.name and count:
            yield f"{part.word} was developed on {count} of these subjects, so it is flattered."
