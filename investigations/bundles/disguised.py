"""The disguised parts of a bundle. Only a worker runs a recipe, so an export waits for one."""

import time

from capsules.jobs.upkeep import has_workers
from capsules.runs.models import Capsule
from faultcap.limits import limit
from faultcap.spec.fixtures import Fixture
from faultcap.spec.journal import Journal
from faultcap.spec.recipe import Recipe
from investigations.corpus.export import UnsafeExport
from investigations.searches import disguises
from investigations.searches.disguises import Leaving
from investigations.searches.disguising import CANNOT_RUN
from investigations.searches.services import Options
from projects.errors import Conflict
from projects.models import Actor

POLL_SECONDS = 0.25


def disguised_parts(capsule: Capsule, *, actor: Actor) -> tuple[Recipe, list[Fixture], Journal] | None:
    """None if it cannot be run. The journal is that of the disguised recipe, and so echoes only what that holds."""
    leaving = Leaving.holding(capsule)
    # A made-up copy of a body that nobody can read may still hold its needed part.
    if unclassified := Leaving(capsule).sanitized()[1]:
        raise UnsafeExport(unclassified)
    search = leaving.latest_disguise()
    if has_workers():
        # One that was cancelled, or was given a wrong build to pass on, does not show that it cannot be run.
        if not (search and (search.form or search.job.in_progress or search.job.error in CANNOT_RUN)):
            search = disguises.start(leaving, Options(), actor=actor)
        deadline = time.monotonic() + limit("bundle_wait_seconds")
        while search.job.in_progress and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            search.job.refresh_from_db()
        if search.job.in_progress:
            raise Conflict(f"{search} is still at work on it. Export it when that ends.", code="being_disguised")
        search = leaving.latest_disguise()
        if search and not search.form and search.job.error not in CANNOT_RUN:
            raise Conflict(f"{search} stopped before it was done. Export it again.", code="being_disguised")
    if search and search.form:
        index = leaving.capsules.index(capsule)
        return search.form.recipes[index], search.form.fixtures, search.form.journals[index]
    return None
