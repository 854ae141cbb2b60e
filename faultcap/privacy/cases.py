"""Sanitizes a recipe with its fixtures and journals, for a bundle or for git, so that they still agree and replay."""

import base64
import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from faultcap.privacy.messages import sanitize_body, sanitize_headers, sanitize_url
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.privacy.values import origin_of
from faultcap.spec.fixtures import Fixture
from faultcap.spec.journal import Body, Journal, WorkspaceOpened
from faultcap.spec.recipe import Recipe, flatten
from faultcap.spec.target import Target

STRING_LITERAL = re.compile(r"""(["'])((?:(?!\1)[^\\]|\\.)*)\1""")
OPEN_LOGIN = re.compile(r"(Basic +)(.*:fcsecret_\w+|fcsecret_\w+:)", re.I)

# By what a key of a recipe, a fixture or an event holds. Any other holds structure, or a name that ties it together.
DATA = ("json", "query", "form", "basic", "send", "equals", "one_of", "domains", "rows", "captured", "fresh", "nearest")
PROSE = ("title", "note", "reason", "basis", "text", "detail", "error", "message", "early", "filename", "destination")
EXPRESSIONS = ("observe", "check", "confirm", "expression", "css")
ADDRESSES = ("path", "sse", "websocket")


def sanitize_case(
    sanitizer: Sanitizer,
    recipe: Recipe,
    fixtures: Sequence[Fixture] = (),
    journals: Sequence[Journal] = (),
    target: Target | None = None,
) -> tuple[Recipe, list[Fixture], list[Journal]]:
    """A value that is written in the target is kept: the target would not know its replacement."""
    sanitizer.keeps_placeholders = True
    sanitizer.spared.update(_written_in(msgspec.to_builtins(target)))
    for journal in journals:
        for opened in journal.of(WorkspaceOpened):
            sanitizer.spared.update(map(origin_of, [opened.url, *opened.dependencies.values()]))
            for value in opened.fresh.values():
                sanitizer.remove(value)
    parts = _Parts(sanitizer, {step.id for step in flatten([*recipe.setup, *recipe.steps])})

    def once() -> tuple[Recipe, list[Fixture], list[Journal]]:
        sanitizer.restart_report()
        return parts.struct(recipe, Recipe), [*map(parts.fixture, fixtures)], [*map(parts.journal, journals)]

    once()  # What a later part reveals must also be replaced in an earlier one.
    return once()


def _written_in(value: Any) -> set[str]:
    if isinstance(value, str):
        return {value, *re.split(r"""[\s"'=,;]+""", value), *re.split(r"""[\s"'=,;:/]+""", value)}
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return set().union(*map(_written_in, items))


class _Parts:
    def __init__(self, sanitizer: Sanitizer, step_ids: set[str]) -> None:
        self._sanitizer = sanitizer
        self._step_ids = step_ids
        self._by_key: dict[str, Callable[[Any], Any]] = {
            **dict.fromkeys(DATA, sanitizer.json),
            **dict.fromkeys(PROSE, sanitizer.text),
            **dict.fromkeys(EXPRESSIONS, self._expression),
            **dict.fromkeys(ADDRESSES, lambda path: sanitize_url(sanitizer, path)),
            "headers": self._headers,
            "multipart": self._multipart,
            "args": self._args,
            "capture": lambda named: {name: self._capture(capture) for name, capture in named.items()},
            "principals": lambda named: {name: self._part(principal) for name, principal in named.items()},
            "cases": sanitizer.json,
            "evidence": sanitizer.json,
            "dependencies": dict,
            "metadata": dict,
        }

    def struct(self, value: Any, kind: Any) -> Any:
        return msgspec.convert(self._part(msgspec.to_builtins(value)), kind)

    def fixture(self, fixture: Fixture) -> Fixture:
        new: Fixture = self.struct(fixture, Fixture)
        if new.args != fixture.args:
            new = replace(new, args_hash=None)
        return new.witnessed() if fixture.witness and fixture == fixture.witnessed() else new

    def journal(self, journal: Journal) -> Journal:
        return replace(journal, events=[self.struct(event, type(event)) for event in journal.events])

    def _part(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._part(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value.get("type") == "workspace.opened":
            return value | {key: self._sanitizer.json(value[key]) for key in ("fresh", "captured") if key in value}
        if value.get("type") == "value.captured":
            return value | {"value": self._sanitizer.field(value["name"], value.get("value"))}
        new = {
            key: None if item is None else self._by_key.get(key, self._part)(item)
            for key, item in value.items()
            if key not in ("body", "body_base64")
        }
        return new | self._body(value)

    def _body(self, owner: dict[str, Any]) -> dict[str, Any]:
        media = next(
            (value for name, value in owner.get("headers", {}).items() if name.lower() == "content-type"), None
        )
        media = media or owner.get("content_type")
        headers = {"content-type": media if isinstance(media, list) else [str(media)]} if media else {}
        if isinstance(owner.get("body"), dict):
            body = msgspec.convert(owner["body"], Body)
            is_answer = owner.get("type") == "response.received"
            return {"body": msgspec.to_builtins(sanitize_body(self._sanitizer, body, headers, is_answer=is_answer))}
        if owner.get("body") is not None:
            return {"body": sanitize_body(self._sanitizer, Body(owner["body"]), headers).text}
        if owner.get("body_base64") is not None:
            body = sanitize_body(self._sanitizer, Body.of(base64.b64decode(owner["body_base64"] + "==")), headers)
            return {"body_base64": base64.b64encode(body.data).decode()}
        return {}

    def _headers(self, headers: dict[str, Any]) -> dict[str, Any]:
        new = sanitize_headers(self._sanitizer, headers)
        # A recipe's header is sent as it is written, so a login goes back into Base64.
        return {name: _encoded_login(value) if isinstance(value, str) else value for name, value in new.items()}

    def _multipart(self, parts: dict[str, Any]) -> dict[str, Any]:
        def part(name: str, value: Any) -> Any:
            if isinstance(value, list):
                return [part(name, item) for item in value]
            return self._part(value) if isinstance(value, dict) else self._sanitizer.field(name, value)

        return {name: part(name, value) for name, value in parts.items()}

    def _args(self, args: dict[str, Any]) -> dict[str, Any]:
        body = args.get("body")
        new = self._part({key: item for key, item in args.items() if key != "body"})
        if isinstance(body, str) and re.fullmatch(r"[\w%.\[\]-]+=\S*", body):
            return new | self._body({"body": body, "content_type": "application/x-www-form-urlencoded"})
        return new | {"body": self._sanitizer.json(body)}

    def _capture(self, capture: Any) -> Any:
        if isinstance(capture, str):
            return self._expression(capture)
        regex = {"regex": self._sanitizer.known_in(capture["regex"])} if "regex" in capture else {}
        return self._part(capture) | regex

    def _expression(self, expression: str) -> str:
        """Only its literals: the rest names steps and fields."""
        return STRING_LITERAL.sub(lambda match: match[1] + self._literal(match[2]) + match[1], expression)

    def _literal(self, literal: str) -> str:
        if literal in self._step_ids:
            return literal
        # One with a backslash or a bracket may be a pattern, whose `token=(\\w+)` holds no token.
        return self._sanitizer.known_in(literal) if re.search(r"[\\(\[]", literal) else self._sanitizer.text(literal)


def _encoded_login(value: str) -> str:
    match = OPEN_LOGIN.fullmatch(value)
    return match[1] + base64.b64encode(match[2].encode()).decode() if match else value
