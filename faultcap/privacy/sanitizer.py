"""Sanitizes JSON values and text."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any, Self

from faultcap.errors import LimitExceeded
from faultcap.privacy import fields, markers, patterns
from faultcap.privacy.edits import Edit, Edits
from faultcap.privacy.fields import Class
from faultcap.privacy.patterns import Found
from faultcap.privacy.policy import Policy, Rule
from faultcap.privacy.report import Report
from faultcap.privacy.values import Values
from faultcap.privacy.walk import Walk
from faultcap.spec.cel import bounded, paths

SEPARATOR = "\0"
PLACEHOLDER = re.compile(r"\$\{[\w.-]+\}")
PLAIN = Class("plain", "")
NO_RULES = Policy()


class Sanitizer:
    """Use one for each thing that is stored: a value that it has found once, it replaces wherever it meets it again."""

    def __init__(
        self,
        key: bytes,
        policy: Policy = NO_RULES,
        *,
        secrets_only: bool = False,
        rules_only: bool = False,
        list_plain: bool = False,
    ) -> None:
        """`rules_only` is for what was sanitized before, whose pseudonyms the built-in classes would change again."""
        self.policy = policy
        self._rules_only = rules_only
        self.secrets_only = secrets_only
        self.unclassified: set[str] = set()
        self.spared: set[str] = set()
        """Values to keep, whatever their field."""
        self.keeps_placeholders = False
        self._list_plain = list_plain
        self._classifier = fields.classifier_for(policy)
        self._values = Values(key, self._is_spared)
        self._paths = [(rule.path, rule) for rule in policy.rules if rule.path]
        self._patterns = [rule for rule in reversed(policy.rules) if rule.pattern]

    @classmethod
    def throwaway(cls, policy: Policy = NO_RULES) -> Self:
        """For what leaves the store's reach: nobody can work its pseudonyms out again."""
        return cls(os.urandom(32), policy)

    @property
    def report(self) -> Report:
        return Report(
            policy=self.policy.label, findings=self._values.findings(), unclassified=sorted(self.unclassified)
        )

    @property
    def subjects(self) -> set[tuple[str, str]]:
        """The identifiers met so far, each with its type. These are the originals: never store them as they are."""
        return self._values.subjects

    def json(self, value: Any) -> Any:
        walk = Walk(self._classifier.of, self._treat, self._ruled_by_path(value))
        root = [None]
        try:
            walk.visit(root, 0, value, "", "", None)
        except RecursionError:
            raise LimitExceeded("The value is nested too deeply to be sanitized.") from None
        changed = self._clean(list({*walk.keys, *[text for _, _, text in walk.slots]}))
        for container, key, text in walk.slots:
            if text in changed:
                container[key] = changed[text]
            elif self._list_plain and isinstance(key, str) and key not in changed:
                self._values.count(key, PLAIN, text)
        if not walk.keys.isdisjoint(changed):
            for copy in walk.objects:
                items = [(changed.get(key, key), item) for key, item in copy.items()]
                copy.clear()
                copy.update(items)
        return root[0]

    def field(self, name: str, value: Any) -> Any:
        [new] = self.json({name: value}).values()
        return new

    def text(self, text: str) -> str:
        return self._clean([text]).get(text, text)

    def known_in(self, text: str) -> str:
        """Replace only the values that were found elsewhere."""
        return self._clean([text], search=False).get(text, text)

    def learn(self, value: Any) -> None:
        """Read a value that comes later, so that what it reveals is also replaced in those that come before it."""
        self.json(value)
        self.restart_report()

    def restart_report(self) -> None:
        self._values.forget_counts()

    def remove(self, secret: str) -> None:
        """Treat a value as a secret wherever it appears."""
        self._values.treat(secret, fields.TOKEN, "")

    def _is_spared(self, value: str) -> bool:
        return value in self.spared or bool(self.keeps_placeholders and PLACEHOLDER.search(value))

    def _treat(self, value: str, found: Class, field: str, parent: str = "") -> str | None:
        if (self.secrets_only and found.treatment != "secret") or (self._rules_only and found.type != fields.RULE):
            return None
        if found.treatment != "secret" and (kind := self._classifier.identifier_type(parent, field)):
            self.subjects.add((kind, value))
        elif found == Class("personal", fields.RULE) and field:
            self.subjects.add((fields.snake(field), value))
        if found.type.startswith(fields.IDENTIFIER):
            return None
        return self._values.treat(value, found, field)

    def _ruled_by_path(self, value: Any) -> dict[tuple[int, Any], Class]:
        ruled = {}
        for path, rule in self._paths if isinstance(value, dict | list) else ():
            for location in _locations(path, value):
                container = value
                for key in location[:-1]:
                    container = container[key]
                for key in location[-1:] or (container if isinstance(container, dict) else range(len(container))):
                    ruled[id(container), key] = Class(rule.treat, fields.RULE)
        return ruled

    def _clean(self, texts: list[str], *, search: bool = True) -> dict[str, str]:
        """The texts that change, each with what it becomes. They are searched as one, which is many times quicker."""
        joined = SEPARATOR.join(texts)
        edits = self._edits(joined, self._found_in(joined) if search else ())
        if not edits:
            return {}
        starts = list(accumulate((len(text) + 1 for text in texts), initial=0))
        by_text: dict[int, list[Edit]] = {}
        for edit in edits:
            by_text.setdefault(bisect_right(starts, edit[0]) - 1, []).append(edit)
        changed = {}
        for index, own in by_text.items():
            at, pieces = starts[index], []
            for start, end, new in own:
                pieces += [joined[at:start], new]
                at = end
            changed[texts[index]] = "".join(pieces) + joined[at : starts[index + 1] - 1]
        return changed

    def _edits(self, text: str, candidates: Iterable[Found]) -> list[Edit]:
        edits = Edits(text)
        for start, end, found, escaping, field in candidates:
            if start < end and edits.has_room(start, end, found):
                old = escaping.decode(text[start:end])
                new = self._treat(old, found, field)
                if new is not None:
                    new = self._with_login(new, found)
                    edits.take(start, end, text[start:end] if new == old else escaping.encode(new), found)
        for kept in (markers.ANY, PLACEHOLDER) if self.keeps_placeholders else (markers.ANY,):
            for match in kept.finditer(text):
                edits.keep(*match.span())
        for start, end, found, escaping, value in sorted(
            self._values.known.find(text), key=lambda seen: seen.start - seen.end
        ):
            if edits.has_room(start, end, found):
                new = self._values.again(escaping.decode(text[start:end]), value, found)
                edits.take(start, end, escaping.encode(new), found)
        return edits.in_order()

    def _with_login(self, new: str, found: Class) -> str:
        """Basic authentication leaves its user's name, which may be an address."""
        if found != fields.AUTHORIZATION or ":" not in new:
            return new
        scheme, _, login = new.partition(" ")
        user, _, password = login.rpartition(":")
        return f"{scheme} {self.text(user)}:{password}"

    def _found_in(self, text: str) -> Iterator[Found]:
        for rule in self._patterns:
            yield from _matched_by(rule, text)
        yield from patterns.named_values_in(text, self._classifier)
        yield from patterns.secrets_in(text)
        if not self.secrets_only:
            yield from patterns.personal_data_in(text)


def _locations(path: str, value: Any) -> list[tuple[str | int, ...]]:
    from jsonpath_rfc9535 import JSONPathError

    try:
        return [node.location for node in paths.compiled(path).finditer(value)]
    except (JSONPathError, RecursionError):
        raise LimitExceeded("The value is nested too deeply for a path in the project's sanitizing rules.") from None


def _matched_by(rule: Rule, text: str) -> Iterator[Found]:
    """A project's pattern sees each text alone, so that `^` and `.*` mean what its author expects."""
    pieces, start = text.split(SEPARATOR), 0
    try:
        found = bounded.call("spans", rule.pattern, pieces)
    except bounded.Failed as failure:
        raise LimitExceeded(
            f"A pattern in the project's sanitizing rules could not be applied to this: {failure}. "
            "Nothing is stored unsanitized, so ask an approver to simplify that rule."
        ) from None
    for piece, spans in zip(pieces, found, strict=True):
        yield from (Found(start + left, start + right, Class(rule.treat, fields.RULE)) for left, right in spans)
        start += len(piece) + 1
