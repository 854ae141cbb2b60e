"""Which fixture answers a call, with what the run has captured so far, and why the nearest ones do not."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, get_args

import msgspec

from faultcap.runner.gateway.answers import FixtureSource, Offer, Scope
from faultcap.runner.gateway.arguments import Bindings, form_fields, literal_args, without_volatile
from faultcap.runner.gateway.calls import Call, Unanswered
from faultcap.runner.recorder import Recorder
from faultcap.spec.fixtures import Fixture, args_hash
from faultcap.spec.journal import AnyEvent, FixtureRequired, FixtureUsed, StepFinished, StepStarted
from faultcap.spec.result import Requirement
from faultcap.spec.target import Dependency

NEAREST_SHOWN = 3
DIFFERENCES_SHOWN = 10
SCOPES = get_args(Scope)


class Question(msgspec.Struct, frozen=True, kw_only=True):
    """A call, as fixtures are matched to it."""

    tool: str
    dependency: Dependency
    args: dict[str, Any]
    args_hash: str
    occurrence: int
    in_setup: bool = False


class Difference(msgspec.Struct, frozen=True):
    """A side on which the field is absent is left out."""

    field: str
    fixture: Any = msgspec.UNSET
    call: Any = msgspec.UNSET


def choose(offers: Iterable[Offer], question: Question) -> Offer | None:
    """The narrowest of the fixtures for these arguments that applies. Raises Unanswered on a tie."""
    fitting = [offer for offer in offers if not any(_scope_differences(offer.fixture, question))]
    if not fitting:
        return None
    narrowest = max(map(_narrowness, fitting))
    first, *rivals = (offer for offer in fitting if _narrowness(offer) == narrowest)
    if any(not _same(rival.fixture.output, first.fixture.output) for rival in rivals):
        ids = ", ".join(offer.id for offer in (first, *rivals) if offer.id)
        raise Unanswered(
            f"{len(rivals) + 1} fixtures{f' ({ids})' if ids else ''} with different outputs tie for the call to "
            f"{question.tool} with {question.args_hash}. Keep one, or give each its `occurrence`."
        )
    return first


def _narrowness(offer: Offer) -> tuple[int, ...]:
    fixture = offer.fixture
    return (
        SCOPES.index(offer.scope),
        fixture.schema_version is not None,
        fixture.implementation_version is not None,
        fixture.side_effect_class is not None,
        len(fixture.metadata),
        fixture.phase is not None,
        fixture.occurrence is not None,
    )


def _scope_differences(fixture: Fixture, question: Question) -> Iterator[Difference]:
    dependency = question.dependency
    stated = [
        ("schema_version", fixture.schema_version, dependency.schema_version),
        ("implementation_version", fixture.implementation_version, dependency.implementation_version),
        ("side_effect_class", fixture.side_effect_class, dependency.effect),
        ("phase", fixture.phase, "setup" if question.in_setup else "steps"),
        ("occurrence", fixture.occurrence, question.occurrence),
        *((f"metadata.{name}", value, dependency.metadata.get(name)) for name, value in fixture.metadata.items()),
    ]
    if dependency.mode == "recorded_only":
        stated.append(("provenance", fixture.provenance, "recorded"))
    for field, wanted, actual in stated:
        if wanted is not None and wanted != actual:
            yield Difference(field, wanted, actual)


def nearest(offers: Iterable[Offer], question: Question) -> list[dict[str, Any]]:
    """The fixtures that came closest to a call that missed, each with the fields that differ."""
    compared = []
    for offer in offers:
        fixture = offer.fixture
        if fixture.args:
            found = differences(without_volatile(fixture.args.plain(), question.dependency.volatile), question.args)
        elif fixture.args_hash != question.args_hash:
            found = [Difference("args_hash", fixture.args_hash, question.args_hash)]
        else:
            found = []
        wholly = {difference.field for difference in found} & {"method", "path", "body", "args_hash"}
        distance = (bool(wholly - {"body"}), len(wholly), len(found), -(fixture.occurrence or 0))
        if found := [*found, *_scope_differences(fixture, question)]:
            compared.append((distance, offer, found))
    compared.sort(key=lambda entry: entry[0])
    described = (_describe(offer, found) for _, offer, found in compared)
    shown: list[dict[str, Any]] = []
    while len(shown) < NEAREST_SHOWN and (entry := next(described, None)):
        if entry not in shown:
            shown.append(entry)
    return shown


def _describe(offer: Offer, found: Sequence[Difference]) -> dict[str, Any]:
    return {
        "fixture": offer.id,
        "args_hash": offer.fixture.stated_hash,
        "provenance": offer.fixture.provenance,
        "field": found[0].field,
        "differences": msgspec.to_builtins(found[:DIFFERENCES_SHOWN]),
    }


def unstable_call(answered: Sequence[Requirement], events: Sequence[AnyEvent]) -> str | None:
    """Why no fixture can help, if a resumed run missed in place of a call that it has already had answered."""
    asked = {(event.tool, event.args_hash) for event in events if isinstance(event, FixtureUsed | FixtureRequired)}
    miss = next((event for event in events if isinstance(event, FixtureRequired)), None)
    for earlier in answered:
        if miss and earlier.tool == miss.tool and (earlier.tool, earlier.args_hash) not in asked:
            fields = ", ".join(found.field for found in differences(earlier.args, miss.args)[:DIFFERENCES_SHOWN])
            return (
                f"The call to {miss.tool} was answered, but it differs in {fields} now that the run has resumed. "
                "Capture that value in the recipe, or list it under the dependency's `volatile`."
            )
    return None


def differences(fixture: dict[str, Any], call: dict[str, Any]) -> list[Difference]:
    """Where two `args` differ. A field is named as `volatile` would name it, less the leading `$.`."""
    return [found for key in call for found in _differences(key, fixture.get(key), call[key])]


def _differences(field: str, fixture: Any, call: Any) -> Iterator[Difference]:
    if _same(fixture, call):
        return
    if field == "body" and (ours := form_fields(fixture)) and (theirs := form_fields(call)) and ours != theirs:
        fixture, call = ours, theirs
    if isinstance(fixture, dict) and isinstance(call, dict):
        for key in fixture | call:
            member = f".{key}" if key.isidentifier() else f"[{msgspec.json.encode(key).decode()}]"
            yield from _differences(field + member, fixture.get(key, msgspec.UNSET), call.get(key, msgspec.UNSET))
    elif isinstance(fixture, list) and isinstance(call, list) and len(fixture) == len(call) and "query" not in field:
        for index, pair in enumerate(zip(fixture, call, strict=True)):
            yield from _differences(f"{field}[{index}]", *pair)
    elif not ({type(fixture), type(call)} == {int, float} and fixture == call):
        yield Difference(field, fixture, call)


def _same(one: Any, other: Any) -> bool:
    # Compared as JSON, since Python holds `true` equal to 1.
    return one == other and msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")


CAPTURE_GRACE = 0.05
CAN_MISS = ("sandbox", "recorded_only", "pause_for_fixture")


class Asked(NamedTuple):
    question: Question
    offers: list[Offer]
    """The fixtures for its arguments, whether or not their scope fits."""
    values: dict[str, Any]
    """What the placeholders in an answer stand for."""


class Asker:
    def __init__(self, recorder: Recorder, fixtures: FixtureSource) -> None:
        self._recorder = recorder
        self._fixtures = fixtures
        self._lock = threading.Lock()
        self._bindings = Bindings()
        self._events_read = 0
        self._in_a_step = False
        self._in_setup = True
        self._asked: Counter[tuple[str, str]] = Counter()

    def leave_setup(self) -> None:
        with self._lock:
            self._asked.clear()
            self._in_setup = False

    def ask(self, call: Call, dependency: Dependency) -> Asked:
        tool, literal = call.dependency, without_volatile(literal_args(call), dependency.volatile)
        args, digest, offers, used = self._look_up(tool, literal)
        if not offers and self._in_a_step and dependency.mode in CAN_MISS:
            # A worker can use an id in the instant between the answer that gave it and the capture that names it.
            time.sleep(CAPTURE_GRACE)
            args, digest, offers, used = self._look_up(tool, literal)
        with self._lock:
            self._asked[tool, digest] += 1
            question = Question(
                tool=tool,
                dependency=dependency,
                args=args,
                args_hash=digest,
                occurrence=self._asked[tool, digest],
                in_setup=self._in_setup,
            )
            return Asked(question, offers, self._bindings.values | used)

    def _look_up(self, tool: str, literal: dict[str, Any]) -> tuple[dict[str, Any], str, list[Offer], dict[str, Any]]:
        self._catch_up()
        args, used = self._bindings.abstract_args(literal)
        digest = args_hash(args)
        offers = [*self._fixtures.offers(tool, digest)]
        if used:
            # A recording knows no captures, so it holds the value where this run has a placeholder.
            offers += self._fixtures.offers(tool, args_hash(literal))
        return args, digest, offers, used

    def _catch_up(self) -> None:
        with self._lock:
            unread = self._recorder.events[self._events_read :]
            self._events_read += len(unread)
            self._bindings.learn(unread)
            for event in unread:
                if isinstance(event, (StepStarted, StepFinished)):
                    self._in_a_step = isinstance(event, StepStarted)
