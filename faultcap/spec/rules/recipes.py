"""What a recipe must satisfy beyond its shape."""

import re
from collections.abc import Iterable
from typing import Any

from faultcap.limits import limit, setting
from faultcap.spec import placeholders
from faultcap.spec.cel import expressions
from faultcap.spec.common import span
from faultcap.spec.files.shapes import suggest
from faultcap.spec.problem import Location, Problem
from faultcap.spec.recipe import (
    BODY_KEYS,
    COMPARISONS,
    Assertion,
    Capture,
    Listen,
    Part,
    Recipe,
    Request,
    Step,
    flatten,
    interleaved,
)
from faultcap.spec.rules.checks import (
    Problems,
    check_base64,
    check_cel,
    check_headers,
    check_jsonpath,
    check_known,
    check_one_of,
    check_path,
)
from faultcap.spec.rules.faults import check_faults
from faultcap.spec.rules.seeds import check_arguments
from faultcap.spec.target import Target

FURTHEST_ADVANCE = "36500d"


def check_recipe(recipe: Recipe, target: Target | None = None) -> Problems:
    """Without a target, names of its seeds, tools, services and dependencies are taken on trust."""
    if sum(1 for _ in flatten([*recipe.setup, *recipe.steps])) > limit("steps"):
        yield Problem(("steps",), f"a recipe may have {limit('steps'):,} steps at most ({setting('steps')}).")
    needed = {need if isinstance(need, str) else need.name for need in recipe.needs}
    scope = StepRules(target, principals=recipe.principals, captured=needed)
    yield from scope.steps(recipe.setup, ("setup",))
    yield from scope.steps(recipe.steps, ("steps",))
    for index, step in enumerate(recipe.setup):
        if any(member.unlike for member in flatten([step])):
            yield Problem(("setup", index), "`unlike` applies to the steps that are measured. Use `expect` here.")
    for name, principal in recipe.principals.items():
        yield from scope.placeholders(principal, ("principals", name))
        yield from check_headers(dict(principal.headers), ("principals", name, "headers"))
    yield from check_faults(recipe, target)
    yield from _orders(recipe, target)
    yield from _clock(recipe)
    for name in recipe.data:
        yield from check_known(name, target.databases if target else recipe.data, "database", ("data", name))
    seen: set[str] = set()
    for index, assertion in enumerate(recipe.assertions):
        if assertion.id in seen:
            yield Problem(("assertions", index, "id"), f"two assertions are called {assertion.id!r}. Rename one.")
        seen.add(assertion.id)
        yield from _assertion(assertion, ("assertions", index))
        yield from scope.placeholders(assertion.expected, ("assertions", index))


class StepRules:
    """Checks steps in order, since each may use only what earlier ones made."""

    def __init__(self, target: Target | None, *, principals: Iterable[str], captured: Iterable[str] = ()) -> None:
        self.target = target
        self.principals = set(principals)
        self.names = {"url", *captured}
        self.any_capture = False
        """A seed may capture names that only running it shows."""
        self.ids: set[str] = set()
        self.requests: set[str] = set()

    def steps(self, steps: list[Step], at: Location) -> Problems:
        self.requests = set()
        for index, step in enumerate(steps):
            yield from self._step(step, (*at, index))
            for member in flatten([step]):
                self.names.update(member.capture)
                if member.kind in ("request", "retry_of"):
                    self.requests.add(member.id)

    def placeholders(self, value: Any, at: Location) -> Problems:
        for location, name in placeholders.located(value, at):
            prefix, _, rest = name.partition(".")
            if prefix == "dependencies" and rest:
                if self.target:
                    yield from check_known(rest, self.target.dependencies, "dependency", location)
            elif name not in self.names and not re.fullmatch(self._open_names, name):
                advice = suggest(name, [*sorted(self.names), "fresh.NAME"])
                yield Problem(
                    location, f"no earlier step captures ${{{name[:60]}}}. {advice} For a literal ${{, write $${{."
                )

    @property
    def _open_names(self) -> str:
        return r"(fresh\.)?[\w-]+" if self.any_capture else r"fresh\.[\w-]+"

    def _step(self, step: Step, at: Location) -> Problems:
        if expressions.KEYWORDS.fullmatch(step.id):
            yield Problem((*at, "id"), f"{step.id!r} is a CEL keyword, so no assertion could name it. Rename it.")
        if step.id in self.ids:
            yield Problem((*at, "id"), f"two steps are called {step.id!r}. Rename one.")
        self.ids.add(step.id)
        actions = [
            key
            for key in ("request", "retry_of", "together", "listen", "seed", "tool", "advance")
            if getattr(step, key)
        ]
        if len(actions) > 1:
            yield Problem((*at, actions[1]), f"{actions[0]} and {actions[1]} cannot go together. Make two steps.")
        if not actions and not step.until:
            yield Problem(at, "a step needs one of: request, retry_of, together, listen, until, seed, tool, advance.")
        if step.seed:
            yield from self.placeholders(step.arguments, (*at, "with"))
            self.any_capture = True
            self.principals.update([step.principal] if step.principal else [])
        elif step.arguments:
            yield Problem((*at, "with"), "`with` gives a seed its arguments. Move it to a step that runs one.")
        yield from check_known(step.principal, self.principals, "principal", (*at, "as"))
        yield from check_known(step.retry_of, self.requests, "earlier request", (*at, "retry_of"))
        if self.target:
            yield from check_known(step.seed, self.target.seeds, "seed", (*at, "seed"))
            if step.seed and step.seed in self.target.seeds:
                yield from check_arguments(step.seed, self.target.seeds[step.seed], step.arguments, at)
            yield from check_known(step.tool, self.target.tools, "tool", (*at, "tool"))
        yield from self._answer_keys(step, at)
        if step.request:
            yield from self._request(step.request, (*at, "request"))
        if step.listen:
            yield from self._listen(step.listen, (*at, "listen"))
        for index, member in enumerate(step.together):
            if member.kind not in ("request", "retry_of") or member.until or member.while_captured:
                yield Problem((*at, "together", index), "together holds only single requests. Move this step out.")
            yield from self._step(member, (*at, "together", index))

    def _answer_keys(self, step: Step, at: Location) -> Problems:
        if step.kind not in ("request", "retry_of"):
            waits = ["until"] if step.kind != "until" else []
            for key in ("expect", "unlike", "capture", "while_captured", "domains", *waits):
                if getattr(step, key):
                    yield Problem((*at, key), f"{key} applies to a request. Move it to a step that sends one.")
        if (step.while_captured is None) != (step.limit is None):
            yield Problem(at, "while_captured and limit go together. Give both.")
        if step.while_captured:
            if step.until:
                yield Problem((*at, "until"), "until and while_captured cannot go together. Make two steps.")
            self.names.update(step.capture)
            yield from check_known(step.while_captured, self.names, "capture", (*at, "while_captured"))
        yield from check_cel(step.expected_check, (*at, "expect", "check"))
        yield from check_cel(step.until.check if step.until else None, (*at, "until", "check"))
        for name, capture in step.capture.items():
            yield from _capture(name, capture, (*at, "capture", name))
        for path in step.domains:
            yield from check_jsonpath(path, (*at, "domains", path))

    def _request(self, request: Request, at: Location) -> Problems:
        yield from check_path(request.path, (*at, "path"))
        yield from check_one_of(request, BODY_KEYS, at, optional=True)
        yield from check_headers(request.headers, (*at, "headers"))
        yield from self.placeholders(request, at)
        yield from check_base64(request.body_base64, (*at, "body_base64"))
        for name, parts in (request.multipart or {}).items():
            for part in parts if isinstance(parts, list) else [parts]:
                if isinstance(part, Part):
                    yield from check_one_of(part, ("body", "body_base64"), (*at, "multipart", name), optional=True)
                    yield from check_base64(part.body_base64, (*at, "multipart", name))

    def _listen(self, listen: Listen, at: Location) -> Problems:
        yield from check_one_of(listen, ("sse", "websocket"), at)
        yield from check_path(listen.sse or listen.websocket or "", at)
        yield from check_headers(listen.headers, (*at, "headers"))
        yield from self.placeholders(listen, at)
        if listen.sse and listen.send:
            yield Problem((*at, "send"), "only a websocket can send. Remove this.")


