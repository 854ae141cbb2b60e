"""The stages of an investigation. It only moves on, except that it is promoted only while a case of it is in force."""

from uuid import UUID

from django.apps import apps
from django.db.models import QuerySet

from investigations.anomalies import states
from investigations.anomalies.models import Anomaly
from investigations.workflow.models import Investigation, RecipeVersion

Stage = Investigation.Stage


def advance(investigation: Investigation, stage: Stage) -> None:
    earlier = Stage.values[: Stage.values.index(stage)]
    if Investigation.objects.filter(pk=investigation.pk, stage__in=earlier).update(stage=stage):
        investigation.stage = stage


def cases_of(investigation: Investigation) -> QuerySet:
    """Those in force, oldest first."""
    model = apps.get_model("investigations", "RegressionCase")  # The corpus is built on this feature.
    cases = model.objects.filter(capsule__scope=investigation.scope_id, project=investigation.project_id)
    return cases.filter(retired_at=None, content__state="live").order_by("created_at")


def on_cases_ended(investigations: QuerySet[Investigation]) -> None:
    """Their cases have been retired or erased, or have expired."""
    for investigation in investigations:
        case = cases_of(investigation).last()
        is_minimized = investigation.versions.filter(origin=RecipeVersion.Way.MINIMIZED).exists()
        stage = Stage.PROMOTED if case else Stage.MINIMIZED if is_minimized else Stage.REPRODUCED
        Investigation.objects.filter(pk=investigation.pk).update(case=case, stage=stage)


def on_cases_destroyed(sealed_ids: list[UUID]) -> None:
    on_cases_ended(Investigation.objects.filter(case__content__in=sealed_ids))


def on_destroyed(sealed_ids: list[UUID]) -> None:
    states.release(Anomaly.objects.filter(investigation__content__in=sealed_ids))
