"""A recipe: set-up, steps, faults and assertions. Plain data, and never trusted."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from faultcap.spec.common import STEP_ID, Duration, Method, Name, Positive, Scalar, Spec, Status
from faultcap.spec.expressions import reads

StepId = Annotated[str, msgspec.Meta(pattern=STEP_ID)]
Fields = dict[str, Scalar | list[Scalar]]
Expected = Status | Literal["no_answer"]
FaultKind = Literal["drop_request", "lose_ack", "disconnect", "delay", "duplicate", "error", "crash"]
AssertionKind = Literal["product", "safety"]
StepKind = Literal["request", "retry_of", "together", "listen", "seed", "tool", "until"]
BODY_KEYS = ("json", "form", "multipart", "body", "body_base64")
COMPARISONS = ("equals", "one_of", "at_most", "at_least")


class Basic(Spec, frozen=True, kw_only=True):
    user: str
    password: str


class Principal(Spec, frozen=True, kw_only=True):
    headers: dict[str, Scalar] = {}
    basic: Basic | None = None


class Part(Spec, frozen=True, kw_only=True):
    """A file in a multipart body."""

    filename: str | None = None
    content_type: str | None = None
    body: str | None = None
    body_base64: str | None = None


class Request(Spec, frozen=True, kw_only=True):
    method: Method = "GET"
    path: str
    query: Fields = {}
    headers: Fields = {}
    json: Any | UnsetType = UNSET
    form: Fields | None = None
    multipart: dict[str, Scalar | Part | list[Scalar | Part]] | None = None
    body: str | None = None
    body_base64: str | None = None


class Capture(Spec, frozen=True, kw_only=True):
    """A capture from somewhere other than a JSON body, for which a bare JSONPath is enough."""

    header: str | None = None
    cookie: str | None = None
    css: str | None = None
    attr: str | None = None
    regex: str | None = None
    """Group 1, in the body; beside `header` or `css`, in what that found."""
    unquote: bool = False
    """Percent-decode it, as a value taken from a URL needs: a path or a query encodes it again."""


class Expect(Spec, frozen=True, kw_only=True):
    status: Expected | list[Expected] | None = None
    check: str | None = None


class Until(Spec, frozen=True, kw_only=True):
    check: str
    within: Duration = "10s"


class Listen(Spec, frozen=True, kw_only=True):
    sse: str | None = None
    websocket: str | None = None
    headers: Fields = {}
    send: list[Any] = []
    """WebSocket messages sent once it opens, such as a subscription."""


class Step(Spec, frozen=True, kw_only=True):
    id: StepId
    principal: str | None = msgspec.field(default=None, name="as")
    note: str | None = None
    request: Request | None = None
    retry_of: str | None = None
    together: list["Step"] = []
    listen: Listen | None = None
    seed: str | None = None
    tool: str | None = None
    until: Until | None = None
    while_captured: str | None = None
    limit: Positive | None = None
    expect: Expected | list[Expected] | Expect | None = None
    capture: dict[Name, str | Capture] = {}
    timeout: Duration = "30s"
    domains: dict[str, list[Any]] = {}

    @property
    def kind(self) -> StepKind:
        kinds: tuple[StepKind, ...] = ("request", "retry_of", "together", "listen", "seed", "tool")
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


class DependencyCall(Spec, frozen=True, kw_only=True):
    dependency: str
    path: str | None = None
    occurrence: Positive | Annotated[list[Positive], msgspec.Meta(min_length=1)] = 1

    @property
    def occurrences(self) -> list[int]:
        return self.occurrence if isinstance(self.occurrence, list) else [self.occurrence]


class Fault(Spec, frozen=True, kw_only=True):
    kind: FaultKind
    at: str | DependencyCall
    duration: Duration | None = msgspec.field(default=None, name="for")
    confirm: str | None = None
    after_bytes: Annotated[int, msgspec.Meta(ge=0)] | None = None
    after: str | None = None
    status: Status | None = None
    service: str | None = None

    @property
    def firings(self) -> int:
        """How many `fault.fired` events show that it fired in full."""
        return len(set(self.at.occurrences)) if isinstance(self.at, DependencyCall) else 1


class Assertion(Spec, frozen=True, kw_only=True):
    id: Name
    kind: AssertionKind = "product"
    note: str | None = None
    observe: str
    equals: Any | UnsetType = UNSET
    one_of: list[Any] | UnsetType = UNSET
    at_most: int | float | str | UnsetType = UNSET
    at_least: int | float | str | UnsetType = UNSET
    may_be_empty: bool = False

    @property
    def expected(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in COMPARISONS if getattr(self, key) is not UNSET}


class Need(Spec, frozen=True, kw_only=True):
    """A value that a draft could not supply."""

    name: str
    reason: str = ""


class Recipe(Spec, frozen=True, kw_only=True):
    format: Literal[1]
    title: str = ""
    imported_base: str | None = None
    """The id of a base imported from real data, which the set-up starts from."""
    needs: list[str | Need] = []
    principals: dict[Name, Principal] = {}
    setup: list[Step] = []
    steps: list[Step]
    faults: list[Fault] = []
    assertions: list[Assertion] = []
    settle: Duration | None = None


def flatten(steps: Iterable[Step]) -> Iterator[Step]:
    """The steps in written order, with each `together` replaced by its members."""
    for step in steps:
        yield from step.together or (step,)


def cel_in(recipe: Recipe) -> set[str]:
    """Every expression that is evaluated from the first step on."""
    found = {assertion.observe for assertion in recipe.assertions} | {fault.confirm for fault in recipe.faults}
    for step in flatten(recipe.steps):
        found |= {step.expected_check, step.until.check if step.until else None}
    return {expression for expression in found if expression}


def reads_log(recipe: Recipe) -> bool:
    return any(root in ("log", "logs") for expression in cel_in(recipe) for root, _ in reads(expression))
