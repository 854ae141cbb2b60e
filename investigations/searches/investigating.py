"""Searches that belong to an investigation."""

from contextlib import suppress

from capsules.runs.models import Run
from faultcap.errors import Refusal
from investigations.searches import disguises, services
from investigations.searches.models import Search
from investigations.searches.services import Options
from investigations.workflow import progress
from investigations.workflow.access import lock, open_investigation
from investigations.workflow.models import Investigation
from investigations.workflow.reproduction import recipes
from projects.errors import Conflict
from projects.models import Actor


def run_to_minimize(investigation: Investigation) -> Run:
    return progress.require_reproduction(investigation).run


def run_to_explore(investigation: Investigation) -> Run:
    """The latest finished run of the current recipe."""
    progress.require_verified(investigation)
    tried = progress.require_recipe(investigation).reproductions.select_related("run").order_by("number")
    if latest := tried.filter(run__content__state="live").exclude(run__outcome="").last():
        return latest.run
    raise Conflict("The current recipe has not been run. Run it, and then explore from it.", code="not_reproduced")


def minimize(investigation: Investigation, options: Options, *, actor: Actor) -> Search:
    open_investigation(investigation.id, actor)
    capsule = progress.require_reproduction(investigation).capsule
    assert capsule is not None
    return services.minimize_capsule(capsule, options, investigation=investigation, actor=actor)


def disguise(investigation: Investigation, options: Options, *, actor: Actor) -> Search:
    open_investigation(investigation.id, actor)
    capsule = progress.require_reproduction(investigation).capsule
    assert capsule is not None
    return disguises.start(disguises.Leaving.as_a_case(capsule), options, investigation=investigation, actor=actor)


def explore(investigation: Investigation, options: Options, *, actor: Actor) -> Search:
    open_investigation(investigation.id, actor)
    return services.explore_run(run_to_explore(investigation), options, investigation=investigation, actor=actor)


def adopt_result(search: Search, *, actor: Actor) -> None:
    """The smallest recipe becomes the investigation's current one, unless someone has changed that meanwhile."""
    investigation, run = search.investigation, search.minimized.run if search.minimized else search.run
    if not (investigation and run):
        return
    # The investigation may have been closed to this actor, or erased. The search keeps its result all the same.
    with suppress(Refusal):
        lock(investigation, actor)
        if progress.require_recipe(investigation).written.recipe == search.given.recipe:
            link = search.get_absolute_url()
            recipes.adopt(investigation, run.recipe, actor=actor, origin="minimized", link=link, run=run)
