"""Promotion: what must be true first, and the step itself."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from uuid import UUID

from django.db import transaction
from msgspec.structs import replace

from capsules import vault
from capsules.runs.capsules import versions_of
from capsules.runs.models import Capsule
from faultcap.errors import Refusal
from faultcap.spec.recipe import Recipe
from investigations.anomalies.contents import Title
from investigations.anomalies.headings import typed
from investigations.corpus.export import Form, UnsafeExport, case_form
from investigations.corpus.models import RegressionCase
from investigations.corpus.services import add_case
from investigations.workflow import history
from investigations.workflow.access import lock
from investigations.workflow.models import Investigation
from investigations.workflow.progress import require_coverage, require_reproduction, require_verified, runs_that_failed
from investigations.workflow.sources.evidence import references_of
from investigations.workflow.stages import advance, cases_of
from projects.errors import Conflict
from projects.models import Actor, Role
from projects.pages.views import page_url


@dataclass(frozen=True)
class Item:
    name: str
    met: bool
    detail: str
    remedy: str
    """The path of the page on which it is put right."""


@dataclass(frozen=True)
class Readiness:
    items: list[Item]
    form: Form | None
    """What would enter the corpus."""

    @property
    def ready(self) -> bool:
        return all(item.met for item in self.items)


@transaction.atomic
def promote(
    investigation: Investigation,
    *,
    actor: Actor,
    name: str = "",
    title: str = "",
    version: int | None = None,
    open_until: date | None = None,
    disguise: UUID | None = None,
) -> RegressionCase:
    """`version` and `disguise` are those that the approver looked at."""
    lock(investigation, actor, Role.APPROVER)
    reproduction = require_reproduction(investigation)
    require_coverage(investigation)
    number = reproduction.version.number
    if version not in (None, number):
        raise Conflict(f"The recipe is now at version {number}. Review that, then promote it.", code="recipe_changed")
    if twin := case_with(reproduction.recipe(), investigation):
        raise Conflict(f"This recipe is in the corpus already, as {twin.id}.", code="already_promoted")
    assert reproduction.capsule
    heading = typed(title, actor.project) if title.strip() else vault.unseal(investigation.heading, Title)
    parents = references_of(investigation)
    case = add_case(
        actor,
        capsule=reproduction.capsule,
        name=name,
        title=heading,
        parents=parents,
        open_until=open_until,
        disguise=disguise,
    )
    investigation.case = case
    investigation.save(update_fields=["case"])
    advance(investigation, Investigation.Stage.PROMOTED)
    history.record(investigation, actor, "promoted", figure=number, link=case.get_absolute_url())
    return case


def case_with(recipe: Recipe, investigation: Investigation) -> RegressionCase | None:
    """Its case that holds this recipe, whichever run it was made from and under whichever title."""
    for case in cases_of(investigation):
        held = (version.contents.recipe for version in versions_of(case.capsule) if version.content.is_live)
        if any(replace(each, title=recipe.title) == recipe for each in held):
            return case
    return None


def readiness(investigation: Investigation) -> Readiness:
    """The checks that `promote` makes, each tried by itself."""
    forms: list[Form] = []

    def item(name: str, page: str, check: Callable[[], str]) -> Item:
        remedy = page_url(page, investigation.project, investigation.id)
        try:
            return Item(name, True, check(), remedy)
        except Refusal as refusal:
            return Item(name, False, refusal.detail, remedy)

    def source() -> str:
        return f"Verified by {require_verified(investigation).verified_by}."

    def coverage() -> str:
        accepted_by = require_coverage(investigation).accepted_by
        return f"Its gaps were accepted by {accepted_by}." if accepted_by else "No gaps."

    def reproduction() -> str:
        tried = require_reproduction(investigation)
        return f"Version {tried.version.number} failed in {runs_that_failed(tried.run.result)} on {tried.run.build}."

    def export() -> str:
        forms.append(case_form(_capsule(investigation)))
        if forms[0].unclassified:
            raise UnsafeExport(forms[0].unclassified)
        return "All that leaves the store is classified."

    items = [
        item("Source verified", "investigation-evidence", source),
        item("Coverage", "investigation-evidence", coverage),
        item("Reproduction", "investigation-recipe", reproduction),
        item("Export policy", "investigation-sanitizing", export),
    ]
    return Readiness(items, forms[0] if forms else None)


def _capsule(investigation: Investigation) -> Capsule:
    try:
        capsule = require_reproduction(investigation).capsule
    except Conflict:
        capsule = None
    if capsule is None:
        raise Conflict("This is checked once the failure is reproduced.")
    return capsule
