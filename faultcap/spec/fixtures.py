"""Fixtures: answers to a dependency's calls, each with the evidence of where it came from."""

import hashlib
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
import rfc8785

from faultcap.spec.common import Name, Positive, Scalar, Spec, version_of
from faultcap.spec.content import Address, Data, Holds, Plain, Prose
from faultcap.spec.placeholders import as_text
from faultcap.spec.problem import Location, Problem
from faultcap.spec.result import Provenance
from faultcap.spec.rules.targets import check_output
from faultcap.spec.target import Respond, SideEffectClass

Digest = Annotated[str, msgspec.Meta(pattern=r"^sha256:[0-9a-f]{64}$"), Holds.NOTHING]

EVIDENCE: dict[Provenance, tuple[str, ...]] = {
    "recorded": ("source",),
    "analyst_fixture": ("author", "basis"),
    "ai_fixture": ("model",),
    "simulator": ("simulator", "simulator_version"),
    "live_readonly": ("fetched_at",),
    "live_explicit": ("approved_by",),
}
"""The fields that each provenance needs."""

STRENGTH: dict[Provenance, str] = {
    "recorded": "Strongest: the dependency really gave this answer.",
    "analyst_fixture": "As strong as its basis.",
    "ai_fixture": "For exploring, and weak for a final claim.",
    "simulator": "As strong as the simulator is faithful.",
    "live_readonly": "Real when it was fetched, and may have drifted since.",
    "live_explicit": "Real, and high risk: an approved call that may have changed something.",
}

TYPED: tuple[Provenance, ...] = ("analyst_fixture", "ai_fixture", "simulator")
"""What anyone may claim for output that they supply. The others are given only to what Faultcap saw."""

EXACT_INTEGERS = 2**53


class Args(Spec, frozen=True, kw_only=True):
    """A call as people write it."""

    method: Plain[str] = "GET"
    path: Address[str] = "/"
    query: Data[dict[str, Scalar | list[Scalar]]] = {}
    body: Annotated[Any, Holds.CALL_BODY] = None

    def plain(self) -> dict[str, Any]:
        """The form that is hashed."""
        query = {
            name: [as_text(value) for value in (values if isinstance(values, list) else [values])]
            for name, values in self.query.items()
        }
        return {"method": self.method.upper(), "path": self.path, "query": query, "body": self.body}


class Fixture(Spec, frozen=True, kw_only=True):
    tool: Name
    args: Args | None = None
    args_hash: Digest | None = None
    output: Respond
    provenance: Provenance

    author: Plain[str] = ""
    basis: Prose[str] = ""
    model: Plain[str] = ""
    simulator: Plain[str] = ""
    simulator_version: Plain[str] = ""
    source: Plain[str] = ""
    """The journal event, or the entry of a recording, that a `recorded` answer was taken from."""
    fetched_at: Plain[str] = ""
    approved_by: Plain[str] = ""
    witness: Digest | None = None
    """Ties an answer that Faultcap saw to its call and its evidence, so that an edit cannot keep the provenance."""

    occurrence: Positive | None = None
    """Which of the calls with these arguments it answers, from 1. Without it, every one."""
    phase: Literal["setup"] | None = None
    schema_version: Plain[str | None] = None
    implementation_version: Plain[str | None] = None
    side_effect_class: SideEffectClass | None = None
    metadata: Plain[dict[str, str]] = {}

    @property
    def evidence(self) -> dict[str, str]:
        return {name: value for names in EVIDENCE.values() for name in names if (value := getattr(self, name))}

    @property
    def stated_hash(self) -> str:
        return self.args_hash or args_hash((self.args or Args()).plain())

    def witnessed(self) -> "Fixture":
        """This fixture, vouched for as it now stands. Only for output that was seen, never for typed output."""
        witness = version_of([self.tool, self.stated_hash, self.output, self.provenance, self.evidence])
        return msgspec.structs.replace(self, witness=None if self.provenance in TYPED else witness)


class FixturesFile(Spec, frozen=True, kw_only=True):
    format: Literal[1]
    fixtures: list[Fixture]


def args_hash(args: dict[str, Any]) -> str:
    try:
        canonical = rfc8785.dumps(args)
    except rfc8785.IntegerDomainError:
        canonical = rfc8785.dumps(_with_long_integers_as_text(args))
    return "sha256:" + hashlib.sha256(canonical).hexdigest()


def _with_long_integers_as_text(value: Any) -> Any:
    # RFC 8785 has only doubles, in which two neighbouring 64-bit ids would be the same call.
    if isinstance(value, dict):
        return {key: _with_long_integers_as_text(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_with_long_integers_as_text(member) for member in value]
    if isinstance(value, int) and abs(value) >= EXACT_INTEGERS:
        return {"$integer": str(value)}
    return value


def explain(difference: dict[str, Any]) -> str:
    """One of the `differences` of a requirement's `nearest` fixture, as a sentence without its full stop."""

    def side(name: str) -> str:
        if name not in difference:
            return "absent"
        text = msgspec.json.format(msgspec.json.encode(difference[name]), indent=0).decode()
        return text if len(text) <= 200 else text[:199] + "…"

    return f"{difference['field']} is {side('fixture')} in the fixture and {side('call')} in this call"


def check_file(file: FixturesFile) -> Iterator[Problem]:
    for index, fixture in enumerate(file.fixtures):
        yield from check_fixture(fixture, ("fixtures", index))


def check_fixture(fixture: Fixture, at: Location = ()) -> Iterator[Problem]:
    if fixture.args is None and fixture.args_hash is None:
        yield Problem(at, "say which call this answers: give `args_hash` as the requirement shows it, or `args`.")
    elif fixture.args and fixture.args_hash and fixture.args_hash != args_hash(fixture.args.plain()):
        yield Problem((*at, "args_hash"), "this is not the hash of `args`. Keep one of the two.")
    yield from check_output(fixture.output, (*at, "output"))
    if fixture.provenance not in TYPED and fixture.witness != fixture.witnessed().witness:
        yield Problem((*at, "provenance"), unseen_claim(fixture.provenance))
    elif missing := [name for name in EVIDENCE[fixture.provenance] if not getattr(fixture, name).strip()]:
        needed = " and ".join(f"`{name}`" for name in missing)
        yield Problem((*at, "provenance"), f"{fixture.provenance} needs {needed} as its evidence.")


def unseen_claim(provenance: Provenance) -> str:
    return (
        f"{provenance} is only for an unchanged answer that Faultcap saw. "
        f"For output that was typed or edited, choose one of: {', '.join(TYPED)}."
    )
