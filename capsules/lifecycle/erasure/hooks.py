from capsules import jobs, vault
from capsules.lifecycle.erasure import listeners, running, searching
from capsules.lifecycle.erasure.models import JOB, PREVIEW_KIND, SEARCH_JOB, doubtful_digests
from capsules.vault.matching import subjects
from capsules.vault.removals import log
from projects.models import Role
from projects.pages import navigation

vault.register(vault.Kind(PREVIEW_KIND, "Erasure previews", days=1, keep_rows=False))
log.listeners.update(
    erasure_begun=listeners.begun,
    erased=listeners.erased,
    erasure_finished=listeners.finished,
    erasure_lifted=listeners.lifted,
)
jobs.handler(JOB, queue="upkeep", attempts=5, cancel_role=None, yields_to_erasure=False)(running.work)
jobs.handler(SEARCH_JOB, queue="upkeep", attempts=1, cancel_role=None, yields_to_erasure=False)(searching.work)
subjects.wrongly_turned_away.append(doubtful_digests)
jobs.at_start(running.resume_outstanding)
navigation.add_link("Erasure", "erasures", "Govern", order=30, role=Role.ADMIN)
