"""From what an admin typed to the keyed hashes that are looked for. The typed text goes no further."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from capsules.lifecycle.erasure.sought import Doubtful, Sought, Unexplained
from capsules.vault.keystore import keys
from capsules.vault.matching.subjects import (
    SELF_EVIDENT_DIGITS,
    WORD,
    Hasher,
    Identifier,
    Needle,
    as_meant,
    gets_pseudonyms,
    identifier_fields,
)
from faultcap.errors import Refusal
from faultcap.privacy.pseudonyms import DATE, IPV4, NUMBER, Step, is_card, step
from projects.models import Project

MOST = 100
LONGEST = 320
SHORTEST = 3
AS_SHOWN = "pseudonym:"
CROWDED = 1_000_000
"""With no more values of its shape than this, one person's pseudonym may be another's real identifier."""
FULL = 1_000
"""With fewer, that is likely."""


def sought_for(project: Project, subjects: Iterable[str]) -> list[dict[str, Any]]:
    given = list(dict.fromkeys(filter(None, map(as_meant, subjects))))
    if not 0 < len(given) <= MOST:
        raise _refusal(f"Name the person by 1 to {MOST} identifiers, such as ann@example.test or user_id:4812.")
    sought = []
    for place, text in enumerate(given, 1):
        identifier = _checked(Identifier.parse(text.removeprefix(AS_SHOWN)), place)
        forms = Forms(project, identifier.type)
        if text.startswith(AS_SHOWN):
            originals = [original.value for original in forms.steps(identifier.value, backwards=True)]
            sought += [forms.sought(value, shown=identifier.value) for value in originals or [identifier.value]]
        else:
            sought.append(forms.sought(identifier.value))
    return msgspec.json.decode(msgspec.json.encode(sought))


class Forms:
    """How one project holds the identifiers of one type."""

    def __init__(self, project: Project, identifier_type: str) -> None:
        self._type = identifier_type
        self._hasher = Hasher(keys.store_secret(), project.pk)
        self._fields = [field for declared in identifier_fields for field in declared(project, identifier_type)]
        # Where ids are stored as they are, the "pseudonym" of one would be another person's id.
        changed = not identifier_type.endswith("id") or any(gets(project, identifier_type) for gets in gets_pseudonyms)
        self._keys = keys.pseudonym_keys(project) if changed else []

    def sought(self, value: str, shown: str | None = None) -> Sought:
        """`shown` is a pseudonym that the admin says is this person's."""
        spellings = self._spellings(value)
        sought = Sought(self._type, [needle for spelling in spellings for needle in self.needles(spelling)], {})
        own = {needle.digest for needle in sought.needles}
        for spelling in spellings:
            self._add_rivals(sought, spelling, [], own)
            for pseudonym, room in self._pseudonyms(spelling):
                needles = [needle for needle in self.needles(pseudonym) if needle.digest not in own]
                if room > CROWDED:
                    sought.needles += needles
                    continue
                unexplained: Unexplained = "erase" if pseudonym == shown else "ask" if room < FULL else "ask_if_known"
                sought.doubtful += [Doubtful(needle, unexplained) for needle in needles]
                self._add_rivals(sought, pseudonym, [pseudonym], own)
        sought.needles = list(dict.fromkeys(sought.needles))
        return sought

    def needles(self, value: str) -> list[Needle]:
        identifier = Identifier(self._type, value)
        return self._hasher.needles(identifier, self._fields)

    def steps(self, value: str, *, backwards: bool = False) -> list[Step]:
        """Its pseudonym, or the value whose pseudonym it is, under each key and each way of making them."""
        steps = (
            step(key, value, backwards=backwards, format_1=format_1)
            for key in self._keys
            for format_1 in ((False, True) if len(key) == keys.FORMAT_1_PSEUDONYM_KEY else (False,))
        )
        return [each for each in dict.fromkeys(steps) if each.value != value]

    def _pseudonyms(self, value: str) -> Iterator[Step]:
        """What it became in the store, and then in a run of a recipe that was sanitized once more."""
        for once in self.steps(value):
            yield once
            yield from self.steps(once.value)

    def _add_rivals(self, sought: Sought, form: str, rivals: list[str], own: set[str]) -> None:
        rivals = [*rivals, *(original for original, room in self.steps(form, backwards=True) if room <= CROWDED)]
        if digests := {needle.digest for rival in rivals for needle in self.needles(rival)} - own:
            for needle in self.needles(form):
                sought.rivals[needle.digest] = sorted(digests.union(sought.rivals.get(needle.digest, ())))

    def _spellings(self, value: str) -> list[str]:
        if self._type in ("text", "name") and value.count(",") == 1 and not any(map(str.isdigit, value)):
            last, first = value.split(",")
            return [value, f"{first.strip()} {last}"]
        may_be_phone = self._type == "text" or any(word in self._type for word in ("phone", "tel", "mobile", "fax"))
        number = value.replace("/", " ").lstrip("(")
        if may_be_phone and NUMBER.fullmatch(number) and not (IPV4.fullmatch(value) or DATE.match(value)):
            from faultcap.privacy import phones

            digits = "".join(WORD.findall(value))
            others = [] if is_card(digits) else phones.spellings(value)
            # A short run of digits is as likely to be an order.
            return [value, *(each for each in others if not each.isdecimal() or len(each) >= SELF_EVIDENT_DIGITS)]
        return [value]


def _checked(identifier: Identifier, place: int) -> Identifier:
    value, bare = identifier.value, identifier.type == "text"
    if len(value) > LONGEST or not value.isprintable() or len(identifier.type) > 40:
        raise _refusal(f"Identifier {place} is not one line of at most {LONGEST} characters.")
    if value.count("@") > 1 or ("@" in value[1:] and len(value.split()) > 1):
        raise _refusal(f"Identifier {place} holds more than one address. Give each identifier on its own.")
    if bare and value.isdecimal() and len(value) < SELF_EVIDENT_DIGITS:
        raise _refusal(
            f"Identifier {place} is a bare number, which could be an order. Give its type, as in user_id:4812."
        )
    if (bare or not value.isdecimal()) and len("".join(WORD.findall(value))) < (SHORTEST if value.isascii() else 2):
        raise _refusal(f"Identifier {place} is too short to tell one person from another.")
    return identifier


def _refusal(detail: str) -> Refusal:
    return Refusal(detail, code="invalid_subject")
