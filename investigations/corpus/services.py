"""Adding, marking and retiring regression cases."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from uuid import UUID

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from capsules import jobs, ledger, vault
from capsules.runs.capsules import versions_of
from capsules.runs.models import Capsule
from capsules.sanitizing.corrections import Corrections
from capsules.vault import lock
from capsules.vault.models import Sealed
from faultcap import seam
from faultcap.errors import Refusal
from faultcap.gate.cases import name_from
from fixtures_app.fixtures.reliance import require_promotable
from investigations.anomalies.contents import Details, Title
from investigations.anomalies.headings import typed
from investigations.corpus import losses
from investigations.corpus.export import Remains, UnsafeExport, case_form
from investigations.corpus.models import RegressionCase
from investigations.workflow import history, stages
from projects.errors import Conflict
from projects.models import Actor, Project, Role

LONGEST_OPEN = timedelta(days=366)


class Label(msgspec.Struct, frozen=True):
    name: str
    title: str
    recipe_title: str | None = None
    """Set if `title` is another. Only this one is disguised, so only this one goes to git."""
    policy: str = ""
    """The one that sanitized that other title."""

    @classmethod
    def of(cls, case_id: UUID, recipe_title: str, name: str = "") -> "Label":
        return cls(f"{name_from(name or recipe_title)}-{case_id.hex[:8]}", recipe_title)

    @property
    def title_in_git(self) -> str:
        return self.title if self.recipe_title is None else self.recipe_title

    def with_title(self, title: Title | None) -> "Label":
        """An empty one brings back the recipe's."""
        if title and title.title:
            return Label(self.name, title.title, self.title_in_git, title.policy)
        return Label(self.name, self.title_in_git)

    def with_recipe_title(self, case_id: UUID, title: str) -> "Label":
        is_default = self.name == self.of(case_id, self.title_in_git).name
        new = self.of(case_id, title) if is_default else Label(self.name, title)
        return new if self.recipe_title is None else new.with_title(Title(self.title, self.policy))


def in_force(actor: Actor) -> QuerySet[RegressionCase]:
    return RegressionCase.objects.visible_to(actor).filter(retired_at=None)


@transaction.atomic
def add_case(
    actor: Actor,
    *,
    capsule: Capsule,
    name: str = "",
    title: Title | None = None,
    parents: Iterable[Sealed] = (),
    open_until: date | None = None,
    disguise: UUID | None = None,
    case_id: UUID | None = None,
) -> RegressionCase:
    """The last step of a promotion.

    `parents` is the evidence that the case keeps a reference to, and `disguise` the one that the approver looked at.
    """
    actor.require(Role.APPROVER)
    form = case_form(capsule)
    if form.unclassified:
        raise UnsafeExport(form.unclassified)
    leaving = form.leaving
    if disguise and not (form.search and form.search.id == disguise):
        raise Conflict("It has been changed or disguised again. Review it, then promote it.", code="disguise_changed")
    require_promotable(leaving.run, actor=actor)
    # Not the capsule's row: whoever seals a version holds that, and then waits for the investigation.
    lock.take_turn(f"promotion/{leaving.original.pk}")
    if twin := in_force(actor).filter(capsule=leaving.original, content__state="live").first():
        raise Conflict(f"This capsule is in the corpus already, as {twin.id}.", code="already_promoted")
    _check_open(open_until)
    project, case_id = actor.project, case_id or seam.new_id()
    label = Label.of(case_id, form.contents.facts.title, name).with_title(title)
    content = vault.seal(
        project, "regression_case", label, derived_from=leaving.copied_from, needs=leaving.sources, refers_to=parents
    )
    is_proven = form.is_as_reproduced and not form.awaits_disguise
    case = RegressionCase.objects.create(
        id=case_id,
        project=project,
        capsule=leaving.original,
        minimized=leaving.minimized,
        minimized_gates=leaving.minimized_has_passed,
        target_name=form.contents.facts.target,
        content=content,
        form=vault.seal(project, "case_form", form.contents, part_of=content),
        remains=vault.seal(project, "case_remains", form.remains, part_of=content),
        proof=RegressionCase.Proof.PROVEN if is_proven else RegressionCase.Proof.PENDING,
        proof_job=None if is_proven else jobs.enqueue("case_proof", actor=actor),
        promoted_by=actor,
        open_until=open_until,
    )
    ledger.record(project, actor, "case.promoted", case.id, content, capsule=capsule.id)
    losses.log_promotion(case)
    return case


