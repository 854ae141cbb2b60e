from capsules import jobs
from capsules.lifecycle.retention import expiring
from capsules.lifecycle.retention.models import JOB
from capsules.vault.removals import sweeping
from projects.pages import navigation

jobs.handler(JOB, queue="upkeep", cancel_role=None, yields_to_erasure=False)(expiring.work)
jobs.every(3600, expiring.apply_everywhere)
jobs.every(3600, sweeping.sweep)
navigation.add_link("Retention", "retention", "Govern", order=20)
