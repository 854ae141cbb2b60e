"""A recipe: set-up, steps, faults and assertions. Plain data, and never trusted."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from faultcap.spec.cel.expressions import read_places, reads
from faultcap.spec.common import (
    INSTANT,
    SQLSTATE,
    STEP_ID,
    Compression,
    Duration,
    Method,
    Name,
    Positive,
    Scalar,
    Spec,
    Status,
)
from faultcap.spec.content import Address, Base64, Content, Data, Expression, HeaderFields, Holds, Plain, Prose, Value
from faultcap.spec.dataset import Dataset
from faultcap.spec.escapes import Encoding

StepId = Annotated[str, msgspec.Meta(pattern=STEP_ID), Holds.NOTHING]
Fields = dict[str, Scalar | list[Scalar]]
Expected = Status | Literal["no_answer"]
FaultKind = Literal["drop_request", "lose_ack", "disconnect", "delay", "duplicate", "error", "crash"]
Role = Literal["read", "write", "commit"]
"""What a statement is for, by which a fault or an order finds it whatever its wording."""
AssertionKind = Literal["product", "safety"]
StepKind = Literal["request", "retry_of", "together", "listen", "seed", "tool", "advance", "until"]
BODY_KEYS = ("json", "form", "multipart", "body", "body_base64")
COMPARISONS = ("equals", "one_of", "at_most", "at_least")


class Basic(Spec, frozen=True, kw_only=True):
    user: Value[str]
    password: Value[str]


class Principal(Spec, frozen=True, kw_only=True):
    headers: HeaderFields[dict[str, Scalar]] = {}
    basic: Basic | None = None


class Part(Spec, frozen=True, kw_only=True):
    """A file in a multipart body."""

    filename: Prose[str | None] = None
    content_type: Plain[str | None] = None
    body: Content[str | None] = None
    body_base64: Base64[str | None] = None


class JsonStyle(Spec, frozen=True, kw_only=True):
    """How `json` is spelt, where that is not compact UTF-8."""

    spaced: bool = False
    indent: Plain[Annotated[int, msgspec.Meta(ge=1, le=8)] | None] = None
    ascii: bool = False


class Request(Spec, frozen=True, kw_only=True):
    method: Method = "GET"
    path: Address[str]
    query: Data[Fields] = {}
    headers: HeaderFields[Fields] = {}
    json: Data[Any | UnsetType] = UNSET
    form: Data[Fields | None] = None
    multipart: Annotated[dict[str, Scalar | Part | list[Scalar | Part]] | None, Holds.PARTS] = None
    body: Content[str | None] = None
    body_base64: Base64[str | None] = None
    json_style: JsonStyle | None = None
    charset: Literal["utf-8", "latin-1"] = "utf-8"
    """Of `body`. In Latin-1 each character is one byte, so a binary body can hold placeholders."""
    latin1_headers: Plain[list[str]] = []
    compress: Compression | None = None
    chunked: bool = False
    verbatim: bool = False
    """Leave signs such as `|` and `{` in the path as they are, as browsers do."""


class Capture(Spec, frozen=True, kw_only=True):
    """A capture from somewhere other than a JSON body, for which a bare JSONPath is enough."""

    header: Plain[str | None] = None
    cookie: Plain[str | None] = None
    css: Expression[str | None] = None
    attr: Plain[str | None] = None
    regex: Annotated[str | None, Holds.PATTERN] = None
    """Group 1, in the body; beside `header` or `css`, in what that found."""
    unquote: bool = False
    """Percent-decode it, as a value taken from a URL needs: a path or a query encodes it again."""
    decode: list[Encoding] = []
    """Escapes to undo, outermost first."""


class Expect(Spec, frozen=True, kw_only=True):
    status: Expected | list[Expected] | None = None
    check: Expression[str | None] = None


class Until(Spec, frozen=True, kw_only=True):
    check: Expression[str]
    within: Duration = "10s"


class Listen(Spec, frozen=True, kw_only=True):
    sse: Address[str | None] = None
    websocket: Address[str | None] = None
    headers: HeaderFields[Fields] = {}
    send: Data[list[Any]] = []
    """WebSocket messages sent once it opens, such as a subscription."""


class Before(Spec, frozen=True, kw_only=True):
    """One statement of a request."""

    database: Name
    statement: Role
    table: Plain[str | None] = None
    occurrence: Positive = 1


class Order(Spec, frozen=True, kw_only=True):
    """`first` starts, and is held `before` a statement while the other runs. Without one, it runs to its end."""

    first: Plain[str]
    before: Before | None = None

    def __str__(self) -> str:
        if (at := self.before) is None:
            return f"{self.first} runs first"
        return f"{self.first} is held before {at.statement} {at.occurrence}{f' of {at.table}' if at.table else ''}"


class Step(Spec, frozen=True, kw_only=True):
    id: StepId
    principal: Plain[str | None] = msgspec.field(default=None, name="as")
    note: Prose[str | None] = None
    request: Request | None = None
    retry_of: Plain[str | None] = None
    together: list["Step"] = []
    interleave: bool = False
    order: Order | None = None
    """The order to try first."""
    listen: Listen | None = None
    seed: Plain[str | None] = None
    arguments: Data[dict[Name, Scalar]] = msgspec.field(default_factory=dict, name="with")
    tool: Plain[str | None] = None
    advance: Duration | None = None
    until: Until | None = None
    while_captured: Plain[str | None] = None
    limit: Positive | None = None
    expect: Expected | list[Expected] | Expect | None = None
    unlike: Literal["anonymous", "sign_in_page"] | None = None
    """What its answer must not be, if it is to show that the request got past the sign-in."""
    capture: Expression[dict[Name, str | Capture]] = {}
    timeout: Duration = "30s"
    domains: Data[dict[str, list[Any]]] = {}

    @property
    def kind(self) -> StepKind:
        kinds: tuple[StepKind, ...] = ("request", "retry_of", "together", "listen", "seed", "tool", "advance")
        return next((kind for kind in kinds if getattr(self, kind)), "until")

    @property
    def expected_statuses(self) -> list[Expected]:
        status = self.expect.status if isinstance(self.expect, Expect) else self.expect
        if status is None:
            return []
        return status if isinstance(status, list) else [status]

    @property
    def expected_check(self) -> str | None:
        return self.expect.check if isinstance(self.expect, Expect) else None


class At(Spec, frozen=True, kw_only=True):
    """A fault's place as a file writes it, where that is not a step's id. Code reads `Fault.place` instead."""

    dependency: Plain[str | None] = None
    database: Plain[str | None] = None
    step: Plain[str | None] = None
    statement: Role | None = None
    table: Plain[str | None] = None
    path: Address[str | None] = None
    occurrence: Plain[Positive | Annotated[list[Positive], msgspec.Meta(min_length=1)]] = 1


class AtStep(msgspec.Struct, frozen=True, tag="step"):
    step: str

    def __str__(self) -> str:
        return self.step


class AtDependency(msgspec.Struct, frozen=True, tag="dependency"):
    dependency: str
    path: str | None
    occurrences: frozenset[int]

    def __str__(self) -> str:
        return self.dependency

    def nth(self, number: int) -> str:
        return f"call {number} to {self.dependency}{f' {self.path}' if self.path else ''}"


class AtDatabase(msgspec.Struct, frozen=True, tag="database"):
    database: str
    role: Role
    step: str | None
    table: str | None
    occurrences: frozenset[int]

    def __str__(self) -> str:
        return self.database

    def nth(self, number: int) -> str:
        table, step = f" of {self.table}" if self.table else "", f" in {self.step}" if self.step else ""
        return f"{self.role} {number}{table}{step} on {self.database}"


Place = AtStep | AtDependency | AtDatabase
P = TypeVar("P", bound=Place)


class Fault(Spec, frozen=True, kw_only=True):
    kind: FaultKind
    at: Plain[str | At]
    duration: Duration | None = msgspec.field(default=None, name="for")
    confirm: Expression[str | None] = None
    after_bytes: Plain[Annotated[int, msgspec.Meta(ge=0)] | None] = None
    after: Plain[str | None] = None
    status: Status | None = None
    service: Plain[str | None] = None
    code: Plain[Annotated[str, msgspec.Meta(pattern=SQLSTATE)] | None] = None

    @property
    def place(self) -> Place:
        at = self.at
        if isinstance(at, str):
            return AtStep(at)
        occurrences = frozenset(at.occurrence if isinstance(at.occurrence, list) else [at.occurrence])
        if at.database is not None:
            return AtDatabase(at.database, at.statement or "commit", at.step, at.table, occurrences)
        return AtDependency(at.dependency or "", at.path, occurrences)

    @property
    def step(self) -> str | None:
        """The step that it is placed on, if any."""
        return None if isinstance(place := self.place, AtDependency) else place.step

    @property
    def firings(self) -> int:
        """How many `fault.fired` events show that it fired in full."""
        return 1 if isinstance(place := self.place, AtStep) else len(place.occurrences)


class Assertion(Spec, frozen=True, kw_only=True):
    id: Name
    kind: AssertionKind = "product"
    note: Prose[str | None] = None
    observe: Expression[str]
    equals: Data[Any | UnsetType] = UNSET
    one_of: Data[list[Any] | UnsetType] = UNSET
    at_most: Plain[int | float | str | UnsetType] = UNSET
    at_least: Plain[int | float | str | UnsetType] = UNSET
    may_be_empty: bool = False

    @property
    def expected(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in COMPARISONS if getattr(self, key) is not UNSET}


class Need(Spec, frozen=True, kw_only=True):
    """A value that a draft could not supply."""

    name: Plain[str]
    reason: Prose[str] = ""


class Recipe(Spec, frozen=True, kw_only=True):
    format: Literal[1]
    title: Prose[str] = ""
    imported_base: Plain[str | None] = None
    """The id of a base imported from real data, which the set-up starts from."""
    needs: Plain[list[str | Need]] = []
    principals: dict[Name, Principal] = {}
    setup: list[Step] = []
    steps: list[Step]
    faults: list[Fault] = []
    assertions: list[Assertion] = []
    settle: Duration | None = None
    clock: Plain[Annotated[str, msgspec.Meta(pattern=INSTANT)] | None] = None
    """The wall time at which the target starts."""

    @property
    def starts_at(self) -> datetime | None:
        return datetime.fromisoformat(self.clock) if self.clock else None

    @property
    def has_a_clock(self) -> bool:
        return bool(self.clock) or any(step.advance for step in (*self.setup, *self.steps))

    data: dict[Name, Dataset] = {}
    """By database, what it holds before the build's `migrate`."""