def _capture(name: str, capture: str | Capture, at: Location) -> Problems:
    if name == "url":
        yield Problem(at, "${url} is the workspace's address. Give this capture another name.")
    if isinstance(capture, str):
        yield from check_jsonpath(capture, at)
        return
    yield from check_one_of(capture, ("header", "cookie", "css"), at, optional=capture.regex is not None)
    if capture.attr and not capture.css:
        yield Problem((*at, "attr"), "attr goes with css. Add the selector.")
    try:
        if capture.regex is not None and not re.compile(capture.regex).groups:
            yield Problem((*at, "regex"), "the pattern needs a group. Put brackets around the part to capture.")
    except (re.error, RecursionError, OverflowError) as error:
        yield Problem((*at, "regex"), f"this is not a regular expression: {error}.")


def _clock(recipe: Recipe) -> Problems:
    try:
        _ = recipe.starts_at
    except ValueError:
        yield Problem(("clock",), "there is no such date or time.")
    if sum(span(step.advance) for step in (*recipe.setup, *recipe.steps) if step.advance) > span(FURTHEST_ADVANCE):
        yield Problem(("steps",), f"the steps may advance the clock by {FURTHEST_ADVANCE} in all.")


def _orders(recipe: Recipe, target: Target | None) -> Problems:
    for part, steps in (("setup", recipe.setup), ("steps", recipe.steps)):
        for index, step in enumerate(steps):
            at = (part, index, "interleave")
            if any(member.interleave or member.order for member in step.together):
                yield Problem((part, index, "together"), "interleave and order go beside `together`, not inside it.")
            if step.order and not step.interleave:
                yield Problem((part, index, "order"), "an order goes with `interleave: true`. Add that.")
            if not step.interleave:
                continue
            if len(step.together) != 2:
                yield Problem(at, "interleave takes a `together` of exactly two requests.")
            if step is not interleaved(recipe):
                yield Problem(at, "a recipe interleaves one pair of requests, outside its set-up. Make another recipe.")
            if target and not any(database.has_server for database in target.databases.values()):
                yield Problem(at, "orders need a postgres or mysql database under the target's `databases`.")
            if step.order:
                members = [member.id for member in step.together]
                yield from check_known(step.order.first, members, "request here called", (part, index, "order"))


def _assertion(assertion: Assertion, at: Location) -> Problems:
    yield from check_cel(assertion.observe, (*at, "observe"))
    if len(assertion.expected) != 1:
        yield Problem(at, f"an assertion needs exactly one of: {', '.join(COMPARISONS)}.")
    for key in ("at_most", "at_least"):
        bound = assertion.expected.get(key)
        if isinstance(bound, str) and placeholders.whole_name(bound) is None:
            yield Problem((*at, key), "this must be a number, without quotes, or one placeholder.")
