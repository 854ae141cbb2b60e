"""The whole loop on the bundled examples, with real runs, through the services that the pages call."""

import subprocess
import sys
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import msgspec
from django.conf import settings
from msgspec.structs import replace

from capsules import runs, vault
from capsules.jobs import attempts
from capsules.jobs.models import Job
from capsules.jobs.upkeep import reclaim_lost_jobs
from capsules.lifecycle.backups import snapshots
from capsules.lifecycle.erasure import services as erasures
from capsules.lifecycle.erasure.models import Erasure
from capsules.lifecycle.erasure.receipts import Receipt
from capsules.runs.models import RegisteredTarget
from faultcap import seam
from faultcap.errors import Refusal
from faultcap.importers.types import Failure
from faultcap.spec.files import documents
from faultcap.spec.loading import load_recipe, load_target
from faultcap.spec.policy import Policy
from faultcap.spec.recipe import Assertion
from investigations.anomalies.contents import Summary
from investigations.branches.example import leave_refunds_paused
from investigations.comparisons import policies
from investigations.comparisons import services as comparisons
from investigations.corpus import running as corpus
from investigations.corpus.standing import outcome_of
from investigations.cuts import services as cuts
from investigations.cuts.sources import add_source
from investigations.intake import importing, reporting
from investigations.promotion import promoting
from investigations.searches import investigating
from investigations.searches.services import Options
from investigations.workflow import admission, progress
from investigations.workflow.models import Investigation
from investigations.workflow.reproduction import recipes, reproducing
from investigations.workflow.sources import verifying
from projects.access.signing_in import owner
from projects.actors.members import ensure_project, set_member
from projects.models import Role

PROJECT = "demo"
EXPECTED = {"faulty": "assertion_failed", "fixed": "passed"}
TITLE = "A message was stored twice after a retry"
ONCE = Assertion(id="one_durable_message", observe="size(state.messages.filter(m, m.key == 'k-3'))", equals=1)
PERSON = "dana@example.test"


@dataclass(frozen=True)
class Scene:
    name: str
    what: str
    path: str


