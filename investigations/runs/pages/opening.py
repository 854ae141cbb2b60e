"""How the page of a run or a capsule opens: what happened, the one thing to do next, and what else can be done."""

from dataclasses import dataclass

from capsules.runs.models import Capsule, Run
from faultcap.judge.gaps import placement
from faultcap.judge.timeline import counted
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Result
from investigations.bundles.services import anomaly_of
from investigations.corpus.services import in_force
from investigations.searches.models import Search
from investigations.workflow.models import Investigation
from projects.models import Actor, Role
from projects.pages.views import page_url

LONGEST_REASON = 300
MOST_FAULTS_NAMED = 2
UNDECIDED = {
    "provisioning_failed": "the target could not be set up",
    "policy_blocked": "the target made a call that this run may not make",
    "capture_incomplete": "an answer or a recording is missing",
    "measurement_failed": "not everything could be measured",
}


@dataclass(frozen=True)
class Action:
    label: str
    url: str
    posts: bool = False


@dataclass(frozen=True)
class Actions:
    next: Action | None
    others: list[Action]


def what_happened(recipe: Recipe, result: Result, target: str) -> str:
    where, total, repeats = f"On {target} / {result.build},", len(result.assertions), result.repeats
    reason = result.reason if len(result.reason) <= LONGEST_REASON else f"{result.reason[:LONGEST_REASON]}…"
    if result.outcome in UNDECIDED:
        return f"{where} {UNDECIDED[result.outcome]}, so this is no pass: {reason.rstrip('.')}."
    faults = " and ".join(map(placement, recipe.faults))
    if len(recipe.faults) > MOST_FAULTS_NAMED:
        faults = counted(len(recipe.faults), "fault")
    under = f" with {faults}" if faults else ""
    if result.outcome == "passed":
        return f"{where} {reason}{under}{f', in each of {repeats.runs:,} runs' if repeats.runs > 1 else ''}."
    failed = sum(each.verdict == "failed" for each in result.assertions)
    often = f", in {repeats.failed:,} of {repeats.runs:,} runs" if repeats.runs > 1 else ""
    first = "The first is " if failed > 1 else "It is "
    return f"{where} {failed:,} of {counted(total, 'assertion')} failed{under}{often}. {first}{reason.rstrip('.')}."


def actions_of_run(run: Run, actor: Actor) -> Actions:
    """Those of a run that has not ended all fold: its next step is to wait, or to answer what it paused at."""

    def to(label: str, route: str, *, posts: bool = False) -> Action:
        return Action(label, page_url(route, actor.project, run.id), posts)

    may_act, capsule, found = actor.has(Role.ANALYST), run.capsule, []
    if capsule:
        found.append(Action("Open the capsule", capsule.get_absolute_url()))
    elif may_act and run.outcome == "assertion_failed":
        found.append(to("Seal as a capsule", "run-seal", posts=True))
    found += _investigation(run)
    if may_act and run.outcome == "passed":
        found.append(to("Explore", "run-explore"))
    if may_act:
        found += [_run_again(run, actor), _compare(run, actor), *([to("Branch", "branch-new")] if run.outcome else [])]
    if not run.outcome:
        return Actions(None, found) if run.job and not run.job.has_ended else _first_of(found)
    return _first_of([*found, to("Finding", "run-finding")])


def actions_of_capsule(capsule: Capsule, newest: Capsule, actor: Actor) -> Actions:
    def to(label: str, route: str, *, posts: bool = False) -> Action:
        return Action(label, page_url(route, actor.project, capsule.id), posts)

    found, run = [], capsule.run
    if newest != capsule:
        found.append(Action(f"Open version {newest.version}", newest.get_absolute_url()))
    if case := in_force(actor).filter(capsule=capsule).first():
        found.append(Action("Open the regression case", case.get_absolute_url()))
    found += _investigation(capsule)
    if run is None and (anomaly := anomaly_of(capsule, actor)):
        found.append(Action("Open its anomaly", anomaly.get_absolute_url()))
    if run and actor.has(Role.ANALYST):
        steps = [to("Minimize", "capsule-minimize"), _compare(run, actor)]
        is_minimized = Search.objects.filter(minimized=capsule).exists()
        found += [*(reversed(steps) if is_minimized else steps), _run_again(run, actor)]
        found.append(to("Disguise", "capsule-disguise"))
    found.append(to("Finding", "capsule-finding"))
    if actor.has(Role.ANALYST):
        found.append(to("Export bundle", "capsule-bundle", posts=True))
    return _first_of(found)


def _first_of(found: list[Action]) -> Actions:
    return Actions(next(iter(found), None), found[1:])


def _investigation(row: Run | Capsule) -> list[Action]:
    rows = Investigation.objects.filter(scope=row.scope_id, content__state="live")[:1] if row.scope_id else ()
    return [Action("Open the investigation", each.get_absolute_url()) for each in rows]


def _run_again(run: Run, actor: Actor) -> Action:
    return Action("Run again", f"{page_url('run-new', actor.project)}?from={run.id}")


def _compare(run: Run, actor: Actor) -> Action:
    return Action("Compare builds", f"{page_url('comparison-new', actor.project)}?run={run.id}")
