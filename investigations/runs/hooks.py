"""What runs and capsules put on a project's overview."""

from datetime import timedelta

from django.db.models import QuerySet

from capsules.jobs.models import Job
from capsules.runs import listing, targets
from capsules.runs.models import Capsule, Run
from faultcap import seam
from investigations.searches.models import NOT_AN_ATTEMPT
from projects.models import Actor, Project
from projects.pages import navigation
from projects.pages.slots import Fragment, fills
from projects.pages.tiles import DAYS, count_of, tile
from projects.pages.views import page_url

LATEST = 6


def _recent(rows: QuerySet) -> QuerySet:
    return rows.filter(created_at__gte=seam.now() - timedelta(days=DAYS))


@fills("overview.notices")
def first_steps(actor: Actor, project: Project) -> Fragment | None:
    return None if targets.targets_of(project).exists() else Fragment("investigations/runs/no_target.html")


@fills("overview.tiles", order=70)
def runs_tile(actor: Actor, project: Project) -> Fragment:
    runs = _recent(listing.live(Run.objects.all(), actor).filter(NOT_AN_ATTEMPT))
    waiting = Job.objects.visible_to(actor).filter(kind="run", state__in=[Job.State.QUEUED, Job.State.RUNNING])
    note = f"{count_of(runs.filter(outcome='assertion_failed'))} failed an assertion, {count_of(waiting)} in progress"
    return tile("Runs", count_of(runs), page_url("runs", project), note, trend=runs)


@fills("overview.tiles", order=80)
def capsules_tile(actor: Actor, project: Project) -> Fragment:
    capsules = _recent(listing.live(Capsule.objects.all(), actor))
    return tile("Capsules", count_of(capsules), page_url("capsules", project), "failures reproduced", trend=capsules)


@fills("overview.panels", order=80)
def latest_runs(actor: Actor, project: Project) -> Fragment | None:
    latest = list(listing.live(listing.RUNS, actor).filter(NOT_AN_ATTEMPT).order_by("-created_at")[:LATEST])
    return Fragment("investigations/runs/latest.html", {"rows": listing.with_headlines(latest)}) if latest else None


navigation.add_link("Runs", "runs", "Investigate", order=40)
navigation.add_link("Capsules", "capsules", "Evidence", order=20)
navigation.add_link("Targets", "targets", "Settings", order=10)
