"""The job of a cut. Only its counts and its disguised result leave the engine."""

from contextlib import suppress

from capsules import ledger, vault
from capsules.jobs import Attempt
from faultcap.cut import cutting, result
from faultcap.errors import Refusal
from fixtures_app.requirements.pausing import answers_for
from investigations.cuts import reports, services
from investigations.cuts.models import Cut
from investigations.cuts.sources import with_password
from investigations.execution.worker import open_runner
from investigations.workflow.access import lock


def work_on_cut(attempt: Attempt) -> None:
    cut = services.CUTS.get(job=attempt.job)
    report, questions = reports.prepare(cut.reported, cut.values, cut.target.spec, attempt.actor)
    if questions:
        with attempt.pause():
            _store(cut, result.Cut(needs=questions, reason="The report is not enough to send its request."))
        return

    def on_progress(so_far: result.Cut) -> None:
        attempt.progress(stage=so_far.stage, runs=so_far.runs, rows_read=so_far.rows.read)

    source = cut.source
    address = with_password(source.access)
    options = cutting.Options(
        database=source.database,
        passes_on=cut.passes_on or None,
        most_rows=source.most_rows,
        source_seconds=source.query_seconds,
        answers=answers_for(attempt),
        cancel=attempt.cancel,
        on_progress=on_progress,
    )
    # Before the source is opened, so that a cut which is killed or refused is on record too.
    with attempt.commit():
        Cut.objects.filter(pk=cut.pk).update(used_source=True)
        ledger.record(cut.project, attempt.actor, "source.read", source.id, cut=cut.id)
    on_progress(result.Cut())
    with open_runner(attempt, cut.target, cut.build) as runner:
        outcome = cutting.cut(report, address, runner, options)
    with attempt.finish():
        _finish(attempt, outcome)


def _finish(attempt: Attempt, outcome: result.Cut) -> None:
    # Read again, since its anomaly may have been admitted meanwhile.
    cut = Cut.objects.select_for_update(no_key=True).get(job=attempt.job)
    cut.reproduced = outcome.reproduced
    cut.rows_key = outcome.recipe and services.key_of(cut.project, outcome.recipe.data[cut.source.database])
    _store(cut, outcome)
    facts = {"reproduced": outcome.reproduced, "rows_read": outcome.rows.read, "rows_kept": outcome.rows.kept}
    ledger.record(cut.project, attempt.actor, "cut.finished", cut.id, cut.sealed_outcome, **facts)
    if cut.reproduced and (investigation := cut.investigation):
        actor = investigation.admitted_by if cut.is_automatic else attempt.actor
        with suppress(Refusal):  # The investigation may have been closed to this actor. The cut keeps its result.
            lock(investigation, actor)
            if not (cut.is_automatic and investigation.current):
                services.adopt(cut, actor)


def _store(cut: Cut, outcome: result.Cut) -> None:
    cut.sealed_outcome = vault.seal(cut.project, "cut_outcome", outcome, part_of=cut.content)
    cut.save(update_fields=["sealed_outcome", "reproduced", "rows_key", "updated_at"])
