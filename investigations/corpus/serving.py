"""The cases that a gate gets from the store."""

from django.db import transaction
from msgspec.structs import replace

from capsules import ledger, vault
from capsules.jobs.models import Job
from capsules.lifecycle.retention.holds import expiry_of
from faultcap.gate.cases import Case, Contents
from faultcap.gate.server import Corpus
from faultcap.spec.result import Gap
from investigations.corpus import losses
from investigations.corpus.models import LostCase, RegressionCase
from investigations.corpus.services import Label, in_force
from projects.models import Actor, Role


def gap_of(case: RegressionCase) -> Gap | None:
    """Why the case cannot be run, if it cannot."""
    return gap_given(case, vault.unmet_needs([case.content]).get(case.content_id))


def gap_given(case: RegressionCase, gone: vault.Gone | None) -> Gap | None:
    if gone:
        kind = gone.kind.replace("_", " ")
        what = "it" if gone.kind == "regression_case" else f"the {kind} that it needs"
        return Gap(
            outcome="capture_incomplete", reason=f"{what} is {gone.state}. It blocks until an approver retires it"
        )
    if case.proof == RegressionCase.Proof.PROVEN:
        return None
    if is_being_proved(case):
        is_running = case.proof_job and case.proof_job.state == Job.State.RUNNING
        doing = "is being run, to see that it still fails" if is_running else "is waiting for a worker to run it"
        return Gap(outcome="measurement_failed", reason=f"its sanitized recipe {doing}")
    reason = "its sanitized recipe was not seen to fail, so a pass would mean nothing. Retire it, and promote it again"
    return Gap(outcome="measurement_failed", reason=reason)


def is_being_proved(case: RegressionCase) -> bool:
    return case.proof == RegressionCase.Proof.PENDING and bool(case.proof_job and case.proof_job.in_progress)


def contents_of(case: RegressionCase) -> Contents:
    contents = vault.unseal(case.form, Contents)
    has_minimized = case.minimized is not None and case.minimized.content.is_live
    facts = replace(contents.facts, open=case.open_until)
    return replace(contents, facts=facts, minimized=contents.minimized if has_minimized else None)


def gating_contents(case: RegressionCase) -> Contents:
    contents = contents_of(case)
    return contents if case.minimized_gates else replace(contents, minimized=None)


def corpus_for_gate(target: str | None, *, actor: Actor) -> Corpus:
    actor.require(Role.VIEWER)
    cases = list(
        in_force(actor)
        .select_related("content", "new_label", "form", "proof_job", "minimized__content")
        .order_by("created_at")
    )
    chosen = [case for case in cases if target in (None, case.target_name)]
    lost = [case for case in losses.blocking(actor) if target in (None, case.target_name)]
    retired = (model.objects.visible_to(actor).exclude(retired_at=None) for model in (RegressionCase, LostCase))
    return Corpus(
        cases=[*(_exported(case, actor) for case in chosen), *map(losses.for_gate, lost)],
        retired=[str(case_id) for rows in retired for case_id in rows.values_list("id", flat=True)],
        of_other_targets=len(cases) - len(chosen),
    )


def _exported(case: RegressionCase, actor: Actor) -> Case:
    if gap := gap_of(case):
        return Case(name=str(case), id=str(case.id), gap=gap, pending=case.content.is_live and is_being_proved(case))
    contents = gating_contents(case)
    # Once for each reader and form: a receipt must name who has a copy, and CI fetches it all day.
    if not case.exported_to.filter(pk=actor.pk).exists():
        with transaction.atomic():
            case.exported_to.add(actor)
            ledger.record(case.project, actor, "case.exported", case.id, case.content)
    expiry = expiry_of(case.content)
    return Case(
        name=vault.unseal(case.sealed_label, Label).name,
        id=str(case.id),
        contents=contents,
        expires=expiry.date() if expiry else None,
    )
