"""Sanitizes a recipe with its fixtures and journals, for a bundle or for git, so that they still agree and replay."""

import base64
import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from faultcap.privacy.messages import FORM_TYPE, sanitize_body, sanitize_headers, sanitize_url
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.privacy.values import origin_of
from faultcap.spec.content import (
    Holds,
    S,
    rewritten,
)
from faultcap.spec.dataset import Dataset
from faultcap.spec.fixtures import Fixture
from faultcap.spec.journal import Body, Journal, ResponseReceived, WorkspaceOpened
from faultcap.spec.recipe import Part, Recipe, flatten
from faultcap.spec.target import Target

STRING_LITERAL = re.compile(r"""(["'])((?:(?!\1)[^\\]|\\.)*)\1""")
OPEN_LOGIN = re.compile(r"(Basic +)(.*:fcsecret_\w+|fcsecret_\w+:)", re.I)


def sanitize_case(
    sanitizer: Sanitizer,
    recipe: Recipe,
    fixtures: Sequence[Fixture] = (),
    journals: Sequence[Journal] = (),
    target: Target | None = None,
) -> tuple[Recipe, list[Fixture], list[Journal]]:
    """A value that is written in the target is kept: the target would not know its replacement."""
    sanitizer.keeps_placeholders = True
    sanitizer.spared.update(written_in(msgspec.to_builtins(target)))
    recipe = replace(recipe, data={name: _if_fit_to_leave(each, sanitizer) for name, each in recipe.data.items()})
    sanitizer.spared.update(*(each.settled_values for each in recipe.data.values()))
    for journal in journals:
        for opened in journal.of(WorkspaceOpened):
            sanitizer.spared.update(map(origin_of, [opened.url, *opened.dependencies.values()]))
            for value in opened.fresh.values():
                sanitizer.remove(value)
    parts = _Parts(sanitizer, {step.id for step in flatten([*recipe.setup, *recipe.steps])})

    def once() -> tuple[Recipe, list[Fixture], list[Journal]]:
        sanitizer.restart_report()
        return parts.struct(recipe), [*map(parts.fixture, fixtures)], [*map(parts.journal, journals)]

    once()  # What a later part reveals must also be replaced in an earlier one.
    return once()


def _if_fit_to_leave(dataset: Dataset, sanitizer: Sanitizer) -> Dataset:
    """Rows that a cut has disguised are sanitized after all if it kept a secret, or something that a rule names."""
    places = [(where.rpartition("."), values) for where, values in dataset.kept.items()]
    kept = [{table: [{column: value} for value in values]} for (table, _, column), values in places]
    checks = (Sanitizer(bytes(32), sanitizer.policy, **{only: True}) for only in ("secrets_only", "rules_only"))
    return dataset if all(check.json(kept) == kept for check in checks) else replace(dataset, disguised=None)


def written_in(value: Any) -> set[str]:
    if isinstance(value, str):
        return {value, *re.split(r"""[\s"'=,;]+""", value), *re.split(r"""[\s"'=,;:/]+""", value)}
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return set().union(*map(written_in, items))


class _Parts:
    def __init__(self, sanitizer: Sanitizer, step_ids: set[str]) -> None:
        self._sanitizer = sanitizer
        self._step_ids = step_ids

    def struct(self, value: S) -> S:
        return rewritten(value, self._field)

    def fixture(self, fixture: Fixture) -> Fixture:
        new = self.struct(fixture)
        if new.args != fixture.args:
            new = replace(new, args_hash=None)
        return new.witnessed() if fixture.witness and fixture == fixture.witnessed() else new

    def journal(self, journal: Journal) -> Journal:
        return replace(journal, events=[*map(self.struct, journal.events)])

    def _field(self, holds: Holds, value: Any, owner: Any, field: str) -> Any:
        sanitizer = self._sanitizer
        match holds:
            case Holds.PROSE:
                return sanitizer.text(value)
            case Holds.EXPRESSION:
                return self._expression(value)
            case Holds.PATTERN:
                return sanitizer.known_in(value)
            case Holds.ADDRESS:
                return sanitize_url(sanitizer, value)
            case Holds.VALUE:
                return sanitizer.field(getattr(owner, "name", field), value)
            case Holds.HEADERS:
                return self._headers(value)
            case Holds.BODY:
                return self._body(value, owner) if isinstance(value, Body) else self._body(Body(value), owner).text
            case Holds.BASE64:
                return base64.b64encode(self._body(Body.of(base64.b64decode(value + "==")), owner).data).decode()
            case Holds.PARTS:
                return {name: self._part(name, part) for name, part in value.items()}
            case Holds.CALL:
                kinds = {"method": Holds.PROSE, "path": Holds.ADDRESS, "body": Holds.CALL_BODY}
                return {key: self._field(kinds.get(key, Holds.DATA), item, owner, key) for key, item in value.items()}
            case Holds.CALL_BODY if isinstance(value, str) and re.fullmatch(r"[\w%.\[\]-]+=\S*", value):
                return sanitize_body(sanitizer, Body(value), {"content-type": [FORM_TYPE]}).text
        return sanitizer.json(value)

    def _body(self, body: Body, owner: Any) -> Body:
        headers = {name.lower(): value for name, value in getattr(owner, "headers", {}).items()}
        media = headers.get("content-type") or getattr(owner, "content_type", None)
        described = {"content-type": media if isinstance(media, list) else [str(media)]} if media else {}
        return sanitize_body(self._sanitizer, body, described, is_answer=isinstance(owner, ResponseReceived))

    def _headers(self, headers: dict[str, Any]) -> dict[str, Any]:
        new = sanitize_headers(self._sanitizer, headers)
        # A recipe's header is sent as it is written, so a login goes back into Base64.
        return {name: _encoded_login(value) if isinstance(value, str) else value for name, value in new.items()}

    def _part(self, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._part(name, item) for item in value]
        return self.struct(value) if isinstance(value, Part) else self._sanitizer.field(name, value)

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
