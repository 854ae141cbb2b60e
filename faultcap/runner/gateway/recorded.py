"""Turns answers that were really given, in a recording or in an earlier run, into fixtures."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

import msgspec

from faultcap.importers.types import Exchange
from faultcap.privacy.cases import sanitize_case
from faultcap.privacy.recordings import sanitize_exchange
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.runner.gateway.answers import UNDECLARED_HOST, Taken
from faultcap.runner.gateway.arguments import Bindings, literal_args, parsed, without_volatile
from faultcap.runner.gateway.calls import Call, of_answer
from faultcap.runner.gateway.patterns import dependency_at
from faultcap.spec.common import Headers
from faultcap.spec.fixtures import TYPED, Args, Fixture, args_hash
from faultcap.spec.journal import Body, Effect, EffectAnswered, FixtureUsed, Journal, PhaseStarted
from faultcap.spec.recipe import Recipe
from faultcap.spec.rules.targets import check_output
from faultcap.spec.target import Dependency, Respond, Target

NOT_REPLAYED = ("date", "set-cookie")
"""A stale date misleads a cache, and a cookie is a credential."""


def from_recording(exchanges: Sequence[Exchange], source: str, target: Target, tool: str | None = None) -> Taken:
    """Each exchange goes to the dependency that declares its host or URL. `tool` takes those that none declares."""
    taken, asked = Taken(exchanges=exchanges), Counter[tuple[str, str]]()
    for number, exchange in enumerate(exchanges, 1):
        call = _call_of(exchange, target, tool)
        if call is None:
            taken.skipped[UNDECLARED_HOST] += 1
            continue
        if exchange.response is None or exchange.request.body.missing:
            taken.skipped["had no answer, or a request body that was not kept"] += 1
            continue
        dependency = target.dependencies[call.dependency]
        args = without_volatile(literal_args(call), dependency.volatile)
        # Counted even if it is then skipped, so that a later answer never moves up into its place.
        asked[key := (call.dependency, args_hash(args))] += 1
        response = exchange.response
        output = _output(response.status, response.headers, response.body, Bindings())
        if output is None:
            taken.skipped["had an answer that was not kept whole, or cannot be sent"] += 1
            continue
        evidence = {"provenance": "recorded", "source": f"{source}, entry {number}", "occurrence": asked[key]}
        taken.fixtures.append(_fixture(call.dependency, dependency, args, output, **evidence))
    return taken


def _call_of(exchange: Exchange, target: Target, tool: str | None) -> Call | None:
    request = exchange.request
    url = urlsplit(request.url)
    name, path = dependency_at(url.netloc, target.dependencies) or tool, url.path
    for candidate, dependency in sorted(target.dependencies.items(), key=lambda entry: len(entry[1].url or "")):
        declared = urlsplit(dependency.url or "")
        prefix = declared.path.rstrip("/")
        if declared.netloc.lower() == url.netloc.lower() != "" and f"{url.path}/".startswith(f"{prefix}/"):
            name, path = candidate, url.path.removeprefix(prefix)
    if name is None or name != (tool or name):
        return None
    return Call(
        dependency=name,
        method=request.method,
        path=path or "/",
        query_string=url.query,
        headers=request.headers,
        body=request.body.data,
    )


def from_journal(journal: Journal, source: str, target: Target) -> Taken:
    """The answers of an earlier run. One that was supplied keeps its provenance: a replay makes it no stronger."""
    taken = Taken(journals=[journal])
    for _, fixture in answers_in(journal, source, target, taken.skipped):
        taken.fixtures.append(fixture)
    return taken


def answers_in(
    journal: Journal, source: str, target: Target, skipped: Counter[str], *, live_as_recorded: bool = True
) -> Iterator[tuple[FixtureUsed | None, Fixture]]:
    """Each answered call as a fixture, beside the event that says where its answer came from."""
    answers = {event.cause: event for event in journal.of(EffectAnswered)}
    uses = {event.cause: event for event in journal.of(FixtureUsed)}
    bindings, asked, in_setup = Bindings(), Counter[tuple[str, str]](), True
    for event in journal.events:
        bindings.learn([event])
        if isinstance(event, PhaseStarted) and event.phase == "steps":
            asked, in_setup = Counter(), False
        if not isinstance(event, Effect) or event.dependency not in target.dependencies:
            continue
        answer, use = answers.get(event.seq), uses.get(event.seq)
        if answer is None or (use is None and answer.source != "sandbox"):
            skipped["were answered by a fault, a repeated key or nothing"] += 1
            continue
        dependency = target.dependencies[event.dependency]
        args, _ = bindings.abstract_args(without_volatile(_args_of(event), dependency.volatile))
        asked[key := (event.dependency, args_hash(args))] += 1
        output = _output(answer.status, answer.headers, answer.body, bindings)
        if output is None or event.body.missing:
            skipped["had a body that was not kept whole"] += 1
            continue
        if use is None:
            evidence = {"provenance": "simulator", "simulator": "sandbox", "simulator_version": journal.versions.runner}
        elif use.provenance in (*TYPED, "recorded") or not live_as_recorded:
            evidence = {"provenance": use.provenance, **use.evidence}
        else:
            evidence = {**use.evidence, "provenance": "recorded", "source": f"{source}, event {answer.seq}"}
        place = {"occurrence": asked[key], "phase": "setup" if in_setup else None}
        yield use, _fixture(event.dependency, dependency, args, output, **evidence, **place)


def _args_of(effect: Effect) -> dict[str, Any]:
    call = Call(
        dependency=effect.dependency,
        method=effect.method,
        path=effect.path,
        headers=effect.headers,
        body=effect.body.data,
    )
    return literal_args(call) | {"query": effect.query}


def _output(status: int, headers: Headers, body: Body, bindings: Bindings) -> Respond | None:
    if body.missing or not 200 <= status <= 599:
        return None
    kept = {
        name: ", ".join(values) for name, values in of_answer(headers, body.data).items() if name not in NOT_REPLAYED
    }
    written: dict[str, Any] = {"headers": kept}
    if body.base64:
        written["body_base64"] = body.text
    elif re.search(r"[/+]json\b", kept.get("content-type", "")) and _survives_parsing(body):
        written["json"] = parsed(body.data)
    elif body.text:
        written["body"] = body.text
    for key in written.keys() - {"body_base64"}:
        written[key] = bindings.abstract(written[key], escape=True)[0]
    output = Respond(status=status, **written)
    return None if any(check_output(output)) else output


def _survives_parsing(body: Body) -> bool:
    """Whether only spacing changes when it is parsed and written again: 1.10 and a repeated key do not."""
    value = parsed(body.data)
    return isinstance(value, dict | list) and msgspec.json.encode(value) == msgspec.json.format(body.data, indent=-1)


def _fixture(tool: str, dependency: Dependency, args: dict[str, Any], output: Respond, **fields: Any) -> Fixture:
    return Fixture(
        tool=tool,
        args=Args(**args),
        output=output,
        schema_version=dependency.schema_version,
        implementation_version=dependency.implementation_version,
        **fields,
    ).witnessed()


def sanitized(taken: Taken, sanitizer: Sanitizer) -> list[Fixture]:
    """Each still answers its call: arguments that had to change give way to their hash."""
    for exchange in taken.exchanges:
        sanitize_exchange(sanitizer, exchange)
    _, cleaned, _ = sanitize_case(sanitizer, Recipe(format=1, steps=[]), taken.fixtures, taken.journals)
    return [
        new if new.args == old.args else msgspec.structs.replace(new, args=None, args_hash=old.stated_hash).witnessed()
        for old, new in zip(taken.fixtures, cleaned, strict=True)
    ]
