"""Takes one call through its faults to its dependency, and journals what became of it."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress

import msgspec

from faultcap.errors import Refusal
from faultcap.limits import limit, setting
from faultcap.runner.faults import Faults, Hit
from faultcap.runner.gateway.calls import Answer, Blocked, Call, Unanswered
from faultcap.runner.gateway.modes import Modes, Reply
from faultcap.runner.gateway.patterns import match_path
from faultcap.runner.recorder import Activity, Recorder
from faultcap.spec.journal import Body, CallBlocked, Effect, EffectAnswered, ErrorReported, GapFound
from faultcap.spec.recipe import AtDependency, Fault
from faultcap.spec.target import Respond, Target

CallerLeavesWithin = Callable[[float], bool]
EVENT_BYTES = 512
"""About what an event takes, apart from its body and headers."""


class Delivery:
    def __init__(self, target: Target, recorder: Recorder, activity: Activity, modes: Modes) -> None:
        self._target = target
        self._recorder = recorder
        self._activity = activity
        self._modes = modes
        self._faults = Faults((), AtDependency)
        self._lock = threading.Lock()
        self._effects: Counter[str] = Counter()
        self._first_answers: dict[tuple[str, str], Future[Answer | None]] = {}
        self._room = limit("journal_bytes")
        self._overflowed = False
        self.closing = threading.Event()

    def arm(self, faults: Sequence[Fault]) -> None:
        with self._lock:
            self._faults = Faults(faults, AtDependency)
            self._effects.clear()
            # A copied base starts with no keys, and a rebuilt one must behave the same.
            self._first_answers = {}
        self._modes.leave_setup()

    def report_missed_faults(self) -> None:
        for missed in self._faults.missed():
            self._recorder.add(missed, self._activity.cause)

    def unmeasured(self, reason: str) -> None:
        self._recorder.add(GapFound(outcome="measurement_failed", reason=reason), self._activity.cause)

    def take_report(self, call: Call) -> Answer:
        """What a Sentry SDK sent to `${report_dsn}`. It is no effect, and only its exception is kept."""
        from faultcap.importers.source import Source  # The readers are slow to import.
        from faultcap.importers.telemetry import sentry, stacks

        with suppress(Refusal):
            for failure in sentry.read(Source("The report", call.body)).failures:
                if (raised := stacks.raised_in_event(failure.payload)) and self._has_room_for(0):
                    event = ErrorReported(exception=raised.type, function=raised.function, file=raised.file)
                    self._recorder.add(event, self._activity.cause)
        return Answer.of(Respond(json={}), "gateway")

    def block(self, destination: str, reason: str, dependency: str | None = None) -> Answer:
        if self._has_room_for(len(destination) + len(reason)):
            self._recorder.add(
                CallBlocked(destination=destination, reason=reason, dependency=dependency), self._activity.cause
            )
        return Answer.refusal(403, "policy_blocked", reason)

    def deliver(self, call: Call, caller_leaves_within: CallerLeavesWithin) -> Answer | None:
        """What the caller gets. None is a closed connection."""
        if self._target.dependencies[call.dependency].mode == "blocked":
            return self.block(call.dependency, f"{call} was refused: its mode is blocked.", call.dependency)
        if not self._has_room_for(len(msgspec.msgpack.encode(call))):
            return Answer.refusal(503, "limit_exceeded", "The run's journal is full.")
        hits = self._faults.hits(
            lambda at: at.dependency == call.dependency and match_path(at.path or "**", call.path) is not None
        )
        cause = self._activity.cause
        gone = False
        if delay := hits.get("delay"):
            cause = self._recorder.add(delay.fire(), cause).seq
            self.closing.wait(delay.seconds)
            gone = caller_leaves_within(0)
        cut = hits.get("disconnect")
        if lost := hits.get("drop_request") or (
            cut if cut and (cut.fault.after_bytes or 0) <= len(call.body) else None
        ):
            self._recorder.add(lost.fire(), cause)
            caller_leaves_within(lost.seconds)
            return None

        withheld = hits.get("lose_ack")
        try:
            answer, answered = self._arrive(call, cause, hits.get("error"), lost=gone or withheld is not None)
            if duplicate := hits.get("duplicate"):
                self._arrive(call, self._recorder.add(duplicate.fire(), answered).seq, None, lost=True)
        except Blocked as refusal:
            return self.block(call.dependency, str(refusal), call.dependency)
        if withheld:
            self._recorder.add(withheld.fire(), answered)
            caller_leaves_within(withheld.seconds)
            return None
        return answer

    def _arrive(self, call: Call, cause: int, error: Hit | None, *, lost: bool) -> tuple[Answer, int]:
        """The dependency's answer, and the `seq` of the event that holds it."""
        if error:
            effect = self._effect(call, cause)
            self._recorder.add(error.fire(), effect.seq)
            answer = Answer.of(Respond(status=error.fault.status or 500, json={"error": "injected_fault"}), "fault")
        else:
            effect, answer = self._once_for_its_key(call, cause)
        self._has_room_for(len(answer.body))
        answered = EffectAnswered(
            dependency=call.dependency,
            status=answer.status,
            source=answer.source,
            headers=answer.headers,
            body=Body.of(answer.body),
            lost=lost,
        )
        return answer, self._recorder.add(answered, effect.seq).seq

    def _once_for_its_key(self, call: Call, cause: int) -> tuple[Effect, Answer]:
        header = self._target.dependencies[call.dependency].idempotency_header
        if not header or not call.header(header):
            return self._handle(call, cause)
        key, answers = (call.dependency, call.header(header)), self._first_answers
        ours: Future[Answer | None] = Future()
        while (first := answers.setdefault(key, ours)) is not ours:
            if earlier := first.result():
                return self._effect(call, cause, replayed=True), msgspec.structs.replace(earlier, source="idempotency")
        kept = None
        try:
            effect, answer = self._handle(call, cause)
            kept = None if answer.source == "gateway" else answer
            return effect, answer
        finally:
            if kept is None:
                del answers[key]  # The dependency never answered, so the key is still unused.
            ours.set_result(kept)

    def _handle(self, call: Call, cause: int) -> tuple[Effect, Answer]:
        reply: Reply = _too_large if call.truncated else self._modes.reply_to(call)
        effect = self._effect(call, cause)
        try:
            return effect, reply(effect)
        except Unanswered as reason:
            return effect, self._modes.unanswered(reason, effect)

    def _effect(self, call: Call, cause: int, *, replayed: bool = False) -> Effect:
        with self._lock:
            self._effects[call.dependency] += 1
            return self._recorder.add(
                Effect(
                    dependency=call.dependency,
                    occurrence=self._effects[call.dependency],
                    method=call.method,
                    path=call.path,
                    query=call.query,
                    headers=call.headers,
                    body=Body.of(call.body, truncated=call.truncated),
                    replayed=replayed,
                ),
                cause,
            )

    def _has_room_for(self, size: int) -> bool:
        with self._lock:
            self._room -= size + EVENT_BYTES
            if self._room < 0 and not self._overflowed:
                self._overflowed = True
                reason = f"The target's outbound calls filled the journal. Raise {setting('journal_bytes')}."
                self._recorder.add(GapFound(outcome="capture_incomplete", reason=reason), self._activity.cause)
            return not self._overflowed


def _too_large(effect: Effect) -> Answer:
    raise Unanswered(
        f"The body of a call to {effect.dependency} is over {limit('body_bytes')} bytes. Raise {setting('body_bytes')}."
    )
