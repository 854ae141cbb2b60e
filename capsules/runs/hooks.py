from uuid import UUID

from capsules import vault
from capsules.jobs.models import Job
from capsules.jobs.queue import ending
from capsules.runs.models import Run


def stop_waiting_runs(destroyed: list[UUID]) -> None:
    waiting = Job.objects.filter(run__content__in=destroyed, state__in=[Job.State.QUEUED, Job.State.PAUSED])
    waiting.update(**ending(Job.State.CANCELLED))


def runs_in_progress(due: list[UUID]) -> list[UUID]:
    busy = Run.objects.filter(content__in=due, job__state__in=[Job.State.QUEUED, Job.State.RUNNING])
    return list(busy.values_list("content", flat=True))


vault.register(vault.Kind("target", "Targets"))
vault.register(vault.Kind("base", "Bases", days=7))
vault.register(vault.Kind("run", "Runs", days=90, on_destroy=stop_waiting_runs, in_use=runs_in_progress))
vault.register(vault.Kind("capsule", "Capsules", days=365))
