from capsules import jobs, vault
from capsules.webhooks import delivery

vault.register(vault.Kind("webhook", "Webhooks"))
jobs.handler("webhook", queue="upkeep", attempts=delivery.ATTEMPTS, yields_to_erasure=False)(delivery.deliver)
