"""Running on a worker."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec
from django.conf import settings

from capsules import webhooks
from capsules.jobs import Attempt
from capsules.runs.capsules import seal_capsule
from capsules.runs.models import RegisteredTarget, Run
from capsules.runs.runs import store_journals, store_result
from capsules.runs.targets import on_disk
from faultcap.runner.runner import Runner
from faultcap.spec.common import Scalar
from faultcap.spec.target import TargetFile
from faultcap.trial import Trial, run_trial
from fixtures_app.fixtures.reliance import note_uses_so_far
from fixtures_app.requirements.pausing import answers_for, pause
from investigations.execution.bases import SealedBases


@contextmanager
def open_runner(
    attempt: Attempt, target: RegisteredTarget, build: str, variables: Mapping[str, Scalar] | None = None
) -> Iterator[Runner]:
    bases = SealedBases(attempt)
    blobs = settings.STORAGES["default"]["OPTIONS"].get("location", "")
    with (
        on_disk(target) as target_file,
        Runner(
            _with_variables(target_file, build, variables or {}),
            build,
            scratch=settings.FAULTCAP_SCRATCH,
            bases=bases,
            hidden=[settings.FAULTCAP_HOME, *([Path(blobs)] if Path(blobs).is_absolute() else [])],
            imported=bases.imported_files,
        ) as runner,
    ):
        yield runner


def work_on_run(attempt: Attempt) -> None:
    """The job of a run. Each attempt starts again from the base."""
    run = Run.objects.select_related("target__content", "content").get(job=attempt.job)
    trial = _try(attempt, run)
    with attempt.commit():
        requirement = pause(run, trial)
        if requirement:
            with attempt.pause():
                store_journals(run, trial)
                note_uses_so_far(run, trial)
                run.paused_requirement = requirement
                run.save()
                webhooks.emit("run.paused", run)
            return
        with attempt.finish():
            store_result(run, trial)
            if run.seals_capsule and run.outcome == "assertion_failed":
                seal_capsule(run, actor=attempt.actor)


def _try(attempt: Attempt, run: Run) -> Trial:
    def report(done: int, _: object = None) -> None:
        if run.repeat > 1:
            attempt.progress(stage="repeating", done=done, of=run.repeat)

    report(0)
    answers = answers_for(attempt, run)
    with open_runner(attempt, run.target, run.build, run.given.variables) as runner:
        return run_trial(runner, run.recipe, run.repeat, report, answers=answers, cancel=attempt.cancel)


def _with_variables(target_file: TargetFile, name: str, variables: Mapping[str, Scalar]) -> TargetFile:
    target = target_file.target
    build = msgspec.structs.replace(target.build(name), vars={**target.build(name).vars, **variables})
    return TargetFile(msgspec.structs.replace(target, builds={**target.builds, name: build}), target_file.directory)
