"""What a recipe must satisfy beyond its shape."""

import base64
import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import UNSET

from faultcap.limits import limit, setting
from faultcap.spec import placeholders
from faultcap.spec.cel import expressions, paths
from faultcap.spec.files.shapes import Problem, suggest
from faultcap.spec.files.yaml12 import Location
from faultcap.spec.recipe import (
    BODY_KEYS,
    COMPARISONS,
    Assertion,
    AtDependency,
    Capture,
    Fault,
    Fields,
    Listen,
    Part,
    Recipe,
    Request,
    Step,
    flatten,
)
from faultcap.spec.target import Target

Problems = Iterator[Problem]
HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")

# For each kind of fault: the keys that it needs, and those that it may have.
_FAULT_KEYS: dict[str, tuple[set[str], set[str]]] = {
    "drop_request": (set(), {"for"}),
    "lose_ack": (set(), {"for", "confirm"}),
    "disconnect": ({"after_bytes"}, set()),
    "delay": ({"for"}, set()),
    "duplicate": (set(), {"after"}),
    "error": ({"status"}, set()),
    "crash": (set(), {"service"}),
}


def check_recipe(recipe: Recipe, target: Target | None = None) -> Problems:
    """Without a target, names of its seeds, tools, services and dependencies are taken on trust."""
    if sum(1 for _ in flatten([*recipe.setup, *recipe.steps])) > limit("steps"):
        yield Problem(("steps",), f"a recipe may have {limit('steps'):,} steps at most ({setting('steps')}).")
    needed = {need if isinstance(need, str) else need.name for need in recipe.needs}
    scope = StepRules(target, principals=recipe.principals, captured=needed)
    yield from scope.steps(recipe.setup, ("setup",))
    yield from scope.steps(recipe.steps, ("steps",))
    for name, principal in recipe.principals.items():
        yield from scope.placeholders(principal, ("principals", name))
        yield from check_headers(dict(principal.headers), ("principals", name, "headers"))
    yield from _faults(recipe, target)
    seen: set[str] = set()
    for index, assertion in enumerate(recipe.assertions):
        if assertion.id in seen:
            yield Problem(("assertions", index, "id"), f"two assertions are called {assertion.id!r}. Rename one.")
        seen.add(assertion.id)
        yield from _assertion(assertion, ("assertions", index))
        yield from scope.placeholders(assertion.expected, ("assertions", index))


def check_cel(expression: str | None, at: Location) -> Problems:
    if expression is not None and (problem := expressions.problem_with(expression)):
        yield Problem(at, problem)


def check_jsonpath(path: str | None, at: Location) -> Problems:
    if path is not None and (problem := paths.problem_with(path)):
        yield Problem(at, problem)


def check_known(name: str | None, known: Iterable[str], noun: str, at: Location) -> Problems:
    if name is not None and name not in known:
        yield Problem(at, f"there is no {noun} {name[:60]!r}. {suggest(name, known)}")


def check_one_of(value: Any, keys: Iterable[str], at: Location, *, optional: bool = False) -> Problems:
    given = [key for key in keys if getattr(value, key) is not (UNSET if key == "json" else None)]
    if len(given) > 1:
        yield Problem((*at, given[1]), f"{given[0]} and {given[1]} cannot go together. Keep one.")
    if not given and not optional:
        yield Problem(at, f"this needs one of: {', '.join(keys)}.")


def check_path(path: str, at: Location) -> Problems:
    if placeholders.whole_name(path) is None and not re.match(r"(\$\{url\})?/(?![/\\])", path):
        yield Problem(at, "a path starts with one /, and never names a host: requests go only to the workspace.")
    if CONTROL.search(path):
        yield Problem(at, "a path cannot hold a line break or another control character. Percent-encode it.")


def check_call_pattern(path: str | None, at: Location) -> Problems:
    """One that could match no call would leave every call to some other answer."""
    if path is not None and (not path.startswith(("/", "*")) or "?" in path or "${" in path):
        yield Problem(at, "write the path below the dependency's URL, such as /v1/charges/*, with no query or ${…}.")


def check_base64(text: str | None, at: Location) -> Problems:
    try:
        base64.b64decode("".join((text or "").split()), validate=True)
    except ValueError:
        yield Problem(at, "this is not Base64. For text, use `body`.")


