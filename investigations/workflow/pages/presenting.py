"""What the pages of an investigation show, decided here so that their templates only print."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.utils.text import Truncator

from capsules import vault
from capsules.runs.models import Run, revoked_answers
from faultcap.errors import InvalidFile, Refusal
from faultcap.spec.common import version_of
from faultcap.spec.files import documents
from faultcap.spec.result import Result
from investigations.workflow import members, progress
from investigations.workflow.models import Investigation, Reproduction
from projects.models import Role
from projects.pages.views import page_url

REPRODUCTIONS_SHOWN = 8
SEARCHES_SHOWN = 5
LINES_AROUND_AN_ERROR = 2
TABS = {
    "investigation": "Overview",
    "investigation-evidence": "Evidence",
    "investigation-sanitizing": "Sanitizing",
    "investigation-recipe": "Recipe",
    "investigation-promotion": "Promotion",
}


@dataclass(frozen=True)
class Stage:
    label: str
    state: str
    """`done`, `warn`, `current` or empty."""
    detail: str
    url: str = ""


@dataclass(frozen=True)
class NextAction:
    label: str
    url: str
    posts: bool = False


first_actions: list[Callable[[Investigation], NextAction | None]] = []
"""Other features' ways to a recipe, while there is none or the latest did not reproduce the failure."""


def frame(investigation: Investigation, tab: str) -> dict[str, Any]:
    """The heading, the strip and the tabs that all its pages share."""
    reproduction = _met(progress.require_reproduction, investigation)
    action = _next_action(investigation, reproduction)
    tabs = [(label, _url(name, investigation), name == tab) for name, label in TABS.items()]
    return {
        "investigation": investigation,
        "reproduction": reproduction,
        "summary": _summary(investigation, reproduction),
        "stages": _stages(investigation, reproduction),
        "next_action": None if action.url == _url(tab, investigation) else action,
        "tabs": tabs,
    }


def _summary(investigation: Investigation, reproduction: Reproduction | None) -> str:
    """What has happened so far."""
    version, case = investigation.current, investigation.case
    if reproduction and (result := reproduction.run.result):
        failed = f"The failure came in {progress.runs_that_failed(result)} on {reproduction.run.build}"
        return f"{failed}: {Truncator(result.reason).chars(200).rstrip('.')}.{' It is in the corpus.' if case else ''}"
    if version is None:
        return f"{investigation.admitted_by} admitted it. It has no recipe yet, so nothing has reproduced it."
    tried = version.reproductions.select_related("run__job").order_by("number").last()
    if tried is None:
        return f"Recipe version {version.number} has not been run yet."
    run = tried.run
    if run.outcome == "assertion_failed":
        return f"Recipe version {version.number} failed on {run.build}, but its evidence has changed or gone since."
    ending = f"ended {run.get_outcome_display().lower()}" if run.outcome else f"is {run.state}"
    return f"Nothing has reproduced it yet: the run of recipe version {version.number} on {run.build} {ending}."


def _met(requirement: Any, investigation: Investigation) -> Any:
    try:
        return requirement(investigation)
    except Refusal:
        return None


def _url(name: str, investigation: Investigation) -> str:
    return page_url(name, investigation.project, investigation.id)


def _stages(investigation: Investigation, reproduction: Reproduction | None) -> list[Stage]:
    verification, anomaly, case = (
        _met(progress.require_verified, investigation),
        investigation.anomaly,
        investigation.case,
    )
    minimized = investigation.history.filter(action__contains="minimized").order_by("number").last()
    stages = [
        Stage("Admitted", "done", f"by {investigation.admitted_by}", anomaly.get_absolute_url() if anomaly else "")
    ]

    def add(label: str, detail: str | None, url: str, *, otherwise: str = "not yet") -> None:
        is_next = otherwise != "optional" and not any(stage.state == "current" for stage in stages)
        stages.append(
            Stage(label, "done", detail, url) if detail else Stage(label, "current" if is_next else "", otherwise)
        )

    evidence = _url("investigation-evidence", investigation)
    if verification and verification.has_open_gaps:
        stages.append(Stage("Source verified", "warn", "gaps to accept", evidence))
    else:
        add("Source verified", verification and ("gaps accepted" if verification.gaps else "no gaps"), evidence)
    run = reproduction.run if reproduction else None
    add("Reproduced", progress.runs_that_failed(run.result) if run else None, run.get_absolute_url() if run else "")
    add("Minimized", (minimized and "see how") or None, minimized.link if minimized else "", otherwise="optional")
    add("Promoted", f"by {case.promoted_by}" if case else None, case.get_absolute_url() if case else "")
    return stages


