"""Fills the store in the environment for the scale benchmark: `python -m benchmarks.filling KIND COUNT`.

Everything is really sealed and indexed, each thing under its own key. Occurrences go through intake's grouping, fifty
to an anomaly and a tenth of them all in one. Capsules are copies, under their own titles, of one real run of
examples/chat, written in batches with their runs, jobs and journals; the ledger gets a real entry for one capsule in
ten.
"""

import os
import sys

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "faultcap_site.settings"
django.setup()

from django.db import transaction
from msgspec.structs import replace

from benchmarks.cluster import PROJECT
from benchmarks.support import EXAMPLES
from capsules import ledger, runs, vault
from capsules.jobs import attempts
from capsules.jobs.models import Job
from capsules.runs.contents import Headline
from capsules.runs.models import Capsule, Run, RunJournal
from faultcap.importers.types import Failure
from faultcap.spec.loading import load_recipe, load_target
from investigations.anomalies.models import Channel
from investigations.intake.arrivals import Arrival, Sanitizers, arrival_of
from investigations.intake.grouping import Batch
from projects.models import Actor, Project
from projects.store import open_store

BATCH = 1000


def fill_occurrences(actor: Actor, count: int) -> None:
    details = arrival_of(Failure(title="", fingerprint=[]), "bench", Sanitizers(actor.project).new()).details

    def arrival(number: int) -> Arrival:
        group = 0 if number % 10 == 0 else number // 50
        payload = {"order": f"order{number}", "release": f"1.{group % 9}"}
        own = replace(details, title=f"Timeout step{group}", payload=payload)
        return Arrival(own, str(group).encode())

    for first in range(0, count, BATCH):
        Batch(actor, Channel.API).store([arrival(number) for number in range(first, min(first + BATCH, count))])


def fill_capsules(actor: Actor, count: int) -> None:
    target = runs.register_target(load_target(EXAMPLES / "chat"), actor=actor)
    model = runs.start_run(runs.Plan(target, "faulty", load_recipe(EXAMPLES / "chat" / "recipe.yaml")), actor=actor)
    attempts.work_through(Job.Queue.RUNS)
    model = Run.objects.get(pk=model.pk)
    for first in range(1, count, BATCH):
        _copy(model, [f"Duplicate message case{number}" for number in range(first, min(first + BATCH, count))])


@transaction.atomic
def _copy(model: Run, titles: list[str]) -> None:
    project, actor, capsule = model.project, model.started_by, model.capsule
    given, result, journal, contents = (
        vault.unseal(sealed, bytes)
        for sealed in (model.content, model.sealed_result, capsule.sealed_journal, capsule.content)
    )
    inputs = vault.seal_many(project, [vault.Draft("run", given, words=title) for title in titles])
    capsules = vault.seal_many(
        project,
        [
            vault.Draft("capsule", contents, words=title, derived_from=[run], needs=[run])
            for title, run in zip(titles, inputs, strict=True)
        ],
    )
    drafts = [
        vault.Draft(kind, value, part_of=owner)
        for title, run, sealed in zip(titles, inputs, capsules, strict=True)
        for kind, value, owner in (
            ("headline", Headline(title), run),
            ("result", result, run),
            ("journal", journal, run),
            ("headline", Headline(title, "observed 2, expected 1"), sealed),
            ("journal", journal, sealed),
        )
    ]
    parts = vault.seal_many(project, drafts)
    jobs = Job.objects.bulk_create(
        Job(project=project, actor=actor, kind="run", queue=Job.Queue.RUNS, state=Job.State.FINISHED) for _ in titles
    )
    common = {"project": project, "build": model.build}
    finished = {"target": model.target, "started_by": actor, "outcome": model.outcome, "finished_at": model.finished_at}
    made = Run.objects.bulk_create(
        Run(**common, **finished, job=job, content=content, headline=headline, sealed_result=sealed_result)
        for job, content, headline, sealed_result in zip(jobs, inputs, parts[0::5], parts[1::5], strict=True)
    )
    RunJournal.objects.bulk_create(
        RunJournal(run=run, index=0, content=part) for run, part in zip(made, parts[2::5], strict=True)
    )
    rows = Capsule.objects.bulk_create(
        Capsule(
            **common,
            target_name="chat",
            sealed_by=actor,
            run=run,
            content=content,
            headline=headline,
            sealed_journal=part,
        )
        for run, content, headline, part in zip(made, capsules, parts[3::5], parts[4::5], strict=True)
    )
    for row in rows[::10]:
        ledger.record(project, actor, "capsule.sealed", row.id, row.content, version=1)


if __name__ == "__main__":
    open_store()
    fill = {"occurrences": fill_occurrences, "capsules": fill_capsules}[sys.argv[1]]
    fill(Project.objects.get(slug=PROJECT).operator(), int(sys.argv[2]))
