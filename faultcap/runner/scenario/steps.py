"""Performs each kind of step."""

from typing import Any, Literal

from msgspec.structs import replace

from faultcap.runner.errors import WorkspaceError
from faultcap.runner.scenario.captures import captured_by
from faultcap.runner.scenario.checks import Checks
from faultcap.runner.scenario.context import Break, Context
from faultcap.runner.scenario.credentials import as_principal
from faultcap.runner.scenario.delivery import Delivery, Sender
from faultcap.runner.scenario.streams import Stream
from faultcap.runner.scenario.together import carry_together
from faultcap.spec.common import seconds, span
from faultcap.spec.journal import ClockSet, StepFinished, StepStarted, ToolReported
from faultcap.spec.messages import Message, Unsendable, compose
from faultcap.spec.observations import Row, answer_row
from faultcap.spec.placeholders import Unbound, as_text, expand_json, names_in
from faultcap.spec.recipe import Order, Step, Until, flatten
from faultcap.spec.rules.seeds import check_arguments

Shape = Literal["single", "pages", "polled"]


class Player:
    """Plays one phase's steps. With `strict`, as in a set-up, a 4xx or 5xx breaks unless `expect` lists it."""

    def __init__(
        self, context: Context, checks: Checks, sender: Sender, *, strict: bool, seed: Step | None = None
    ) -> None:
        self.context = context
        self.checks = checks
        self.sender = sender
        self.strict = strict
        self.seed = seed
        self.streams: list[Stream] = []
        self.guarded: dict[str, Delivery] = {}
        """The last request of each step that has `unlike`."""
        self._written: dict[str, Message] = {}
        self._principals: dict[str, str | None] = {}

    def play(self, steps: list[Step], cause: int) -> None:
        for step in steps:
            self.context.check_alive()
            step, started = self._start(step, cause)
            self.context.activity.began(started, None if step.together else step.id)
            try:
                shape = self._perform(step, started)
            except (Unsendable, Unbound) as error:
                raise Break(f"it cannot be sent: {error}", step.id) from None
            except WorkspaceError as error:
                raise Break(str(error), step.id) from None
            self.context.system.collect()
            self.context.recorder.add(StepFinished(step=step.id, shape=shape), started)
            for finished in (*step.together, step):
                self.sender.after(finished, started)

    def _start(self, step: Step, cause: int, inherited: str | None = None) -> tuple[Step, int]:
        principal = step.principal or self._principals.get(step.retry_of or "") or inherited
        self._principals[step.id] = principal
        seed = self.seed.seed if self.seed else None
        event = self.context.recorder.add(
            StepStarted(step=step.id, kind=step.kind, principal=principal, seed=seed), cause
        )
        return step if principal == step.principal else replace(step, principal=principal), event.seq

    def _perform(self, step: Step, started: int) -> Shape:
        if step.until:
            return self._wait(step, step.until, started)
        if step.while_captured:
            return self._page(step, step.while_captured, started)
        if step.together:
            self._together(step, started)
        elif step.listen:
            self.streams.append(Stream(self.context, step, step.listen, started))
        elif step.seed:
            self._seed(step, step.seed, started)
        elif step.advance and (clock := self.context.system.workspace.clock):
            clock.advance(span(step.advance))
            self.context.recorder.add(ClockSet(now=clock.now().isoformat(timespec="seconds")), started)
        elif step.tool:
            self._tool(step, step.tool, started)
        else:
            self._conclude(self._send(step, started))
        return "single"

    def _prepare(self, step: Step, started: int, *, first: bool = True) -> Delivery:
        if step.request:
            own = _seed_values(self.seed) if self.seed else {}
            written = compose(step.request, self.context.values.new_child(own))
        elif step.retry_of in self._written:
            written = self._written[step.retry_of]
        else:
            raise Unsendable(f"step {step.retry_of} sent no request to retry")
        self._written.setdefault(step.id, written)
        message = as_principal(written, step.principal, self.context, signing_in=self.seed is not None)
        return self.sender.prepare(step, message, started, first=first)

    def _send(self, step: Step, started: int, *, first: bool = True) -> Delivery:
        delivery = self._prepare(step, started, first=first)
        self.sender.send(delivery)
        self._take_cookies(delivery)
        return delivery

    def _take_cookies(self, delivery: Delivery) -> None:
        if delivery.answer and not delivery.answer.lost and "set-cookie" in delivery.answer.headers:
            jar = self.context.jar(delivery.step.principal)
            jar.receive(delivery.answer.headers["set-cookie"], delivery.message.path)

    def _conclude(self, delivery: Delivery) -> None:
        """Hold the answer to the step's `expect`, then capture from it."""
        step, answer, expected = delivery.step, delivery.answer, delivery.step.expected_statuses
        if answer is None:
            if delivery.no_response and "no_answer" not in expected:
                raise Break(delivery.no_response, step.id)
            return
        if expected and answer.status not in expected:
            raise Break(f"expected {' or '.join(map(str, expected))}, got {answer.status}", step.id)
        if self.strict and not expected and answer.status >= 400:
            raise Break(f"got {answer.status}. If that is intended, list it under expect", step.id)
        if step.expected_check:
            check = self.checks.evaluate(step.expected_check, step.id, _response(delivery))
            self.checks.journal(check, "expect", answer.seq)
            if not check.held:
                raise Break(f"expected {check.expression}, but {check.detail}", step.id)
        if step.unlike:
            self.guarded[step.id] = delivery
        if step.capture and not answer.lost:
            self.context.capture(captured_by(step, answer_row(answer), self.context.jar(step.principal)), answer.seq)

    def _wait(self, step: Step, until: Until, started: int) -> Shape:
        delivery = None
        for _ in self.context.attempts(seconds(until.within)):
            if step.kind != "until":
                delivery = self._send(step, started, first=delivery is None)
            seen = delivery and delivery.answer and not delivery.answer.lost
            check = self.checks.evaluate(until.check, step.id, _response(delivery) if delivery and seen else None)
            if check.held and (delivery is None or seen):
                self.checks.journal(check, "until", started)
                if delivery:
                    self._conclude(delivery)
                return "polled"
        detail = (delivery and delivery.no_response) or check.detail
        self.checks.journal(check._replace(held=False, detail=detail), "until", started)
        raise Break(f"{until.check} was not true within {until.within}: {detail}", step.id)

    def _page(self, step: Step, cursor: str, started: int) -> Shape:
        captured = self.context.session.captured
        pages, opening = 0, None
        if cursor not in captured and step.request and not self._captured_elsewhere(step, cursor):
            # The loop makes its own cursor, so the first page is asked for without one, until it arrives.
            query = {name: value for name, value in step.request.query.items() if cursor not in names_in(value)}
            opening = replace(step, request=replace(step.request, query=query))
        while opening or cursor in captured:
            if pages == step.limit:
                unfinished = "no page had arrived" if opening else f"{cursor} was still set"
                raise Break(f"{unfinished} after its limit of {step.limit} pages", step.id)
            self.context.check_alive()
            delivery = self._send(opening or step, started, first=not pages)
            self._conclude(delivery)
            pages += 1
            if delivery.answer and not delivery.answer.lost:
                opening = None
        return "pages"

    def _captured_elsewhere(self, step: Step, name: str) -> bool:
        for earlier in flatten([*self.context.recipe.setup, *self.context.recipe.steps]):
            if earlier.id == step.id:
                break
            if name in earlier.capture and earlier.while_captured != name:
                return True
        return False

    def _together(self, group: Step, started: int) -> None:
        members = [self._start(member, started, group.principal) for member in group.together]
        deliveries = [self._prepare(member, member_started) for member, member_started in members]
        if group.interleave:
            from faultcap.runner.scenario.interleaving import Interleaving  # It imports the tap, and so sqlglot.

            order = group.order or Order(first=group.together[0].id)
            errors = Interleaving(self.sender, deliveries, order, started).run()
        else:
            errors = carry_together(self.sender, deliveries)
        # All were answered at once, so one that breaks the scenario does not hide the others.
        for index, delivery in enumerate(deliveries):
            try:
                if errors[index] is None:
                    self._take_cookies(delivery)
                    self._conclude(delivery)
                    self.context.recorder.add(StepFinished(step=delivery.step.id), delivery.cause)
            except Break as error:
                errors[index] = error
        for stopped in filter(None, errors):
            raise stopped

    def _tool(self, step: Step, name: str, started: int) -> None:
        cases = self.context.system.run_tool(name)
        self.context.recorder.add(ToolReported(step=step.id, tool=name, cases=cases), started)
        # Only the cases of the steps become assertions, so nothing else would notice these.
        for case in cases if self.strict else ():
            if case.result in ("failed", "error"):
                raise Break(f"the case {case.name} of {name} did not pass: {case.message or case.result}", step.id)

    def _seed(self, step: Step, name: str, started: int) -> None:
        seed = self.context.target.seeds.get(name)
        if seed is None:
            raise WorkspaceError(f"the target has no seed {name!r}")
        arguments = expand_json(step.arguments, self.context.values)
        # A captured value is only known now, so the recipe's own check has not seen it.
        for problem in check_arguments(name, seed, arguments, ()):
            raise Unsendable(problem.message.removesuffix("."))
        step = replace(step, arguments=arguments)
        if seed.steps:
            own = [
                replace(
                    inner,
                    id=f"{step.id}.{inner.id}",
                    retry_of=inner.retry_of and f"{step.id}.{inner.retry_of}",
                    principal=step.principal,
                )
                for inner in seed.steps
            ]
            Player(self.context, self.checks, self.sender, strict=True, seed=step).play(own, started)
            return
        made = self.context.system.run_seed(name, _seed_values(step))
        headers = self.context.session.headers.setdefault(step.principal or "", {})
        headers |= {header.lower(): as_text(value) for header, value in made.get("headers", {}).items()}
        for cookie, value in made.get("cookies", {}).items():
            self.context.jar(step.principal).put(cookie, as_text(value))
        self.context.capture(made.get("captures", {}), started)


def _seed_values(step: Step) -> dict[str, Any]:
    return {"principal": step.principal or "", **{f"args.{name}": value for name, value in step.arguments.items()}}


def _response(delivery: Delivery) -> Row:
    assert delivery.answer
    row = answer_row(delivery.answer)
    return {**row, "lost": row if delivery.answer.lost else None}
