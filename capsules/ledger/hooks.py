from capsules import jobs
from capsules.ledger import services
from projects.pages import navigation

jobs.handler(services.JOB, queue="upkeep", cancel_role=None, yields_to_erasure=False)(services.work)
navigation.add_link("Ledger", "ledger", "Govern", order=10)
