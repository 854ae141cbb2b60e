"""Sanitizes JSON values and text."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, repeat
from typing import Any, Self

from faultcap.errors import LimitExceeded
from faultcap.privacy import fields, markers
from faultcap.privacy.edits import Edit, Edits
from faultcap.privacy.fields import Class
from faultcap.privacy.policy import STRENGTH, Policy, Rule, last_name_in
from faultcap.privacy.reading import patterns, urls
from faultcap.privacy.reading.assignments import assignments_in
from faultcap.privacy.reading.escapes import Layer, may_be_escaped
from faultcap.privacy.reading.found import SEPARATOR, Found, Written
from faultcap.privacy.reading.printed import JSON_NUMBER
from faultcap.privacy.reading.structures import Reader, structures_in
from faultcap.privacy.report import Report
from faultcap.privacy.values import SHORTEST_SECRET, Values
from faultcap.privacy.walk import Ruled, Walk, is_no_secret_as_a_number
from faultcap.spec.cel import bounded, paths

PLACEHOLDER = re.compile(r"\$\{[\w.|-]+\}")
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
        hides_usernames: bool = False,
    ) -> None:
        """`rules_only` is for what was sanitized before, whose pseudonyms the built-in classes would change again."""
        self.policy = policy
        self._rules_only = rules_only
        self.secrets_only = secrets_only
        self.unclassified: set[str] = set()
        self.spared: set[str] = set()
        """Values to keep, whatever their field."""
        self.keeps_placeholders = False
        self.hides_usernames = hides_usernames
        """For reports. What is replayed keeps them, since a target may have to know them."""
        self._keeps_personal = False
        self._list_plain = list_plain
        self._classifier = fields.classifier_for(policy)
        self._values = Values(key, self._is_spared)
        self._paths = {rule.path: rule for rule in policy.rules if rule.path}
        self._patterns = [*reversed({rule.pattern: rule for rule in policy.rules if rule.pattern}.values())]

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
        if renamed := {key for key in walk.keys & changed.keys() if not self._is_a_fields_own_name(key)}:
            for copy in walk.objects:
                items = [(changed[key] if key in renamed else key, item) for key, item in copy.items()]
                copy.clear()
                copy.update(items)
        return root[0]

    def field(self, name: str, value: Any) -> Any:
        [new] = self.json({name: value}).values()
        return new

    def text(self, text: str, reader: Reader | None = None) -> str:
        """`reader` is for a text whose structure is declared. Any other is read as what it looks like."""
        return self._clean([text], reader=reader).get(text, text)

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

    def _is_a_fields_own_name(self, key: str) -> bool:
        """Someone may be called `max`, and a field too."""
        return key in self._values.known.only_whole and not any(any(_matched_by(rule, key)) for rule in self._patterns)

    def _is_spared(self, value: str) -> bool:
        return value in self.spared or bool(self.keeps_placeholders and PLACEHOLDER.search(value))

    def _treat(self, value: str, found: Class, field: str, parent: str = "") -> str | None:
        if (self.secrets_only and found.treatment != "secret") or (self._rules_only and found.type != fields.RULE):
            return None
        if self._keeps_personal and found.treatment == "personal":
            return None
        if found.treatment != "secret" and (kind := self._classifier.identifier_type(parent, field)):
            self.subjects.add((kind, value))
        elif found == Class("personal", fields.RULE) and field:
            self.subjects.add((fields.snake(field), value))
        if found.type.startswith(fields.IDENTIFIER) or (found == fields.USERNAME and not self.hides_usernames):
            return None
        if found == Class("personal", fields.RULE) and len(value) > SHORTEST_SECRET:
            value = self._without_more_than_personal(value)
        return self._values.treat(value, found, field)

    def _without_more_than_personal(self, text: str) -> str:
        """A pseudonym can be undone, so a rule must not give one to a secret that lies within what it covers."""
        self._keeps_personal = True
        try:
            return self.text(text)
        finally:
            self._keeps_personal = False

    def _ruled_by_path(self, value: Any) -> Ruled:
        ruled: Ruled = {}
        for path, rule in self._paths.items() if isinstance(value, dict | list) else ():
            for location in _locations(path, value):
                container = value
                for key in location[:-1]:
                    container = container[key]
                for key in location[-1:] or (container if isinstance(container, dict) else range(len(container))):
                    found, place = Class(rule.treat, fields.RULE), (id(container), key)
                    if place not in ruled or fields.stronger(found, ruled[place][0]) == found:
                        ruled[place] = found, last_name_in(path)
        return ruled

    def _clean(self, texts: list[str], *, search: bool = True, reader: Reader | None = None) -> dict[str, str]:
        """The texts that change, each with what it becomes. They are searched as one, which is many times quicker."""
        escaped = dict.fromkeys(filter(may_be_escaped, texts))
        texts = [*(text for text in texts if text not in escaped), *escaped]
        joined = SEPARATOR.join(["", *texts, ""])
        # Those with escapes come last, so that the layers beneath need not hold the others.
        plain = len(joined) - sum(map(len, escaped)) - len(escaped)
        layers = Layer(joined).with_inner(plain - 1)
        edits = self._edits(layers, self._found_in(layers, plain, reader) if search else ())
        if not edits:
            return {}
        starts = list(accumulate((len(text) + 1 for text in texts), initial=1))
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

    def _edits(self, layers: list[Layer], candidates: Iterable[tuple[Layer, Found]]) -> list[Edit]:
        text = layers[0].text
        edits = Edits(text)
        for layer, (start, end, found, escaping, field, parent) in candidates:
            if start < end and edits.has_room(*(place := layer.span(start, end)), found):
                old = escaping.decode(layer.text[start:end])
                if found == patterns.ENCODED:
                    new = None if (inside := self.text(old)) == old else inside
                else:
                    new = self._treat(old, found, field, parent)
                if new is not None:
                    new = self._with_login(new, found)
                    spelled = text[slice(*place)] if new == old else layer.spelled(start, end, escaping.encode(new))
                    edits.take(*place, spelled, found)
        for kept in (markers.ANY, PLACEHOLDER) if self.keeps_placeholders else (markers.ANY,):
            for match in kept.finditer(text):
                edits.keep(*match.span())
        sightings = [(layer, seen) for layer in reversed(layers) for seen in self._values.known.find(layer.text)]
        sightings.sort(key=lambda each: (each[1].start - each[1].end, -STRENGTH[each[1].found.treatment]))
        for layer, (start, end, found, value) in sightings:
            is_wanted = not (self._keeps_personal and found.treatment == "personal")
            if is_wanted and edits.has_room(*(place := layer.span(start, end)), found):
                new = self._values.again(layer.text[start:end], value, found)
                edits.take(*place, layer.spelled(start, end, new), found)
        return edits.in_order()

    def _with_login(self, new: str, found: Class) -> str:
        """Basic authentication leaves its user's name, which may be an address."""
        if found != fields.AUTHORIZATION or ":" not in new:
            return new
        scheme, _, login = new.partition(" ")
        user, _, password = login.rpartition(":")
        return f"{scheme} {self.field('username', user)}:{password}"

    def _found_in(self, layers: list[Layer], plain: int, reader: Reader | None) -> Iterator[tuple[Layer, Found]]:
        """The surest first. The outermost layer has no escapes before `plain`."""
        outermost, innermost = layers[0], layers[-1]
        for rule in self._patterns:
            yield from ((layer, found) for layer in layers for found in _matched_by(rule, layer.text))
        for layer in layers:
            declared = [reader(layer.text, 1, len(layer.text) - 1)] if reader and layer is outermost else []
            for structure in chain(declared, structures_in(layer.text, self._classifier)):
                yield from zip(repeat(layer), self._classified(structure))
            yield from zip(repeat(layer), assignments_in(layer.text, self._classifier))
        for layer in layers:
            yield from zip(repeat(layer), urls.passwords_in(layer.text))
        # By its look a value is sought only where it has no escapes left, or a part would be taken for the whole.
        bare = (
            [(outermost, outermost.text[:plain]), (innermost, innermost.text)]
            if layers[1:]
            else [(outermost, outermost.text)]
        )
        finders = [patterns.secrets_in, urls.tokens_in, *([] if self.secrets_only else [patterns.personal_data_in])]
        for find in (*finders, patterns.encoded_in):
            for layer, text in bare:
                yield from zip(repeat(layer), find(text))

    def _classified(self, structure: Any) -> list[Found]:
        found: list[Found] = []

        def note(value: str, its_class: Class, field: str, parent: str) -> None:
            if isinstance(value, Written) and not (
                value.escaping is JSON_NUMBER and is_no_secret_as_a_number(its_class)
            ):
                found.append(Found(value.start, value.end, its_class, value.escaping, str(field), parent))

        Walk(self._classifier.of, note, self._ruled_by_path(structure), in_text=True).visit(
            [None], 0, structure, "", "", None
        )
        return found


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
