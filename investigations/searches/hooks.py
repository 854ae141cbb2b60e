from django.db.models import Q

from capsules import jobs, vault
from capsules.jobs.queue import cancel_waiting, in_progress
from capsules.runs.models import Capsule, Run
from investigations.searches.disguising import work_on_disguise
from investigations.searches.exploring import work_on_exploration
from investigations.searches.minimizing import work_on_minimization
from investigations.searches.models import Search, SearchAttempt
from projects.models import Actor
from projects.pages import navigation
from projects.pages.slots import Fragment, fills


@fills("capsule.facts", 30)
def lineage_links(actor: Actor, capsule: Capsule) -> Fragment | None:
    searches = Search.objects.visible_to(actor).filter(Q(original=capsule) | Q(minimized=capsule))
    context = {"capsule": capsule, "searches": list(searches.select_related("job", "project").order_by("created_at"))}
    return Fragment("investigations/searches/_lineage_links.html", context) if context["searches"] else None


@fills("run.notices", 30)
def attempt_notice(actor: Actor, run: Run) -> Fragment | None:
    attempt = SearchAttempt.objects.filter(run=run, search__isnull=False).select_related("search__project").first()
    return Fragment("investigations/searches/_attempt_notice.html", {"attempt": attempt}) if attempt else None


vault.register(
    vault.Kind(
        "search",
        "Searches",
        days=365,
        on_destroy=cancel_waiting("search__content"),
        in_use=in_progress("search__content"),
    )
)
jobs.handler(Search.Kind.MINIMIZATION.value)(work_on_minimization)
jobs.handler(Search.Kind.EXPLORATION.value)(work_on_exploration)
jobs.handler(Search.Kind.DISGUISE.value)(work_on_disguise)
navigation.add_link("Searches", "searches", "Evidence", order=40)
