from capsules import jobs
from capsules.lifecycle.backups import rotation, snapshots
from projects.models import Role
from projects.pages import navigation

jobs.handler(snapshots.JOB, queue="upkeep", cancel_role=None, yields_to_erasure=False)(snapshots.work)
jobs.every(900, snapshots.on_schedule)
jobs.at_start(rotation.resume)
navigation.add_link("Snapshots", "snapshots", "Govern", order=40, role=Role.ADMIN)
