"""Cases that were promoted after the snapshot that the store was restored from.

Their content went with the restore, but a gate must not turn green for that. So each promotion and retirement is
also written to the erasure log, which a restore applies again.
"""

from datetime import datetime
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from capsules import ledger, vault
from capsules.vault.removals import log
from faultcap import seam
from faultcap.gate.cases import Case
from faultcap.spec.result import Gap
from investigations.corpus.models import LostCase, RegressionCase
from projects.errors import Conflict
from projects.models import Actor, Project, Role

RETIREMENT = "case"
REASON = "it was promoted after the snapshot that the store was restored from. It blocks until an approver retires it"


def log_promotion(case: RegressionCase) -> None:
    transaction.on_commit(partial(log.append, case.project_id, "promoted", [case.id], target=case.target_name))


def log_retirement(case: RegressionCase | LostCase) -> None:
    transaction.on_commit(partial(vault.log_removal, case.project, RETIREMENT, str(case.id)))


def on_promotion(entry: log.Entry) -> None:
    [case_id] = entry.ids
    if Project.objects.filter(pk=entry.project).exists() and not RegressionCase.objects.filter(pk=case_id).exists():
        facts = {"project_id": entry.project, "target_name": entry.facts["target"], "created_at": entry.at}
        LostCase.objects.get_or_create(id=case_id, defaults=facts)


def on_retirement(project_id: UUID, case_id: str, at: datetime) -> None:
    LostCase.objects.filter(pk=case_id, retired_at=None).update(retired_at=at)


def blocking(actor: Actor) -> QuerySet[LostCase]:
    return LostCase.objects.visible_to(actor).filter(retired_at=None).order_by("created_at")


def for_gate(case: LostCase) -> Case:
    return Case(name=str(case), id=str(case.id), gap=Gap(outcome="capture_incomplete", reason=REASON))


@transaction.atomic
def retire(case: LostCase, *, actor: Actor) -> LostCase:
    actor.require(Role.APPROVER)
    if not LostCase.objects.filter(pk=case.pk, retired_at=None).update(retired_at=seam.now()):
        raise Conflict("This case is retired already.", code="case_retired")
    ledger.record(case.project, actor, "case.retired", case.id)
    log_retirement(case)
    case.refresh_from_db()
    return case