def renew_cases_of(capsule: Capsule) -> None:
    """A case takes in a version of its capsule that was minimized after the promotion."""
    for case in in_force(capsule.sealed_by).filter(capsule__in=versions_of(capsule), content__state="live"):
        case.proof_job = jobs.enqueue("case_proof", actor=capsule.project.operator())
        case.save(update_fields=["proof_job", "updated_at"])


@transaction.atomic
def rename(case: RegressionCase, title: str, *, actor: Actor) -> RegressionCase:
    """In the store only. Its folder in git keeps its name."""
    actor.require(Role.APPROVER)
    case = _locked_in_force(case)
    new = vault.unseal(case.sealed_label, Label).with_title(typed(title, case.project))
    case.new_label = vault.seal(case.project, "case_label", new, part_of=case.content)
    case.save()
    ledger.record(case.project, actor, "case.renamed", case.id)
    return case


def correct_titles(sender: object, project: Project, corrections: Corrections, **_: object) -> None:
    """A case's own title may be a report's, in which a new rule hides something."""
    cases = RegressionCase.objects.filter(project=project, content__state="live")
    for case_id in list(cases.values_list("id", flat=True)):
        with suppress(vault.Gone, vault.Suppressed), transaction.atomic():
            _correct_title(RegressionCase.objects.select_for_update(no_key=True).get(id=case_id), corrections)


def _correct_title(case: RegressionCase, corrections: Corrections) -> None:
    old = vault.unseal(case.sealed_label, Label)
    if old.recipe_title is None:
        return
    reports = Sealed.objects.filter(id__in=case.content.edges.values("parent"), kind="occurrence")
    payloads = [each.payload for each in vault.unseal_many(reports, Details).values()]
    if (title := corrections.title(old.title, payloads, old.policy)) != old.title:
        new = old.with_title(Title(title, corrections.policy.label))
        case.new_label = vault.seal(case.project, "case_label", new, part_of=case.content)
        case.save()


@transaction.atomic
def mark_open(case: RegressionCase, until: date | None, *, actor: Actor) -> RegressionCase:
    """Let a case fail without blocking until that day, or with None take the mark off."""
    actor.require(Role.APPROVER)
    _check_open(until)
    case = _locked_in_force(case)
    case.open_until = until
    case.save()
    ledger.record(case.project, actor, "case.marked_open" if until else "case.mark_removed", case.id)
    return case


@transaction.atomic
def retire(case: RegressionCase, reason: str, *, actor: Actor) -> RegressionCase:
    """The only way for a case to leave a gate."""
    actor.require(Role.APPROVER)
    case = _locked_in_force(case)
    if reason:  # Not a part of the case: an erased case is the likeliest to be retired.
        case.retirement = vault.seal(case.project, "retirement", reason)
    case.retired_at, case.retired_by = seam.now(), actor
    case.save()
    ledger.record(case.project, actor, "case.retired", case.id)
    for investigation in case.investigations.filter(content__state="live"):
        history.record(investigation, actor, "case_retired", link=case.get_absolute_url())
    stages.on_cases_ended(case.investigations.all())
    losses.log_retirement(case)
    return case


def remains_of(case: RegressionCase) -> Remains:
    return vault.unseal(case.remains, Remains) if case.remains else Remains()


def retirement_of(case: RegressionCase) -> str | None:
    return next(iter(vault.unseal_many([case.retirement], str).values()), None)


def _locked_in_force(case: RegressionCase) -> RegressionCase:
    case = RegressionCase.objects.select_for_update(no_key=True).get(pk=case.pk)
    if case.retired_at:
        raise Conflict("This case is retired. Promote its investigation again to bring it back.", code="case_retired")
    return case


def _check_open(until: date | None) -> None:
    today = seam.now().date()
    if until and not today <= until <= today + LONGEST_OPEN:
        raise Refusal("A case can be open until a day from today to a year ahead.", code="invalid_date")
