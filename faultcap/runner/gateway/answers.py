"""What the caller of a run brings to its gateway: fixtures, approvals, and the record of live writes."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import msgspec

from faultcap.importers.types import Exchange
from faultcap.runner.gateway.arguments import without_volatile
from faultcap.runner.gateway.calls import Answer
from faultcap.spec.fixtures import Fixture, args_hash
from faultcap.spec.journal import DependencyAccess, FixtureCreated, Journal
from faultcap.spec.result import Requirement
from faultcap.spec.target import Target

Scope = Literal["project", "earlier_run", "branch", "replay"]
"""From the widest to the narrowest."""
UNDECLARED_HOST = "went to no dependency's `hosts` or `url`"
NEIGHBOURS = 200
"""How many fixtures are compared with a call that missed, so that a miss costs the same among any number."""


class Offer(msgspec.Struct, frozen=True):
    """A fixture that a run may use."""

    fixture: Fixture
    id: str | None = None
    scope: Scope = "project"


class Taken(msgspec.Struct):
    """The fixtures that a file gave."""

    fixtures: list[Fixture] = []
    skipped: Counter[str] = msgspec.field(default_factory=Counter)
    """How many calls gave no fixture, by reason."""
    exchanges: Sequence[Exchange] = ()
    journals: Sequence[Journal] = ()
    """What they were taken from, which shows secrets that a fixture only repeats."""

    def nothing_taken(self, how_to_name_the_tool: str) -> str:
        reasons = [f"{count} {reason}." for reason, count in self.skipped.items()]
        if UNDECLARED_HOST in self.skipped:
            reasons.append(f"To say which dependency was recorded, {how_to_name_the_tool}.")
        return " ".join(["It holds no HTTP call that gives a dependency's answer.", *reasons])


class FixtureSource(Protocol):
    """Both methods are called from the gateway's threads."""

    def offers(self, tool: str, args_hash: str) -> Sequence[Offer]: ...

    def neighbours(self, tool: str, args: dict[str, Any]) -> Sequence[Offer]:
        """Some of the tool's fixtures, the likeliest to resemble this call among them."""


class FixtureIndex:
    def __init__(self, fixtures: Iterable[Fixture] = (), target: Target | None = None) -> None:
        self._by_hash: dict[tuple[str, str], list[Offer]] = defaultdict(list)
        self._by_path: dict[tuple[str, str | None], list[Offer]] = defaultdict(list)
        for fixture in fixtures:
            offer = Offer(fixture)
            self._by_hash[fixture.tool, hash_in(target, fixture)].append(offer)
            self._by_path[fixture.tool, None].append(offer)
            if fixture.args:
                self._by_path[fixture.tool, fixture.args.path].append(offer)

    def offers(self, tool: str, args_hash: str) -> Sequence[Offer]:
        return self._by_hash.get((tool, args_hash), ())

    def neighbours(self, tool: str, args: dict[str, Any]) -> Sequence[Offer]:
        return (self._by_path.get((tool, args.get("path"))) or self._by_path.get((tool, None), []))[:NEIGHBOURS]


def hash_in(target: Target | None, fixture: Fixture) -> str:
    """The hash of the call that a fixture answers, with the target's volatile arguments left out."""
    dependency = target.dependencies.get(fixture.tool) if target else None
    if fixture.args and dependency and dependency.volatile:
        return args_hash(without_volatile(fixture.args.plain(), dependency.volatile))
    return fixture.stated_hash


class Intent(msgspec.Struct, frozen=True, kw_only=True):
    """A live write, noted before it is sent. Without an `answer`, nobody knows whether it arrived."""

    tool: str
    args: dict[str, Any]
    args_hash: str
    occurrence: int
    in_setup: bool
    answer: Answer | None = None
    evidence: dict[str, str] = {}

    @property
    def key(self) -> str:
        return f"{self.tool} {self.args_hash} {self.occurrence} {'setup' if self.in_setup else 'steps'}"


class Intents(Protocol):
    """The live writes of every attempt and repetition of one run."""

    def made(self, tool: str) -> Sequence[Intent]: ...

    def begin(self, intent: Intent) -> bool:
        """Keep it for good before returning. False if it is there already, and so must not be sent."""

    def finish(self, intent: Intent) -> None: ...


class IntentsInMemory:
    def __init__(self) -> None:
        self._intents: dict[str, Intent] = {}
        self._lock = threading.Lock()

    def made(self, tool: str) -> Sequence[Intent]:
        with self._lock:
            return [intent for intent in self._intents.values() if intent.tool == tool]

    def begin(self, intent: Intent) -> bool:
        with self._lock:
            return self._intents.setdefault(intent.key, intent) is intent

    def finish(self, intent: Intent) -> None:
        with self._lock:
            self._intents[intent.key] = intent


@dataclass(frozen=True)
class Answers:
    fixtures: FixtureSource = field(default_factory=FixtureIndex)
    approvals: Mapping[str, str] = field(default_factory=dict)
    """Who approved live calls, by dependency."""
    intents: Intents = field(default_factory=IntentsInMemory)
    created: Sequence[FixtureCreated] = ()
    """The fixtures that answered this run's earlier attempts, for its journal."""
    answered: Sequence[Requirement] = ()
    """The calls at which those attempts paused."""
    approved_calls: Mapping[tuple[str, str, int], str] = field(default_factory=dict)
    """Who let one of those calls go live, by its tool, `args_hash` and occurrence."""


def destinations(target: Target, answers: Answers | None = None) -> dict[str, DependencyAccess]:
    """What a run may reach, for its manifest."""
    answers = answers or Answers()
    approvals = {tool: approver for (tool, _, _), approver in answers.approved_calls.items()} | dict(answers.approvals)
    return {
        name: DependencyAccess(
            dependency.mode, dependency.effect, dependency.hosts, dependency.url, approvals.get(name)
        )
        for name, dependency in target.dependencies.items()
    }
