"""A capsule in the form that may leave the store: disguised, or failing that sanitized, with nothing unclassified."""

from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from capsules.runs.models import Capsule
from faultcap.gate.cases import Contents, facts_of
from faultcap.judge.timeline import counted
from faultcap.search.disguise.cases import Subject
from faultcap.search.disguise.places import recorded_values
from faultcap.search.disguise.report import Disguising, Remaining
from investigations.searches.disguises import Leaving
from investigations.searches.models import Search
from projects.errors import Conflict


class Remains(msgspec.Struct, frozen=True):
    """What is known of the recorded values in a case."""

    disguise: Disguising | None = None
    obstacle: str = ""
    """Why a disguise could not run."""
    kept_by_cut: list[Remaining] | None = None
    """If a cut has disguised its rows, the real values in them."""

    def __str__(self) -> str:
        if self.disguise:
            return f"Recorded values: {self.disguise.summary}."
        if self.kept_by_cut is not None:
            rows = f"Its rows were disguised when they were cut, with {counted(len(self.kept_by_cut), 'value')} kept."
            return f"{rows} The rest of the recipe rests on patterns alone so far. {self.obstacle}".strip()
        if self.obstacle:
            return f"It could not be disguised, so the case rests on patterns alone. {self.obstacle}"
        return "It has not been disguised, so the case rests on patterns alone so far."

    @property
    def lines(self) -> list[str]:
        report = self.disguise
        listed = [*report.kept, *report.written] if report else self.kept_by_cut or []
        return [str(self), *(f"{each.where}: “{each.value}”" for each in listed), *(report.notes if report else [])]


@dataclass(frozen=True)
class Form:
    contents: Contents
    leaving: Leaving
    unclassified: list[str]
    search: Search | None
    """Its latest disguise, in any state."""
    remains: Remains
    is_as_reproduced: bool
    """If not, a pass of this form means nothing until it has been seen to fail."""

    @property
    def awaits_disguise(self) -> bool:
        return self.remains.disguise is None and bool(self.leaving.as_stored.listed(recorded_values))


class UnsafeExport(Conflict):
    code = "unsafe_export"

    def __init__(self, unclassified: list[str]) -> None:
        super().__init__(
            "This holds content that cannot be classified, so it may not leave the store: "
            f"{'; '.join(unclassified[:5])}. Add a rule under Sanitizing that keeps or omits it, then try again."
        )


def case_form(capsule: Capsule) -> Form:
    """The case that promoting `capsule` makes."""
    leaving = Leaving.as_a_case(capsule)
    (subject, unclassified), search = leaving.sanitized(), leaving.latest_disguise()
    remains = Remains(search.disguise, search.obstacle) if search else Remains()
    remains = replace(remains, kept_by_cut=subject.kept_in_rows if subject.datasets else None)
    if search and search.form:
        subject = Subject(search.form.recipes, search.form.fixtures)
    recipe, *smaller = subject.recipes
    facts = facts_of(recipe, leaving.original.contents.result, leaving.run.target.name)
    if remains.disguise and (rate := remains.disguise.rate).failed < rate.runs:
        # A gate must run it as often as this form needs, which may fail more rarely than the original.
        measured = replace(facts.reproduced, runs=rate.runs, failed=rate.failed)
        facts = replace(facts, reproduced=max(facts.reproduced, measured, key=lambda each: each.runs_needed))
    return Form(
        contents=Contents(
            facts=facts, recipe=recipe, minimized=next(iter(smaller), None), fixtures=[*subject.fixtures]
        ),
        leaving=leaving,
        unclassified=unclassified,
        search=search,
        remains=remains,
        # A gate has neither a branch's variables nor the store's way of choosing among fixtures.
        is_as_reproduced=subject == leaving.as_stored and not (subject.fixtures or leaving.original.contents.variables),
    )
