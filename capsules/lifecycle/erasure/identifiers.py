"""From what an admin typed to the keyed hashes that are looked for. The typed text goes no further."""

from collections.abc import Iterable
from typing import Any

from capsules.vault import keys
from capsules.vault.subjects import SELF_EVIDENT_DIGITS, WORD, Hasher, Identifier, as_meant, identifier_fields
from faultcap.errors import Refusal
from faultcap.privacy.pseudonyms import pseudonyms_of
from projects.models import Project

MOST = 100
LONGEST = 320
SHORTEST = 3


def sought_for(project: Project, subjects: Iterable[str]) -> list[dict[str, Any]]:
    given = list(dict.fromkeys(filter(None, map(as_meant, subjects))))
    if not 0 < len(given) <= MOST:
        raise _refusal(f"Name the person by 1 to {MOST} identifiers, such as ann@example.test or user_id:4812.")
    hasher, pseudonym_keys = Hasher(keys.store_secret(), project.pk), keys.pseudonym_keys(project)
    sought = []
    for place, text in enumerate(given, 1):
        identifier = _checked(Identifier.parse(text), place)
        fields = [field for declared in identifier_fields for field in declared(project, identifier.type)]
        # Ids are stored as they are, so the "pseudonym" of one would be another person's id.
        under = [] if identifier.type.endswith("id") else pseudonym_keys
        disguises = sorted(disguise for key in under for disguise in pseudonyms_of(key, identifier.value))
        forms = [identifier._replace(value=value) for value in (identifier.value, *disguises)]
        needles = dict.fromkeys(needle for form in forms for needle in hasher.needles(form, fields))
        sought.append({"type": identifier.type, "needles": [list(needle) for needle in needles]})
    return sought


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
