from capsules import jobs, vault
from capsules.jobs.upkeep import HEARTBEAT_SECONDS, heartbeat
from projects.api.idempotency import forget_old_keys
from projects.pages import navigation

vault.register(vault.Kind("job_error", "Explanations of failed jobs", days=30))
jobs.every(3600, forget_old_keys)
jobs.every(HEARTBEAT_SECONDS, heartbeat)
navigation.add_link("Jobs", "jobs", "Govern", order=90)
