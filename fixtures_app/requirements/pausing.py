"""What an attempt at a run is given, and whether it ends in a pause."""

from uuid import UUID

from capsules import vault
from capsules.jobs import Attempt
from capsules.runs.models import Run
from faultcap.runner.gateway import Answers
from faultcap.runner.gateway.matching import unstable_call
from faultcap.spec import journal as j
from faultcap.spec.result import Requirement
from faultcap.trial import Trial
from fixtures_app.fixtures.matching import StoredFixtures
from fixtures_app.fixtures.models import call_key
from fixtures_app.fixtures.replays import replay_answers
from fixtures_app.live.approvals import approvals_of
from fixtures_app.live.writes import StoredIntents
from fixtures_app.requirements.models import FixtureRequirement, Miss


def answers_for(attempt: Attempt, run: Run | None = None) -> Answers:
    if run is None:
        return Answers(fixtures=StoredFixtures(attempt.project, attempt.job.scope_id, None))
    if run.job_id != attempt.job.id:
        return replay_answers(run)
    answered = _answered(run)
    return Answers(
        fixtures=StoredFixtures(run.project, run.scope_id, run),
        approvals=approvals_of(run),
        intents=StoredIntents(attempt, run),
        answered=[call for _, call in answered],
        created=[
            j.FixtureCreated(
                fixture=str(row.fixture.id),
                tool=row.tool,
                args_hash=call.args_hash,
                provenance=row.fixture.provenance,  # type: ignore[arg-type]
            )
            for row, call in answered
            if row.fixture
        ],
        approved_calls={
            (row.tool, call.args_hash, call.occurrence): str(row.answered_by)
            for row, call in answered
            if not row.fixture
        },
    )


def _answered(run: Run) -> list[tuple[FixtureRequirement, Requirement]]:
    rows = run.requirements.exclude(answered_at=None).select_related("content", "fixture", "answered_by")
    return [(row, miss.call) for row, miss in vault.with_contents(rows.order_by("created_at"), Miss)]


def pause(run: Run, trial: Trial) -> UUID | None:
    """Only at the first miss: whatever followed it was the target's reaction to a 503."""
    answered = [call for _, call in _answered(run)]
    for journal in trial.journals:
        if miss := _first_miss(journal):
            tool = miss.call.tool
            if run.target.spec.dependencies[tool].mode == "recorded_only" or unstable_call(answered, journal.events):
                return None
            return FixtureRequirement.objects.create(
                project=run.project,
                scope=run.scope,
                run=run,
                tool=tool,
                call_key=call_key(run.project, tool, miss.call.args_hash),
                content=vault.seal(run.project, "requirement", miss, part_of=run.content),
            ).id
    return None


def _first_miss(journal: j.Journal) -> Miss | None:
    """None too if the run was lost before it, which no fixture can change."""
    step, in_setup = None, True
    for event in journal.events:
        match event:
            case j.StepStarted():
                step = event.step
            case j.PhaseStarted(phase="steps"):
                in_setup = False
            case j.CallBlocked() | j.GapFound(outcome="capture_incomplete"):
                return None
            case j.FixtureRequired():
                call = Requirement(
                    tool=event.tool,
                    args=event.args,
                    args_hash=event.args_hash,
                    occurrence=event.occurrence,
                    nearest=event.nearest,
                )
                return Miss(call=call, event=event.seq, step=step, in_setup=in_setup)
    return None
