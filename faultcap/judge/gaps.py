"""Everything in a journal, besides a failed assertion, that rules out a pass."""

from collections.abc import Iterable, Iterator

from faultcap import limits
from faultcap.judge.progress import after_setup, unfinished_steps, unfired_faults
from faultcap.spec.journal import (
    AnyEvent,
    CallBlocked,
    Effect,
    FaultMissed,
    FixtureRequired,
    GapFound,
    Journal,
    ProbeRead,
    ProcessExited,
    ResponseReceived,
    RunFinished,
    ScenarioBroke,
    StreamClosed,
    StreamMessage,
    StreamOpened,
    ToolReported,
)
from faultcap.spec.recipe import AtDatabase, Fault, Recipe, flatten
from faultcap.spec.result import Gap


def unmeasured(reason: str) -> Gap:
    return Gap(outcome="measurement_failed", reason=reason)


def find_gaps(recipe: Recipe, journal: Journal) -> list[Gap]:
    """In the order in which they arose, so that a cause comes before what followed from it."""
    names = [need if isinstance(need, str) else need.name for need in recipe.needs]
    gaps = [Gap(outcome="capture_incomplete", reason=f"the recipe still needs {name}") for name in names]
    gaps += filter(None, (gap_in(event, recipe) for event in journal.events))
    if not journal.of(RunFinished):
        gaps.append(unmeasured("the run was cut short: its journal has no end"))
    if not any(gap.outcome == "provisioning_failed" for gap in gaps):
        gaps += _left_undone(recipe, journal)
    return list(dict.fromkeys(gaps))


def missing_bodies(events: Iterable[AnyEvent]) -> Iterator[Gap]:
    for event in events:
        if isinstance(event, ResponseReceived | StreamMessage | Effect) and event.body.missing:
            reason = f"the body of {_holder(event)} was {event.body.missing}"
            if event.body.missing == "truncated":
                reason += f"; {limits.setting('body_bytes')} sets the limit"
            yield Gap(outcome="capture_incomplete", reason=reason)


def placement(fault: Fault) -> str:
    if isinstance(place := fault.place, AtDatabase):
        return f"{fault.kind} at {place.nth(min(place.occurrences))}"
    return f"{fault.kind} at {place}"


def _holder(event: ResponseReceived | StreamMessage | Effect) -> str:
    if isinstance(event, Effect):
        return f"call {event.occurrence} to {event.dependency}"
    return f"{'a message on' if isinstance(event, StreamMessage) else 'the answer to'} {event.step}"


def gap_in(event: AnyEvent, recipe: Recipe) -> Gap | None:
    match event:
        case GapFound():
            return Gap(outcome=event.outcome, reason=event.reason)
        case CallBlocked():
            return Gap(outcome="policy_blocked", reason=f"a call to {event.destination} was blocked: {event.reason}")
        case FixtureRequired():
            return Gap(outcome="capture_incomplete", reason=f"{event.tool} needs a fixture for {event.args_hash}")
        case ScenarioBroke():
            return unmeasured(f"the scenario broke{f' at {event.step}' if event.step else ''}: {event.reason}")
        case FaultMissed() if event.fault < len(recipe.faults):
            return unmeasured(f"the fault {placement(recipe.faults[event.fault])} did not fire: {event.reason}")
        case ProcessExited():
            return unmeasured(f"the {event.service} process exited by itself, with code {event.code}")
        case ProbeRead(rows=None, moment="before" | "after"):
            return unmeasured(f"the probe {event.probe} failed: {event.error}")
        case StreamClosed(early=str()):
            return unmeasured(f"the stream {event.step} closed early: {event.early}")
        case ToolReported() if all(case.result == "skipped" for case in event.cases):
            return unmeasured(f"the report of {event.tool} at {event.step} holds no case that ran")
    return None


def _left_undone(recipe: Recipe, journal: Journal) -> Iterator[Gap]:
    """What the recipe asked for and no event shows. Silence must not pass, even if the runner reported nothing."""
    explained = {event.fault for event in journal.of(FaultMissed)}
    for index in unfired_faults(recipe, journal):
        if index not in explained:
            yield unmeasured(f"the fault {placement(recipe.faults[index])} did not fire")
    if journal.of(ScenarioBroke):
        return
    if unfinished := unfinished_steps(recipe, journal):
        yield unmeasured(f"the step {unfinished[0]} did not finish")
        return
    events = after_setup(journal)
    shown = {event.step for event in events if isinstance(event, StreamOpened | ToolReported)}
    for step in flatten(recipe.steps):
        if step.id not in shown and step.kind in ("listen", "tool"):
            yield unmeasured(f"the stream {step.id} never opened" if step.listen else f"{step.id} gave no report")
    read = {event.probe for event in events if isinstance(event, ProbeRead) and event.moment == "after"}
    yield from (unmeasured(f"the probe {name} was not read") for name in journal.manifest.probes if name not in read)
