"""A journal: what one run did and saw, as ordered events that each name their cause."""

import base64
from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypeVar

import msgspec

from faultcap.spec.common import Headers
from faultcap.spec.content import Address, Content, Data, Expression, HeaderFields, Holds, Plain, Prose, Value
from faultcap.spec.recipe import FaultKind, Order, StepKind
from faultcap.spec.result import Isolation, Outcome, Provenance, Versions
from faultcap.spec.target import EngineName, Mode, SideEffectClass

TARGET = "target"
"""The `service` of the target's own process."""
StatementKind = Literal["read", "write", "commit", "rollback", "other"]


class Body(msgspec.Struct, frozen=True, omit_defaults=True):
    text: str = ""
    base64: bool = False
    """The bytes were not UTF-8, so `text` is their Base64."""
    missing: Literal["truncated", "omitted"] | None = None

    @classmethod
    def of(cls, data: bytes, *, truncated: bool = False) -> Self:
        missing: Literal["truncated"] | None = "truncated" if truncated else None
        try:
            return cls(data.decode(), missing=missing)
        except UnicodeDecodeError:
            return cls(base64.b64encode(data).decode(), base64=True, missing=missing)

    @property
    def data(self) -> bytes:
        return base64.b64decode(self.text) if self.base64 else self.text.encode()


class Event(msgspec.Struct, kw_only=True, omit_defaults=True, tag_field="type"):
    seq: Plain[int] = -1
    """Its index in the journal. The recorder sets this and `at_ms`."""
    cause: Plain[int | None] = None
    """The `seq` of an earlier event. Only the first event has none."""
    at_ms: Plain[float] = 0

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class RunStarted(Event, kw_only=True, tag="run.started"):
    pass


class WorkspaceOpened(Event, kw_only=True, tag="workspace.opened"):
    """What a recipe's placeholders stand for in this workspace. `captured` comes from a copied base."""

    url: Plain[str]
    path: Plain[str]
    isolation: Isolation
    not_measured: Plain[list[str]] = []
    dependencies: Plain[dict[str, str]] = {}
    fresh: Data[dict[str, str]] = {}
    captured: Data[dict[str, Any]] = {}


class PhaseStarted(Event, kw_only=True, tag="phase.started"):
    """At `steps`, what the set-up left in steps, responses, streams, effects and log is forgotten."""

    phase: Literal["setup", "steps", "settle", "stop"]


class ProcessStarted(Event, kw_only=True, tag="process.started"):
    service: Plain[str]


class ProcessExited(Event, kw_only=True, tag="process.exited"):
    """A process ended without being asked to."""

    service: Plain[str]
    code: Plain[int]


class Logged(Event, kw_only=True, tag="process.logged"):
    """What a process wrote since its last such event. If `truncated`, the start of it is lost."""

    service: Plain[str]
    text: Prose[str]
    truncated: bool = False


class StepStarted(Event, kw_only=True, tag="step.started"):
    """The members of a `together` each start as a step, in written order, caused by the group's start."""

    step: Plain[str]
    kind: StepKind
    principal: Plain[str | None] = None
    seed: Plain[str | None] = None
    """Set on the steps that a seed brings; they are not the recipe's own."""


class RequestSent(Event, kw_only=True, tag="request.sent"):
    step: Plain[str]
    method: Plain[str]
    path: Address[str]
    """With its query string."""
    headers: HeaderFields[Headers] = {}
    body: Content[Body] = Body()
    duplicate: bool = False


class ResponseReceived(Event, kw_only=True, tag="response.received"):
    """Caused by its request. The caller never saw a `lost` one; a `duplicate` answers a second delivery."""

    step: Plain[str]
    status: Plain[int]
    headers: HeaderFields[Headers] = {}
    body: Content[Body] = Body()
    cut_short: Prose[str | None] = None
    """How the target ended it early, if it did."""
    lost: bool = False
    duplicate: bool = False


class NoAnswer(Event, kw_only=True, tag="response.missing"):
    step: Plain[str]
    reason: Prose[str]
    duplicate: bool = False


class Captured(Event, kw_only=True, tag="value.captured"):
    name: Plain[str]
    value: Value[Any] = None
    """None unsets the name."""


class Checked(Event, kw_only=True, tag="check.evaluated"):
    """The last result of a check that the runner waited on."""

    purpose: Literal["expect", "until", "confirm", "idle"]
    expression: Expression[str]
    held: bool
    detail: Prose[str] = ""