class Demo:
    def __init__(self) -> None:
        self.project = ensure_project(PROJECT)
        self.actor = set_member(owner().username, Role.ADMIN, actor=self.project.operator())
        self.chat = settings.FAULTCAP_EXAMPLES / "chat"
        self.outcomes: dict[str, str] = {}

    def scenes(self) -> Iterator[Scene]:
        """The chat example runs every time. The rest of the story is told once in each store."""
        target = runs.register_target(load_target(self.chat), actor=self.project.operator())
        yield from self._both_builds(target)
        if Erasure.objects.filter(project=self.project).exists():
            return
        yield self._cut()
        investigation = yield from self._reproduce(target)
        yield from self._minimize_and_compare(investigation)
        yield from self._promote(investigation)
        form = leave_refunds_paused(self.actor, lambda run: self._work())
        yield Scene("paused", "a run of the refunds example waits for you to supply a fixture", form)
        yield self._erase()

    def _work(self) -> None:
        """Do the project's jobs here, since no worker is serving yet."""
        unfinished = Job.objects.filter(project=self.project, state__in=[Job.State.QUEUED, Job.State.RUNNING])
        while job := unfinished.order_by("created_at").first():
            if job.state == Job.State.RUNNING:  # Another worker has it, or an earlier demo was stopped in it.
                reclaim_lost_jobs()
                time.sleep(0.2)
            attempts.work(job.id)
            job.refresh_from_db()
            if job.state == Job.State.FAILED:
                raise Refusal(f"The demo's {job.kind} job failed: {job.detail}", code="example_failed")

    def _both_builds(self, target: RegisteredTarget) -> Iterator[Scene]:
        recipe = load_recipe(self.chat / "recipe.yaml", target.spec)
        for build, expected in EXPECTED.items():
            run = runs.start_run(runs.Plan(target, build, recipe), actor=self.actor)
            self._work()
            run.refresh_from_db()
            self.outcomes[build] = run.outcome
            ending = f"{run.outcome} ({run.result.reason})" if run.result else run.state
            if run.outcome != expected:
                advice = "`faultcap doctor` says what this machine lacks."
                raise Refusal(f"The chat example ended {ending} on {build}. {advice}", code="example_failed")
            yield Scene(build, ending, run.get_absolute_url())

    def _cut(self) -> Scene:
        example, operator = settings.FAULTCAP_EXAMPLES / "timesheets", self.project.operator()
        production = settings.FAULTCAP_HOME / "demo-production.db"
        production.unlink(missing_ok=True)
        subprocess.run([sys.executable, "-B", example / "fill.py", production], check=True)
        target = runs.register_target(load_target(example), actor=operator)
        source = add_source(str(production), target=target.name, build="faulty", actor=operator)
        with (example / "event.json").open("rb") as file:
            upload = importing.import_file(file, "event.json", actor=self.actor)
        investigation = admission.admit(vault.unseal(upload.content, Summary).anomalies[0], actor=self.actor)
        # A demo that was stopped may have left one unfinished.
        self._work()
        cut = cuts.start(investigation, source=source.name, actor=self.actor)
        self._work()
        cut.refresh_from_db()
        assert cut.outcome
        if not cut.reproduced:
            raise Refusal(f"The timesheets example was not reproduced. {cut.outcome.reason}", code="example_failed")
        rows = cut.outcome.rows
        what = f"a Sentry event, to {rows.kept} made-up rows of {rows.read:,}. {cut.outcome.reason}"
        return Scene("cut", what, cut.get_absolute_url())

    def _reproduce(self, target: RegisteredTarget) -> Generator[Scene, None, Investigation]:
        actor = self.actor
        failure = Failure(title=TITLE, fingerprint=[str(seam.new_id())], payload={"expected": 1, "observed": 2})
        anomaly_id = reporting.report(failure, "support", actor=actor).anomaly
        with (self.chat / "recording.har").open("rb") as file:
            upload = importing.import_file(file, "recording.har", anomaly_id=anomaly_id, actor=actor)
        yield Scene(
            "imported", "a recording, sanitized: no token, password or address is left", upload.get_absolute_url()
        )
        investigation = admission.admit(anomaly_id, actor=actor)
        verifying.verify(investigation, actor=actor)
        draft = recipes.draft_recipe(investigation, actor=actor, target=target).written.recipe
        recipe = documents.dump(replace(draft, title=TITLE, assertions=[ONCE]))
        reproducing.reproduce(investigation, actor=actor, target=target.name, build="faulty", repeat=3, recipe=recipe)
        self._work()
        investigation.refresh_from_db()
        failed = progress.runs_that_failed(progress.require_reproduction(investigation).run.result)
        yield Scene(
            "reproduced", f"its draft, with one assertion added, failed {failed}", investigation.get_absolute_url()
        )
        return investigation

    def _minimize_and_compare(self, investigation: Investigation) -> Iterator[Scene]:
        search = investigating.minimize(investigation, Options(passes_on="fixed"), actor=self.actor)
        self._work()
        search.refresh_from_db()
        assert search.minimization
        before, after = search.minimization.before, search.minimization.after
        what = f"steps {before.steps} to {after.steps}, faults {before.faults} to {after.faults}"
        yield Scene("minimized", what, search.get_absolute_url())
        investigation.refresh_from_db()
        policies.save_policy(documents.load(self.chat / "policy.yaml", Policy), actor=self.actor)
        subject = comparisons.subject_of(progress.require_reproduction(investigation).run, actor=self.actor)
        comparison = comparisons.start_comparison(subject, "faulty", "fixed", actor=self.actor)
        self._work()
        comparison.refresh_from_db()
        yield Scene("compared", f"faulty against fixed: {comparison.summary}", comparison.get_absolute_url())

    def _promote(self, investigation: Investigation) -> Iterator[Scene]:
        if progress.require_verified(investigation).has_open_gaps:
            verifying.accept_gaps(
                investigation, "The reproduction shows that nothing needed is missing.", actor=self.actor
            )
        search = investigating.disguise(investigation, Options(passes_on="fixed"), actor=self.actor)
        self._work()
        case = promoting.promote(investigation, actor=self.actor, disguise=search.id)
        self._work()
        corpus_run = corpus.start(case.target_name, "fixed", actor=self.actor)
        self._work()
        gate = "green" if outcome_of(corpus_run).passed else "red"
        yield Scene("promoted", f"a regression case; the gate is {gate} on fixed", case.get_absolute_url())

    def _erase(self) -> Scene:
        reports = {
            "A push notification arrived after sign-out": {"device": "tablet"},
            "Export of a conversation timed out": {"email": PERSON},
        }
        for title, payload in reports.items():
            reporting.report(Failure(title=title, fingerprint=[title], payload=payload), "support", actor=self.actor)
        snapshots.take()
        erasure = erasures.do_here(erasures.begin(erasures.describe(actor=self.actor, subjects=[PERSON])))
        receipt = msgspec.convert(erasure.receipt, Receipt)
        what = f"one person: {receipt.total} records, unreadable in {len(receipt.snapshots)} snapshot too"
        return Scene("erased", what, erasure.get_absolute_url())
