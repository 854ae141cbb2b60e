"""What of a capsule would leave the store, and the disguise that is current for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import transaction

from capsules import vault
from capsules.jobs.models import Job
from capsules.runs.models import Capsule, Run
from capsules.sanitizing.rules import policy_for
from capsules.vault.models import Sealed
from faultcap.privacy.cases import sanitize_case
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.search.disguise.cases import Subject
from faultcap.spec.common import version_of
from faultcap.spec.recipe import with_order
from fixtures_app.fixtures.reliance import fixtures_file, in_its_file
from investigations.searches import services
from investigations.searches.models import Search
from investigations.searches.services import DISGUISES, Options, Start
from investigations.workflow.models import Investigation
from projects.errors import Conflict
from projects.models import Actor, Role


@dataclass(frozen=True)
class Leaving:
    """A capsule and perhaps its minimized version, with the fixtures that they share."""

    original: Capsule
    minimized: Capsule | None = None
    minimized_has_passed: bool = False

    @classmethod
    def as_a_case(cls, capsule: Capsule) -> "Leaving":
        """A case gates on the original recipe, whichever version is given."""
        original, minimized, has_passed = services.original_and_minimized(capsule)
        if not original.content.is_live:  # An erasure can take the original and spare what it was minimized to.
            return cls(capsule)
        return cls(original, minimized, has_passed) if minimized and minimized.content.is_live else cls(original)

    @classmethod
    def holding(cls, capsule: Capsule) -> "Leaving":
        """Its case if that holds this very version, so that one disguise serves for the case and the bundle."""
        case = cls.as_a_case(capsule)
        return case if capsule in case.capsules else cls(capsule)

    @property
    def capsules(self) -> list[Capsule]:
        return [self.original, *filter(None, [self.minimized])]

    @cached_property
    def run(self) -> Run:
        return reproduction_of(self.original)

    @cached_property
    def sources(self) -> list[Sealed]:
        """What it is copied from. No search finds a throwaway pseudonym, so only these lead an erasure to it."""
        return [self.original.content, *(row.content for row in in_its_file(self.run))]

    @property
    def copied_from(self) -> list[Sealed]:
        """With the minimized capsule, which a case can do without, but must not outlive as a copy."""
        return [*self.sources, *([self.minimized.content] if self.minimized else [])]

    @cached_property
    def basis(self) -> str:
        return version_of([policy_for(self.original.project).label, *(sealed.id for sealed in self.copied_from)])

    @cached_property
    def as_stored(self) -> Subject:
        recipes = [with_order(each.contents.recipe, each.contents.result.order) for each in self.capsules]
        return Subject(recipes, fixtures_file(self.run).fixtures)

    def sanitized(self) -> tuple[Subject, list[str]]:
        """Under throwaway pseudonyms, and what in it cannot be classified."""
        sanitizer, target = Sanitizer.throwaway(policy_for(self.original.project)), self.run.target.spec
        recipes, unclassified = [], []
        for recipe in self.as_stored.recipes:
            clean, fixtures, _ = sanitize_case(sanitizer, recipe, self.as_stored.fixtures, target=target)
            recipes.append(clean)
            unclassified += sanitizer.report.unclassified
        return Subject(recipes, fixtures), list(dict.fromkeys(unclassified))

    def latest_disguise(self) -> Search | None:
        """One of other recipes, fixtures or rules does not count, and one that failed never hides one that did not."""
        current = DISGUISES.filter(original=self.original, basis=self.basis, content__state="live")
        newest_first = list(current.order_by("-created_at", "-id"))
        return min(newest_first, key=lambda each: not (each.sealed_form_id or each.job.in_progress), default=None)


def reproduction_of(capsule: Capsule) -> Run:
    vault.require_needs(capsule.content)
    if capsule.run is None:
        raise Conflict(
            "This capsule was imported, and has not been reproduced here. Admit its anomaly and reproduce it first.",
            code="capsule_not_reproduced",
        )
    return capsule.run


def disguise_capsule(capsule: Capsule, options: Options, *, actor: Actor) -> Search:
    return start(Leaving.holding(capsule), options, actor=actor)


@transaction.atomic
def start(
    leaving: Leaving,
    options: Options,
    *,
    actor: Actor,
    investigation: Investigation | None = None,
    within: Job | None = None,
) -> Search:
    """`within` is a job that will do the search itself."""
    actor.require(Role.ANALYST)
    run, original = leaving.run, leaving.original
    if options.passes_on:
        run.target.spec.build(options.passes_on)
    Capsule.objects.select_for_update(no_key=True).get(pk=original.pk)
    if not within and (latest := leaving.latest_disguise()) and latest.job.in_progress:
        raise Conflict("This capsule is being disguised. Wait for that, or cancel it.", code="already_disguising")
    row: dict[str, Any] = {
        "run": run,
        "original": original,
        "passes_on": options.passes_on,
        "investigation": investigation,
    }
    begin = Start(run.target, run.build, run.given, original.scope, leaving.copied_from)
    return services.queue(Search.Kind.DISGUISE, begin, options, actor, job=within, basis=leaving.basis, **row)
