"""Delivers a step's request, with the faults that the recipe places on it."""

from collections import defaultdict
from dataclasses import dataclass, field

from faultcap.runner.errors import WorkspaceError
from faultcap.runner.scenario.checks import Checks
from faultcap.runner.scenario.context import Break, Context
from faultcap.runner.scenario.wire import CutShort, NoResponse, Wire
from faultcap.spec.common import seconds
from faultcap.spec.journal import Body, FaultFired, FaultMissed, GapFound, NoAnswer, RequestSent, ResponseReceived
from faultcap.spec.messages import Message
from faultcap.spec.recipe import AtStep, Fault, FaultKind, Step, asks_if_complete, placed


@dataclass
class Delivery:
    """One request on its way, and what came of it."""

    step: Step
    message: Message
    cause: int
    faults: list[int] = field(default_factory=list)
    duplicate: bool = False
    wire: Wire | None = None
    request: int = -1
    answer: ResponseReceived | None = None
    no_response: str | None = None
    """Why there is no answer, unless a fault is the reason."""


class Sender:
    def __init__(self, context: Context, checks: Checks) -> None:
        self.context = context
        self.checks = checks
        self._faults = context.recipe.faults
        self._at: dict[str, list[int]] = defaultdict(list)
        for index, _, at in placed(self._faults, AtStep):
            self._at[at.step].append(index)
        self._pending = {index for indexes in self._at.values() for index in indexes}
        self._asserted_complete = asks_if_complete(context.recipe)
        self._late: dict[str, list[tuple[int, Delivery]]] = defaultdict(list)

    def prepare(self, step: Step, message: Message, cause: int, *, first: bool = True) -> Delivery:
        """In a loop, only the `first` request meets the step's faults."""
        faults = [index for index in self._at.get(step.id, ()) if first and self._faults[index].kind != "crash"]
        return Delivery(step, message, cause, faults)

    def announce(self, delivery: Delivery) -> None:
        message = delivery.message
        sent = RequestSent(
            step=delivery.step.id,
            method=message.method,
            path=message.path,
            headers=message.headers,
            body=self.context.keep(Body.of(message.body or b"")),
            duplicate=delivery.duplicate,
        )
        delivery.request = self.context.recorder.add(sent, delivery.cause).seq

    def connect(self, delivery: Delivery) -> Wire:
        delivery.wire = delivery.wire or Wire(self.context, delivery.message, seconds(delivery.step.timeout))
        return delivery.wire

    def send(self, delivery: Delivery) -> None:
        self.announce(delivery)
        self.context.activity.began(delivery.request, delivery.step.id)
        self.carry(delivery)

    def carry(self, delivery: Delivery) -> None:
        """Take an announced request to the target and back."""
        for index, fault in self._placed(delivery, "delay"):
            self.context.sleep(seconds(fault.duration or "0s"))
            self._fired(index, f"delivery delayed by {fault.duration}", delivery.request)
        try:
            self._exchange(delivery)
        except NoResponse as no_response:
            delivery.no_response = str(no_response)
            self._no_answer(delivery, delivery.no_response, delivery.request)
            for index, _ in self._placed(delivery, "lose_ack", "disconnect"):
                raise self._missed(index, str(no_response), delivery) from None
        for index, fault in self._placed(delivery, "duplicate"):
            if fault.after in (None, delivery.step.id):
                self._deliver_again(index, delivery, "at once")
            else:
                self._late[fault.after].append((index, delivery))

    def after(self, step: Step, cause: int) -> None:
        """The faults that follow a finished step."""
        for index, delivery in self._late.pop(step.id, ()):
            self._deliver_again(index, delivery, f"after {step.id}")
        for index in self._at.get(step.id, ()):
            if (fault := self._faults[index]).kind == "crash":
                boundary = f"{fault.service or 'the target'} killed after {step.id}"
                self.context.activity.began(self._fired(index, boundary, cause))
                try:
                    self.context.system.crash(fault.service)
                except WorkspaceError as error:
                    raise Break(f"after the crash: {error}", step.id) from None

    def report_unfired(self, reason: str) -> bool:
        """Journal each fault on a step that has neither fired nor missed, and say whether there was one."""
        unfired, self._pending = sorted(self._pending), set()
        for index in unfired:
            self.context.recorder.add(
                FaultMissed(fault=index, kind=self._faults[index].kind, reason=reason), self.context.activity.cause
            )
        return bool(unfired)

    def _exchange(self, delivery: Delivery) -> None:
        for index, fault in self._placed(delivery, "drop_request"):
            fired = self._fired(index, "request dropped before it reached the target", delivery.request)
            self.context.sleep(seconds(fault.duration or "0s"))
            self._no_answer(delivery, "the request was dropped", fired)
            return
        is_asserted = delivery.step.id in self._asserted_complete and not delivery.duplicate
        with self.connect(delivery) as wire:
            wire.restart_clock()
            for index, fault in self._placed(delivery, "disconnect"):
                self._disconnect(delivery, wire, index, fault.after_bytes or 0)
                return
            wire.send()
            try:
                answer = wire.answer()
            except CutShort as cut:
                if not is_asserted:
                    raise
                answer = cut.answer
        if answer.cut_short and not is_asserted:
            gap = GapFound(outcome="measurement_failed", reason=f"at {delivery.step.id}, {answer.cut_short}")
            self.context.recorder.add(gap, delivery.request)
        losses = self._placed(delivery, "lose_ack")
        delivery.answer = self.context.recorder.add(
            ResponseReceived(
                step=delivery.step.id,
                status=answer.status,
                headers=answer.headers,
                body=self.context.keep(answer.body),
                cut_short=answer.cut_short,
                lost=bool(losses),
                duplicate=delivery.duplicate,
            ),
            delivery.request,
        )
        for index, fault in losses:
            self._lose(delivery, delivery.answer, index, fault)

    def _disconnect(self, delivery: Delivery, wire: Wire, index: int, after_bytes: int) -> None:
        size = len(delivery.message.payload)
        if after_bytes > size:
            raise self._missed(index, f"the body has only {size} bytes", delivery)
        wire.send(len(wire.head) + after_bytes)
        fired = self._fired(index, f"connection closed after {after_bytes} of {size} bytes", delivery.request)
        wire.hang_up()
        self._no_answer(delivery, "the connection was cut", fired)

    def _lose(self, delivery: Delivery, answer: ResponseReceived, index: int, fault: Fault) -> None:
        if answer.status >= 400 and not delivery.step.expected_statuses:
            reason = f"the answer was {answer.status}, not an acknowledgement"
            raise self._missed(index, reason, delivery)
        if fault.confirm:
            check = self.checks.evaluate(fault.confirm)
            self.checks.journal(check, "confirm", answer.seq)
            if not check.held:
                reason = f"its confirm does not show the commit, as {check.detail}"
                raise self._missed(index, reason, delivery)
        self._fired(index, f"acknowledgement lost, after {'commit' if fault.confirm else 'the answer'}", answer.seq)
        self.context.sleep(seconds(fault.duration or "0s"))

    def _deliver_again(self, index: int, original: Delivery, when: str) -> None:
        fired = self._fired(
            index, f"request of {original.step.id} delivered again, {when}", self.context.activity.cause
        )
        again = Delivery(original.step, original.message, fired, duplicate=True)
        self.send(again)
        if again.no_response and "no_answer" not in original.step.expected_statuses:
            raise Break(f"its duplicate got no answer: {again.no_response}", original.step.id)

    def _placed(self, delivery: Delivery, *kinds: FaultKind) -> list[tuple[int, Fault]]:
        return [(index, self._faults[index]) for index in delivery.faults if self._faults[index].kind in kinds]

    def _no_answer(self, delivery: Delivery, reason: str, cause: int) -> None:
        event = NoAnswer(step=delivery.step.id, reason=reason, duplicate=delivery.duplicate)
        self.context.recorder.add(event, cause)

    def _fired(self, index: int, boundary: str, cause: int) -> int:
        self._pending.discard(index)
        event = FaultFired(fault=index, kind=self._faults[index].kind, boundary=boundary)
        return self.context.recorder.add(event, cause).seq

    def _missed(self, index: int, reason: str, delivery: Delivery) -> Break:
        self._pending.discard(index)
        event = FaultMissed(fault=index, kind=self._faults[index].kind, reason=reason)
        self.context.recorder.add(event, delivery.request)
        return Break(f"{event.kind} did not fire: {reason}", delivery.step.id)