def _next_action(investigation: Investigation, reproduction: Reproduction | None) -> NextAction:
    if investigation.case:
        return NextAction("Open the regression case", investigation.case.get_absolute_url())
    version = investigation.current
    tried = version and version.reproductions.select_related("run__job").order_by("number").last()
    if tried and not reproduction and tried.run.state in ("queued", "running", "paused"):
        label = "Supply the missing fixture" if tried.run.state == "paused" else "Watch the run"
        return NextAction(label, tried.run.get_absolute_url())
    has_failed_to_reproduce = tried and tried.run.outcome != "assertion_failed" and not reproduction
    if (not version or has_failed_to_reproduce) and (
        offer := next(filter(None, (of(investigation) for of in first_actions)), None)
    ):
        return offer
    verification = _met(progress.require_verified, investigation)
    if not verification:
        return NextAction("Verify source and coverage", _url("investigation-verify", investigation), posts=True)
    if not reproduction:
        return NextAction(
            "Reproduce" if investigation.current else "Make the recipe", _url("investigation-recipe", investigation)
        )
    if verification.has_open_gaps:
        return NextAction("Review the gaps", _url("investigation-evidence", investigation))
    return NextAction("Review and promote", _url("investigation-promotion", investigation))


def reproductions(investigation: Investigation) -> list[tuple[Reproduction, Result | None, str]]:
    """The latest runs, each with its result and how many of its repeats failed."""
    latest = investigation.reproductions.select_related("version", "run__job", "run__project", "run__sealed_result")
    rows = list(latest.order_by("-number")[:REPRODUCTIONS_SHOWN])
    results = vault.unseal_many([row.run.sealed_result for row in rows], Result)
    withheld = revoked_answers(Run.objects.filter(pk__in=[row.run_id for row in rows]))
    results |= {row.run.sealed_result_id: row.run.result for row in rows if row.run_id in withheld}  # type: ignore[misc]
    found = [(row, results.get(row.run.sealed_result_id) if row.run.sealed_result_id else None) for row in rows]
    return [(row, result, progress.runs_that_failed(result)) for row, result in found]


def searches(investigation: Investigation) -> list[Any]:
    live = investigation.searches.filter(content__state="live").select_related("job", "project")
    return list(live.order_by("-created_at")[:SEARCHES_SHOWN])


def replay_command(reproduction: Reproduction) -> str:
    """It carries its recipe, so that it needs no download and no token."""
    recipe, run = reproduction.recipe(), reproduction.run
    # A digest of the recipe cannot be one of its lines, which would end the document early.
    end = f"RECIPE_{version_of(recipe)[-16:]}"
    options = shlex.join(["--target", ".", "--build", run.build, "--repeat", str(run.repeat)])
    return f"faultcap run /dev/stdin {options} <<'{end}'\n{documents.dump(recipe)}{end}"


def excerpt(text: str, error: InvalidFile) -> list[tuple[int, str, bool]]:
    """The lines around an error: number, text, and whether it is the one."""
    lines = enumerate(text.replace("\r\n", "\n").split("\n"), 1)
    at = error.line or -LINES_AROUND_AN_ERROR
    return [(number, line[:300], number == at) for number, line in lines if abs(number - at) <= LINES_AROUND_AN_ERROR]


def has_approver(investigation: Investigation) -> bool:
    return any(member.has(Role.APPROVER) for member in members.members_of(investigation))