def flatten(steps: Iterable[Step]) -> Iterator[Step]:
    """The steps in written order, with each `together` replaced by its members."""
    for step in steps:
        yield from step.together or (step,)


def interleaved(recipe: Recipe) -> Step | None:
    return next((step for step in recipe.steps if step.interleave), None)


def with_order(recipe: Recipe, order: Order | None) -> Recipe:
    steps = [msgspec.structs.replace(step, order=order) if step.interleave else step for step in recipe.steps]
    return msgspec.structs.replace(recipe, steps=steps)


def placed(faults: Iterable[Fault], kind: type[P]) -> Iterator[tuple[int, Fault, P]]:
    """The faults with that kind of place, each with its index in the recipe."""
    for index, fault in enumerate(faults):
        if isinstance(place := fault.place, kind):
            yield index, fault, place


def cel_in(recipe: Recipe) -> set[str]:
    """Every expression that is evaluated from the first step on."""
    found = {assertion.observe for assertion in recipe.assertions} | {fault.confirm for fault in recipe.faults}
    for step in flatten(recipe.steps):
        found |= {step.expected_check, step.until.check if step.until else None}
    return {expression for expression in found if expression}


def asks_if_complete(recipe: Recipe) -> set[str | None]:
    """The steps for which an answer that is cut short is a result, since an assertion reads that."""
    places = (place for assertion in recipe.assertions for place in read_places(assertion.observe))
    return {place.name for place in places if (place.root, place.field) == ("steps", "complete")}


def reads_log(recipe: Recipe) -> bool:
    return any(root in ("log", "logs") for expression in cel_in(recipe) for root, _ in reads(expression))
