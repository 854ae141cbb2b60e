"""Starting a search, and reading its attempts."""

from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from capsules import jobs, ledger, vault
from capsules.jobs.models import Job
from capsules.runs.contents import Headline, RunInput
from capsules.runs.models import Capsule, RegisteredTarget, Run
from capsules.vault.models import Sealed
from faultcap.search.explore import DEFAULT_VARIANTS
from investigations.searches.models import Search, SearchAttempt
from investigations.workflow.models import Investigation
from projects.errors import Conflict
from projects.models import AccessScope, Actor, Role

SEARCHES = Search.objects.select_related("job", "content", "target", "project")
MINIMIZATIONS = SEARCHES.filter(kind=Search.Kind.MINIMIZATION)
EXPLORATIONS = SEARCHES.filter(kind=Search.Kind.EXPLORATION)
DISGUISES = SEARCHES.filter(kind=Search.Kind.DISGUISE)
MOST_RUNS = 2_000
MOST_SECONDS = 24 * 3600
MOST_SEED = 2**31 - 1


@dataclass(frozen=True)
class Options:
    max_runs: int | None = None
    max_seconds: int | None = None
    build: str = ""
    """To explore: the build, if not the run's own."""
    passes_on: str = ""
    seed: int | None = None


DEFAULT_RUNS = {Search.Kind.MINIMIZATION: 500, Search.Kind.DISGUISE: 500, Search.Kind.EXPLORATION: DEFAULT_VARIANTS}
DEFAULT_SECONDS = 3600


@transaction.atomic
def minimize_capsule(
    capsule: Capsule, options: Options, *, investigation: Investigation | None = None, actor: Actor
) -> Search:
    actor.require(Role.ANALYST)
    run = run_of(capsule)
    if options.passes_on:
        run.target.spec.build(options.passes_on)
    Capsule.objects.select_for_update(no_key=True).get(pk=capsule.pk)
    if MINIMIZATIONS.filter(original=capsule, job__state__in=["queued", "running"]).exists():
        raise Conflict("This capsule is being minimized. Wait for that, or cancel it.", code="already_minimizing")
    row: dict[str, Any] = {
        "run": run,
        "original": capsule,
        "passes_on": options.passes_on,
        "investigation": investigation,
    }
    start = Start(run.target, run.build, run.given, capsule.scope, [capsule.content])
    return queue(Search.Kind.MINIMIZATION, start, options, actor, **row)


def run_of(capsule: Capsule) -> Run:
    vault.require(capsule.content)
    if capsule.run is None:
        raise Conflict(
            "This capsule was imported and has not been reproduced here. Run its recipe, and start from that capsule.",
            code="not_reproduced",
        )
    return capsule.run


def explore_run(run: Run, options: Options, *, investigation: Investigation | None = None, actor: Actor) -> Search:
    build = options.build or run.build
    if build == run.build and run.outcome != "passed":
        standing = f"ended {run.get_outcome_display()}" if run.outcome else f"is {run.state}"
        raise Conflict(
            f"Exploring starts from a recipe that passes, and on {build} this one {standing}. "
            "Choose a build on which it passes.",
            code="does_not_pass",
        )
    start = Start(run.target, build, run.given, run.scope, [run.content])
    return queue(Search.Kind.EXPLORATION, start, options, actor, run=run, investigation=investigation)


def explore_recipe(target: RegisteredTarget, given: RunInput, options: Options, *, actor: Actor) -> Search:
    return queue(Search.Kind.EXPLORATION, Start(target, options.build, given, None, []), options, actor)


def attempts_of(search: Search) -> QuerySet[SearchAttempt]:
    vault.require(search.content)
    return search.attempts.select_related("content").order_by("number")


@dataclass(frozen=True)
class Start:
    target: RegisteredTarget
    build: str
    given: RunInput
    scope: AccessScope | None
    sources: list[Sealed]


@transaction.atomic
def queue(
    kind: Search.Kind, start: Start, options: Options, actor: Actor, job: Job | None = None, **row: Any
) -> Search:
    actor.require(Role.ANALYST)
    start.target.spec.build(start.build)
    content = vault.seal(actor.project, "search", start.given, derived_from=start.sources)
    search = Search.objects.create(
        project=actor.project,
        scope=start.scope,
        kind=kind,
        job=job or jobs.enqueue(kind.value, actor=actor, scope=start.scope),
        target=start.target,
        build=start.build,
        seed=options.seed or 0,
        max_runs=options.max_runs or DEFAULT_RUNS[kind],
        max_seconds=options.max_seconds or DEFAULT_SECONDS,
        content=content,
        headline=vault.seal(actor.project, "headline", Headline(start.given.recipe.title), part_of=content),
        **row,
    )
    ledger.record(actor.project, actor, f"{kind.value}.started", search.id, content)
    return search


def original_and_minimized(capsule: Capsule) -> tuple[Capsule, Capsule | None, bool]:
    """Given either one: the capsule as first reproduced, its latest minimized version, and whether that has passed.

    A minimized recipe that has never passed may fail on every build, so it must not gate until it has.
    """
    searches = Search.objects.filter(minimized__isnull=False).select_related("original", "minimized__content")
    original = capsule
    while (earlier := searches.filter(minimized=original).first()) and earlier.original:
        original = earlier.original
    latest = None
    while later := searches.filter(original=latest.minimized if latest else original).order_by("created_at").last():
        latest = later
    return original, latest.minimized if latest else None, bool(latest and latest.passes_on)