class StepFinished(Event, kw_only=True, tag="step.finished"):
    """A step that has no such event was not answered before the scenario broke."""

    step: Plain[str]
    shape: Literal["single", "pages", "polled"] = "single"


class FaultFired(Event, kw_only=True, tag="fault.fired"):
    fault: Plain[int]
    """Its index in the recipe's faults."""
    kind: FaultKind
    boundary: Prose[str]


class FaultMissed(Event, kw_only=True, tag="fault.missed"):
    fault: Plain[int]
    kind: FaultKind
    reason: Prose[str]


class StreamOpened(Event, kw_only=True, tag="stream.opened"):
    step: Plain[str]


class StreamMessage(Event, kw_only=True, tag="stream.message"):
    step: Plain[str]
    body: Content[Body]
    event: Prose[str | None] = None
    id: Prose[str | None] = None


class StreamClosed(Event, kw_only=True, tag="stream.closed"):
    step: Plain[str]
    early: Prose[str | None] = None
    """Why it ended, if it did so before the run had settled."""


class Effect(Event, kw_only=True, tag="effect.called"):
    """An outbound call that reached a dependency. A dropped or blocked call is not one."""

    dependency: Plain[str]
    occurrence: Plain[int]
    method: Plain[str]
    path: Address[str]
    query: Data[dict[str, list[str]]] = {}
    headers: HeaderFields[Headers] = {}
    body: Content[Body] = Body()
    replayed: bool = False


class EffectAnswered(Event, kw_only=True, tag="effect.answered"):
    """Caused by its effect."""

    dependency: Plain[str]
    status: Plain[int]
    source: Plain[str]
    headers: HeaderFields[Headers] = {}
    body: Content[Body] = Body()
    lost: bool = False


class CallBlocked(Event, kw_only=True, tag="call.blocked"):
    """Makes the run `policy_blocked`."""

    destination: Prose[str]
    reason: Prose[str]
    dependency: Plain[str | None] = None


class FixtureRequired(Event, kw_only=True, tag="fixture.required"):
    """Makes the run `capture_incomplete`."""

    tool: Plain[str]
    args: Annotated[dict[str, Any], Holds.CALL]
    args_hash: Plain[str]
    occurrence: Plain[int] = 1
    nearest: Data[list[dict[str, Any]]] = []


class FixtureCreated(Event, kw_only=True, tag="fixture.created"):
    """A fixture that answered an earlier attempt of this run."""

    fixture: Plain[str]
    tool: Plain[str]
    args_hash: Plain[str]
    provenance: Provenance


class FixtureUsed(Event, kw_only=True, tag="fixture.used"):
    tool: Plain[str]
    args_hash: Plain[str]
    provenance: Provenance
    fixture: Plain[str | None] = None
    evidence: Data[dict[str, str]] = {}


class ProbeRead(Event, kw_only=True, tag="probe.read"):
    """`before` and `after` are what assertions see; `during` served a wait or a `confirm`."""

    probe: Plain[str]
    moment: Literal["before", "during", "after"]
    rows: Data[list[Any] | None] = None
    error: Prose[str | None] = None


class StatementRan(Event, kw_only=True, tag="statement.ran"):
    """A statement of the steps that a database answered."""

    database: Plain[str]
    step: Plain[str | None] = None
    """None where requests overlap freely."""
    connection: Plain[int]
    transaction: Plain[int]
    sql: Prose[str]
    """With its values and comments taken out, but for any that were not quoted as they should be."""
    kind: StatementKind
    tables: Plain[list[str]] = []
    """For a commit, those that its transaction wrote."""
    written: Plain[list[str]] = []
    indirect: bool = False
    """It runs a routine, which may use tables that it does not name."""
    commits: bool = False
    """It commits something: it is the commit of a write, or a write outside a transaction."""
    values: Data[dict[str, Any]] = {}
    """By column, with a list where a column has several."""
    rows: Plain[int | None] = None
    answer: Plain[str | None] = None
    """Of a read in an order, outside a transaction: a digest of its rows, under a key that is never stored."""
    error: Plain[str | None] = None
    """An SQLSTATE."""
    message: Prose[str] = ""


class StatementsMissed(Event, kw_only=True, tag="statements.missed"):
    """The tap passed on something that it could not read, so that database's statements are unmeasured."""

    database: Plain[str]
    reason: Plain[str]


