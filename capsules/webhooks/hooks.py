from capsules import jobs, vault
from capsules.webhooks import services
from projects.models import Role
from projects.pages import navigation

vault.register(vault.Kind("webhook", "Webhooks"))
jobs.handler("webhook", queue="upkeep", attempts=services.ATTEMPTS, yields_to_erasure=False)(services.deliver)
navigation.add_link("Webhooks", "webhooks", "Settings", order=95, role=Role.ADMIN)
