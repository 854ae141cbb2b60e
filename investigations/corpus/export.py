"""A capsule in the form that may leave the store: under throwaway pseudonyms, with nothing unclassified."""

from dataclasses import dataclass

from capsules import vault
from capsules.runs.models import Capsule, Run
from capsules.sanitizing.rules import policy_for
from capsules.vault.models import Sealed
from faultcap.gate.cases import Contents, facts_of
from faultcap.privacy.cases import sanitize_case
from faultcap.privacy.sanitizer import Sanitizer
from fixtures_app.fixtures.reliance import fixtures_file, in_its_file
from investigations.searches.services import original_and_minimized
from projects.errors import Conflict


@dataclass(frozen=True)
class Form:
    contents: Contents
    original: Capsule
    minimized: Capsule | None
    minimized_has_passed: bool
    sources: list[Sealed]
    """What it was copied from. No search finds a throwaway pseudonym, so only these lead an erasure to it."""
    unclassified: list[str]
    is_as_reproduced: bool
    """If not, a pass of this form means nothing until it has been seen to fail."""

    @property
    def copied_from(self) -> list[Sealed]:
        """With the minimized capsule, which a case can do without, but must not outlive as a copy."""
        return [*self.sources, *([self.minimized.content] if self.minimized else [])]


class UnsafeExport(Conflict):
    code = "unsafe_export"

    def __init__(self, unclassified: list[str]) -> None:
        super().__init__(
            "This holds content that cannot be classified, so it may not leave the store: "
            f"{'; '.join(unclassified[:5])}. Add a rule under Sanitizing that keeps or omits it, then try again."
        )


def reproduction_of(capsule: Capsule) -> Run:
    vault.require_needs(capsule.content)
    if capsule.run is None:
        raise Conflict(
            "This capsule was imported, and has not been reproduced here. Admit its anomaly and reproduce it first.",
            code="capsule_not_reproduced",
        )
    return capsule.run


def case_form(capsule: Capsule) -> Form:
    """The case that promoting `capsule` makes. It gates on the original recipe, whichever version is given."""
    original, minimized, has_passed = original_and_minimized(capsule)
    if not original.content.is_live:  # An erasure can take the original and spare what it was minimized to.
        original, minimized = capsule, None
    if minimized and not minimized.content.is_live:
        minimized = None
    run = reproduction_of(original)
    recipes = [version.contents.recipe for version in (original, minimized) if version]
    fixtures = fixtures_file(run).fixtures
    sanitizer = Sanitizer.throwaway(policy_for(capsule.project))
    recipe, clean_fixtures, _ = sanitize_case(sanitizer, recipes[0], fixtures, target=run.target.spec)
    unclassified = list(sanitizer.report.unclassified)
    smaller = sanitize_case(sanitizer, recipes[1], target=run.target.spec)[0] if minimized else None
    facts = facts_of(recipe, original.contents.result, run.target.name)
    unchanged = [recipe, smaller][: len(recipes)] == recipes
    return Form(
        contents=Contents(facts=facts, recipe=recipe, minimized=smaller, fixtures=clean_fixtures),
        original=original,
        minimized=minimized,
        minimized_has_passed=bool(minimized and has_passed),
        sources=[original.content, *(row.content for row in in_its_file(run))],
        unclassified=list(dict.fromkeys([*unclassified, *sanitizer.report.unclassified])),
        # A gate has neither a branch's variables nor the store's way of choosing among fixtures.
        is_as_reproduced=unchanged and not fixtures and not original.contents.variables,
    )
