"""Where a call's answer comes from: a route, a fixture, a simulator or the dependency itself."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from faultcap.runner.errors import WorkspaceError
from faultcap.runner.gateway import matching
from faultcap.runner.gateway.answers import Answers, Offer
from faultcap.runner.gateway.arguments import literal_args
from faultcap.runner.gateway.calls import Answer, Call, Unanswered
from faultcap.runner.gateway.matching import Asker, Question
from faultcap.runner.gateway.patterns import match_path
from faultcap.runner.recorder import Recorder
from faultcap.spec import placeholders
from faultcap.spec.common import seconds
from faultcap.spec.journal import Effect, FixtureRequired, FixtureUsed, GapFound
from faultcap.spec.result import Provenance
from faultcap.spec.rules.targets import check_output
from faultcap.spec.target import Command, Respond, Simulator, Target

if TYPE_CHECKING:
    from faultcap.runner.gateway.live import Live

RunCommand = Callable[[Command, bytes, float], bytes]
"""Runs one of the target's commands with this input and time limit, and returns its output. Raises WorkspaceError."""
Reply = Callable[[Effect], Answer]
"""Gives the answer, once the call has been journalled as an effect. Raises Unanswered."""


class Modes:
    def __init__(
        self, target: Target, recorder: Recorder, answers: Answers, values: Mapping[str, Any], run_command: RunCommand
    ) -> None:
        self._target = target
        self._recorder = recorder
        self._answers = answers
        self._values = dict(values)
        self._run_command = run_command
        self._asker = Asker(recorder, answers.fixtures)
        self._live: Live | None = None
        self._lock = threading.Lock()
        self._misled = False

    def leave_setup(self) -> None:
        self._asker.leave_setup()

    def close(self) -> None:
        if self._live:
            self._live.upstream.close()

    def reply_to(self, call: Call) -> Reply:
        """Raises Blocked, before the call has become an effect."""
        dependency = self._target.dependencies[call.dependency]
        for route in dependency.routes:
            bound = match_path(route.path, call.path)
            if bound is not None and (route.method or call.method).upper() == call.method:
                return partial(self._filled, route.respond, "sandbox", self._values | bound)
        if dependency.mode == "sandbox" and dependency.respond:
            return partial(self._filled, dependency.respond, "sandbox", self._values)

        question, offers, values = self._asker.ask(call, dependency)
        try:
            offer = matching.choose(offers, question)
        except Unanswered as tie:
            return partial(_fail, tie)
        if offer:
            return partial(self._from_fixture, offer, question, values)
        if dependency.mode == "simulator" and dependency.simulator:
            return partial(self._from_simulator, dependency.simulator, call, question)
        if live := self._live_for(call, question):
            return live
        return partial(self._missing, question, offers)

    def unanswered(self, reason: Unanswered, effect: Effect) -> Answer:
        self._misled = True
        self._recorder.add(GapFound(outcome="capture_incomplete", reason=str(reason)), effect.seq)
        return Answer.refusal(503, "no_answer", str(reason))

    def _live_for(self, call: Call, question: Question) -> Reply | None:
        approver = self._answers.approved_calls.get((question.tool, question.args_hash, question.occurrence))
        if approver:
            question = replace(question, dependency=replace(question.dependency, mode="live_explicit"))
        if question.dependency.mode not in ("live_readonly", "live_explicit"):
            return None
        approver = approver or self._answers.approvals.get(question.tool)
        with self._lock:
            if self._live is None:
                from faultcap.runner.gateway.live import Live

                self._live = Live(self._answers.intents)
        self._live.require_allowed(call, question.dependency, approver)
        return partial(self._from_live, self._live, call, question, approver)

    def _filled(self, respond: Respond, source: str, values: Mapping[str, Any], effect: Effect) -> Answer:
        try:
            return Answer.of(respond, source, {**values, "occurrence": effect.occurrence})
        except placeholders.Unbound as error:
            raise Unanswered(
                f"The answer of {effect.dependency} cannot be sent: {error} in this run. For a literal ${{, write $${{."
            ) from error

    def _from_fixture(self, offer: Offer, question: Question, values: Mapping[str, Any], effect: Effect) -> Answer:
        # A fixture is not trusted as the target is, so it sees the run's own values and not the target's variables.
        fixture = offer.fixture
        answer = self._filled(fixture.output, fixture.provenance, values, effect)
        self._note_use(question, fixture.provenance, fixture.evidence, effect, offer.id)
        return answer

    def _from_simulator(self, simulator: Simulator, call: Call, question: Question, effect: Effect) -> Answer:
        asked = literal_args(call, float)
        asked |= {"tool": call.dependency, "headers": call.headers, "occurrence": effect.occurrence}
        try:
            printed = self._run_command(simulator.command, msgspec.json.encode(asked), seconds(simulator.timeout))
            respond = msgspec.json.decode(printed, type=Respond)
        except (WorkspaceError, msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Unanswered(f"The simulator {simulator.name} gave no answer to {call}: {error}") from error
        for problem in check_output(respond):
            raise Unanswered(f"The simulator {simulator.name} gave an answer that cannot be sent: {problem}")
        evidence = {"simulator": simulator.name, "simulator_version": simulator.version}
        self._note_use(question, "simulator", evidence, effect)
        return Answer.of(respond, "simulator")

    def _from_live(self, live: "Live", call: Call, question: Question, approver: str | None, effect: Effect) -> Answer:
        answer, evidence = live.answer(call, question, approver, misled=self._misled)
        explicit = question.dependency.mode == "live_explicit"
        self._note_use(question, "live_explicit" if explicit else "live_readonly", evidence, effect)
        return answer

    def _missing(self, question: Question, same_args: list[Offer], effect: Effect) -> Answer:
        self._misled = True
        neighbours = self._answers.fixtures.neighbours(question.tool, question.args)
        self._recorder.add(
            FixtureRequired(
                tool=question.tool,
                args=question.args,
                args_hash=question.args_hash,
                occurrence=question.occurrence,
                nearest=matching.nearest([*same_args, *neighbours], question),
            ),
            effect.seq,
        )
        return Answer.refusal(503, "fixture_required", f"No fixture of {question.tool} has {question.args_hash}.")

    def _note_use(
        self,
        question: Question,
        provenance: Provenance,
        evidence: dict[str, str],
        effect: Effect,
        fixture: str | None = None,
    ) -> None:
        self._recorder.add(
            FixtureUsed(
                tool=question.tool,
                args_hash=question.args_hash,
                provenance=provenance,
                fixture=fixture,
                evidence=evidence,
            ),
            effect.seq,
        )


def _fail(reason: Unanswered, effect: Effect) -> Answer:
    raise reason