class TableChanges(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    key: Plain[list[str]] = []
    inserted: Data[list[dict[str, Any]]] = []
    updated: Data[list[dict[str, Any]]] = []
    previous: Data[list[dict[str, Any]]] = []
    """Each updated row as it was before."""
    deleted: Data[list[dict[str, Any]]] = []
    error: Prose[str | None] = None

    @property
    def any(self) -> bool:
        return bool(self.inserted or self.updated or self.deleted or self.error)


class ChangesRead(Event, kw_only=True, tag="changes.read"):
    """What the steps changed in each table of a database."""

    database: Plain[str]
    tables: Plain[dict[str, TableChanges]] = {}
    error: Prose[str | None] = None


class Turn(Event, kw_only=True, tag="order.turn"):
    """One of two interleaved requests stopped, and the other's turn began. After `stalled` both ran freely."""

    step: Plain[str]
    state: Literal["held", "ended", "blocked", "stalled"]


class SerialCompared(Event, kw_only=True, tag="order.compared"):
    """Where this order's statuses and changes part from those of the closest serial order."""

    unlike: Plain[list[str]] = []
    doubt: Plain[str | None] = None


class OrdersTried(Event, kw_only=True, tag="orders.tried"):
    """Ends the journal of the `order` that decides a run which interleaves."""

    step: Plain[str]
    order: Order
    done: Plain[int]
    of: Plain[int]
    doubt: Plain[str | None] = None
    """Why orders that all passed are not a pass."""


class ErrorReported(Event, kw_only=True, tag="error.reported"):
    """The target's Sentry SDK sent this to `${report_dsn}`: an exception's type and innermost frame."""

    exception: Prose[str]
    function: Prose[str] = ""
    file: Prose[str] = ""


class ClockSet(Event, kw_only=True, tag="clock.set"):
    """What the workspace's clock showed as the steps began, or after a step moved it."""

    now: Plain[str]


class ToolCase(msgspec.Struct, frozen=True, omit_defaults=True):
    name: Prose[str]
    result: Literal["passed", "failed", "error", "skipped"]
    message: Prose[str] = ""


class ToolReported(Event, kw_only=True, tag="tool.reported"):
    step: Plain[str]
    tool: Plain[str]
    cases: list[ToolCase]


class ScenarioBroke(Event, kw_only=True, tag="scenario.broke"):
    """The steps stopped here. Assertions see only the steps that finished before it."""

    reason: Prose[str]
    step: Plain[str | None] = None


class GapFound(Event, kw_only=True, tag="gap.found"):
    """Something that rules out a pass, and that no other event shows."""

    outcome: Outcome
    reason: Prose[str]


class RunFinished(Event, kw_only=True, tag="run.finished"):
    """A journal without it was cut short, and never passes."""


AnyEvent = (
    RunStarted
    | WorkspaceOpened
    | PhaseStarted
    | ProcessStarted
    | ProcessExited
    | Logged
    | StepStarted
    | RequestSent
    | ResponseReceived
    | NoAnswer
    | Captured
    | Checked
    | StepFinished
    | FaultFired
    | FaultMissed
    | StreamOpened
    | StreamMessage
    | StreamClosed
    | Effect
    | EffectAnswered
    | CallBlocked
    | FixtureRequired
    | FixtureCreated
    | FixtureUsed
    | ClockSet
    | ErrorReported
    | ProbeRead
    | StatementRan
    | StatementsMissed
    | ChangesRead
    | Turn
    | SerialCompared
    | OrdersTried
    | ToolReported
    | ScenarioBroke
    | GapFound
    | RunFinished
)
E = TypeVar("E", bound=Event)


class DependencyAccess(msgspec.Struct, frozen=True, omit_defaults=True):
    mode: Mode
    effect: SideEffectClass
    hosts: list[str] = []
    url: str | None = None
    approved_by: str | None = None


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """What one run may reach and as whom. It comes from the target and the caller, never from recorded content."""

    target: str
    build: str
    destinations: dict[str, DependencyAccess] = {}
    principals: list[str] = []
    probes: dict[str, list[str]] = {}
    """Each probe's key columns."""
    databases: dict[str, EngineName] = {}


class Journal(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    started_at: datetime
    manifest: Manifest
    versions: Versions
    events: list[AnyEvent]

    def of(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]
