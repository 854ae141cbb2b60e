"""Classifies the members of a JSON value by where they stand."""

from collections.abc import Callable
from typing import Any

from faultcap.privacy import fields
from faultcap.privacy.fields import Class
from faultcap.spec.decimals import MARK

CONTACT_FIELDS = frozenset({"email", "phone", "email_address", "emailAddress", "phone_number", "phoneNumber"})
PAIRS = frozenset({"headers", "cookies", "query_string", "tags"})
"""Sentry may write these as lists of [name, value]."""

Slot = tuple[Any, Any, str]
"""A container, a key or index in it, and the text there."""
ClassOf = Callable[[str, str], Class | None]
Ruled = dict[tuple[int, Any], tuple[Class, str]]
"""By a container's id and a key in it, what a JSONPath rule says of that place, and the last name in its path."""
Treat = Callable[[str, Class, str, str], str | None]


def is_no_secret_as_a_number(found: Class) -> bool:
    """`"max_tokens": 5` is a count, but a PIN is a password."""
    return found.treatment == "secret" and found != fields.PASSWORD and found.type != fields.RULE


class Walk:
    """Copies a value, replacing what a field's name classifies and noting all other text for one search."""

    def __init__(self, class_of: ClassOf, treat: Treat, ruled: Ruled, *, in_text: bool = False) -> None:
        """`in_text` is for a structure that stays in its text, where only single values can be replaced."""
        self._in_text = in_text
        self._class_of = class_of
        self._treat = treat
        self._ruled = ruled
        self.slots: list[Slot] = []
        self.keys: set[str] = set()
        self.objects: list[dict[str, Any]] = []

    def visit(self, into: Any, at: Any, value: Any, parent: str, name: str, found: Class | None) -> None:
        if (
            found
            and found.treatment == "omit"
            and value is not None
            and not isinstance(value, str)
            and not self._in_text
        ):
            into[at] = self._treat("…", found, name, parent) or value
        elif isinstance(value, dict):
            # A rule covers all that its field holds; a built-in name says nothing about the members of an object.
            covered = found and (found.type == fields.RULE or value.keys() == {MARK})
            into[at] = self._object(value, name, found if covered else None)
        elif isinstance(value, list | tuple):
            into[at] = self._array(value, parent, name, found)
        elif isinstance(value, str):
            new = self._treat(value, found, name, parent) if found else None
            into[at] = value if new is None else new
            if new is None or (found == fields.AUTHORIZATION and ":" in new):
                self.slots.append((into, at, into[at]))
        elif found and type(value) in (int, float):
            into[at] = self._number(value, parent, name, found)
        else:
            into[at] = value

    def _object(self, value: dict[Any, Any], name: str, inherited: Class | None) -> dict[str, Any]:
        copy = dict(value)
        self.objects.append(copy)
        label = value.get("name", value.get("key")) if "value" in value else None
        class_of, slots, ruled = self._class_of, self.slots, self._ruled
        for key, item in value.items():
            if type(key) is not str:
                self.visit(copy, key, item, name, "", inherited)
                continue
            self.keys.add(key)
            field, found = key, class_of(name, key)
            if isinstance(label, str) and key in ("name", "key", "value"):
                field, found = (label, class_of(name, label)) if key == "value" else (key, None)
                if key == "value" and isinstance(item, dict) and found:
                    # OpenTelemetry wraps a value in its type: {"stringValue": …}.
                    copy[key] = self._object(item, label, found)
                    continue
            if key == "name" and not found and not CONTACT_FIELDS.isdisjoint(value):
                found = fields.NAME
            if inherited:
                is_ruled = found and found.type == fields.RULE
                found = fields.stronger(found, inherited) if found and is_ruled else fields.stronger(inherited, found)
            if ruled:
                found = self._by_path(value, key, found)
            if found or type(item) is not str:
                self.visit(copy, key, item, name, field, found)
            else:
                slots.append((copy, key, item))
        return copy

    def _array(self, value: list[Any] | tuple[Any, ...], parent: str, name: str, found: Class | None) -> list[Any]:
        copy = list(value)
        slots, ruled = self.slots, self._ruled
        for index, item in enumerate(value):
            own = self._by_path(value, index, found) if ruled else found
            if name in PAIRS and isinstance(item, list | tuple) and len(item) == 2 and type(item[0]) is str:
                copy[index] = pair = list(item)
                slots.append((pair, 0, item[0]))
                self.visit(pair, 1, item[1], name, item[0], self._class_of(name, item[0]) or own)
            elif own or type(item) is not str:
                self.visit(copy, index, item, parent, name, own)
            else:
                slots.append((copy, index, item))
        return copy

    def _by_path(self, container: Any, key: Any, found: Class | None) -> Class | None:
        if (id(container), key) not in self._ruled:
            return found
        ruled, last_name = self._ruled[id(container), key]
        names_it = key == last_name and found == self._class_of("", key)
        return ruled if names_it else fields.stronger(ruled, found)

    def _number(self, value: float, parent: str, name: str, found: Class) -> Any:
        if is_no_secret_as_a_number(found):
            return value
        new = self._treat(str(value), found, name, parent)
        if new is None:
            return value
        try:
            return type(value)(new)
        except ValueError:
            return new