def check_final_status(status: int | None, at: Location) -> Problems:
    if status is not None and status < 200:
        yield Problem(at, "an answer needs a final status, from 200 to 599.")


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
        actions = [key for key in ("request", "retry_of", "together", "listen", "seed", "tool") if getattr(step, key)]
        if len(actions) > 1:
            yield Problem((*at, actions[1]), f"{actions[0]} and {actions[1]} cannot go together. Make two steps.")
        if not actions and not step.until:
            yield Problem(at, "a step needs one of: request, retry_of, together, listen, until, seed, tool.")
        if step.seed:
            self.any_capture = True
            self.principals.update([step.principal] if step.principal else [])
        yield from check_known(step.principal, self.principals, "principal", (*at, "as"))
        yield from check_known(step.retry_of, self.requests, "earlier request", (*at, "retry_of"))
        if self.target:
            yield from check_known(step.seed, self.target.seeds, "seed", (*at, "seed"))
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
            for key in ("expect", "capture", "while_captured", "domains", *(["until"] if step.kind != "until" else [])):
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


def check_headers(headers: Fields, at: Location) -> Problems:
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            yield Problem((*at, name), "a header's name cannot hold a space, a colon or a control character.")
        if any(CONTROL.search(str(item)) for item in (value if isinstance(value, list) else [value])):
            yield Problem((*at, name), "a header cannot hold a line break or another control character. Remove it.")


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


def _faults(recipe: Recipe, target: Target | None) -> Problems:
    steps = {step.id: step for step in (*recipe.steps, *flatten(recipe.steps))}
    position = {member.id: index for index, step in enumerate(recipe.steps) for member in (step, *step.together)}
    endings: set[str] = set()
    for index, fault in enumerate(recipe.faults):
        at = ("faults", index)
        yield from _fault_keys(fault, at)
        yield from check_cel(fault.confirm, (*at, "confirm"))
        if target:
            yield from check_known(fault.service, target.services, "service", (*at, "service"))
        if isinstance(place := fault.place, AtDependency):
            yield from check_call_pattern(place.path, (*at, "at", "path"))
            yield from check_final_status(fault.status, (*at, "status"))
            if target:
                yield from check_known(place.dependency, target.dependencies, "dependency", (*at, "at"))
            if fault.kind == "crash" or fault.after or fault.confirm:
                yield Problem((*at, "at"), "crash, after and confirm need a step's id here, not a dependency.")
            continue
        yield from check_known(place.step, steps, "step (outside the set-up)", (*at, "at"))
        yield from check_known(fault.after, steps, "step (outside the set-up)", (*at, "after"))
        if place.step not in steps:
            continue
        if fault.kind == "error":
            yield Problem((*at, "at"), "only a dependency can be made to answer an error. Write {dependency: NAME}.")
        if fault.kind != "crash" and steps[place.step].kind not in ("request", "retry_of"):
            yield Problem((*at, "at"), f"{fault.kind} applies to a request, and step {place.step} sends none itself.")
        if position.get(fault.after or place.step, 0) < position[place.step]:
            yield Problem((*at, "after"), f"after must name a step that is later than {place.step}.")
        if fault.kind in ("drop_request", "lose_ack", "disconnect"):
            if place.step in endings:
                yield Problem(at, f"another fault already ends the request of step {place.step}. Keep one.")
            endings.add(place.step)


def _fault_keys(fault: Fault, at: Location) -> Problems:
    needed, allowed = _FAULT_KEYS[fault.kind]
    keys = zip(fault.__struct_encode_fields__[2:], fault.__struct_fields__[2:], strict=True)
    given = {key for key, field in keys if getattr(fault, field) is not None}
    for key in needed - given:
        yield Problem(at, f"a {fault.kind} fault needs {key!r}. Add it.")
    for key in sorted(given - needed - allowed):
        yield Problem((*at, key), f"{key!r} means nothing to a {fault.kind} fault. Remove it.")


def _assertion(assertion: Assertion, at: Location) -> Problems:
    yield from check_cel(assertion.observe, (*at, "observe"))
    if len(assertion.expected) != 1:
        yield Problem(at, f"an assertion needs exactly one of: {', '.join(COMPARISONS)}.")
    for key in ("at_most", "at_least"):
        bound = assertion.expected.get(key)
        if isinstance(bound, str) and placeholders.whole_name(bound) is None:
            yield Problem((*at, key), "this must be a number, without quotes, or one placeholder.")
