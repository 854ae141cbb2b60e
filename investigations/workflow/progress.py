"""How far an investigation has come. Each `require_` refuses by naming what is missing."""

from faultcap.judge.timeline import counted
from faultcap.spec.result import Result
from investigations.workflow.models import Investigation, RecipeVersion, Reproduction, Verification
from projects.errors import Conflict


def latest_verification(investigation: Investigation) -> Verification | None:
    return investigation.verifications.select_related("content", "verified_by", "accepted_by").order_by("number").last()


def require_verified(investigation: Investigation) -> Verification:
    verification = latest_verification(investigation)
    if verification is None:
        raise Conflict("Source and coverage have not been verified. Verify them first.", code="source_not_verified")
    if verification.pieces != investigation.evidence.count():
        detail = "Evidence was attached after source and coverage were verified. Verify them again."
        raise Conflict(detail, code="source_not_verified")
    return verification


def require_coverage(investigation: Investigation) -> Verification:
    verification = require_verified(investigation)
    if verification.has_open_gaps:
        gaps = " ".join(verification.verified.gaps[:3])
        detail = f"An approver has not accepted the gaps in coverage. {gaps} Accept them with a reason, or fill them."
        raise Conflict(detail, code="gaps_not_accepted")
    return verification


def require_recipe(investigation: Investigation) -> RecipeVersion:
    if version := investigation.current:
        return version
    raise Conflict("There is no recipe yet. Draft one from a recording, or write one.", code="recipe_missing")


def require_reproduction(investigation: Investigation) -> Reproduction:
    """A run of this very version of the recipe in which an assertion failed, and whose capsule is still there."""
    require_verified(investigation)
    version = investigation.current
    reproductions = version.reproductions.select_related("run", "version").order_by("-number") if version else []
    for reproduction in reproductions:
        if reproduction.run.outcome == "assertion_failed" and reproduction.run.content.is_live and reproduction.capsule:
            return reproduction
    what = f"Recipe version {version.number} has not" if version else "There is no recipe, so nothing has"
    raise Conflict(f"{what} reproduced the failure yet. Run it until an assertion fails.", code="not_reproduced")


def runs_that_failed(result: Result | None) -> str:
    return f"{result.repeats.failed} of {counted(result.repeats.runs, 'run')}" if result else ""
