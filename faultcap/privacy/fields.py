"""Classifies a value by the name of its field."""

import re
from functools import lru_cache
from typing import NamedTuple

from faultcap.privacy.policy import STRENGTH, Policy, Treatment


class Class(NamedTuple):
    treatment: Treatment
    type: str


PASSWORD = Class("secret", "password")
TOKEN = Class("secret", "token")
OPAQUE = Class("secret", "key")
"""A secret only if the value looks like one: `key` and `code` name many harmless things."""
AUTHORIZATION = Class("secret", "authorization")
COOKIES = Class("secret", "cookie")
SET_COOKIE = Class("secret", "set-cookie")
EMAIL = Class("personal", "email")
PHONE = Class("personal", "phone")
NAME = Class("personal", "name")
SOMEONE = Class("personal", "someone")
"""A name only if the value looks like a full one: `author` holds an id or a login as often."""
ADDRESS = Class("personal", "address")
USERNAME = Class("personal", "username")
NUMBER = Class("personal", "number")
IP = Class("personal", "ip")
CARD = Class("personal", "card")
WEBHOOK = Class("destination", "webhook")
PUSH_TOKEN = Class("destination", "push token")
VERSION = Class("plain", "version")
"""Kept if it looks like one, although `1.4.2.0` is an IP address too."""
IDENTIFIER = "identifier:"
RULE = "rule"

PERSON = (
    "user|customer|author|owner|person|people|contact|member|sender|recipient|buyer|patient|employee|holder|guest"
    "|attendee|passenger|subscriber|assignee|committer"
)
NAMED = f"{PERSON}|profile|billing|shipping|address"
"""What has a person's name as its `name`."""

# Each is matched against the end of a name in the form `x_api_key`; the first that fits decides.
BY_ENDING: list[tuple[str, Class | None]] = [
    ("(page|next|prev|previous|sync|continuation|pagination|cursor|idempotency)_?(token|key)", None),
    ("(push|device|fcm|apns|registration)_?token|push_?key", PUSH_TOKEN),
    ("(web_?hook|hook|callback|notify|notification)_?(url|uri)s?|web_?hook", WEBHOOK),
    ("authorization", AUTHORIZATION),
    ("set_cookie", SET_COOKIE),
    ("cookies?", COOKIES),
    (r"\w*(password|passwd|passphrase|passcode)s?(_(\d|confirm\w*|again|repeat|hash|digest|new|old))?", PASSWORD),
    (r"pass|pwd|pw|pin|t?otp|cv[vc](_2)?|(security|recovery|backup|otp|mfa)_codes?", PASSWORD),
    (r"\w*(token|secret|apikey)s?|credentials?|jwt|bearer|dsn|macaroon|signature|(token|secret)_(hash|value)", TOKEN),
    (r"(api|access|secret|private|signing|encryption|session|auth|license|master|subscription|sentry)_?keys?", TOKEN),
    (r"\w*sess(ion)?_?id|session|sid|auth|[cx]srf\w*|code_verifier|(auth|authorization)_code|saml_response", TOKEN),
    ("key|code|sig|nonce|ticket", OPAQUE),
    ("e_?mails?(_address(es)?)?|mail", EMAIL),
    ("(tele)?phones?(_?(number|no))?|mobile(_number)?|tel|fax|msisdn", PHONE),
    ("ip(_?addr(ess)?)?|remote_addr(ess)?|forwarded_for|client_address", IP),
    (
        f"(first|last|full|given|family|middle|maiden|real|display|nick|sur|fore|card_?holder)_?name|(?!user_)({NAMED})_name",
        NAME,
    ),
    (
        "(?<!server_)(?<!mac_)(?<!peer_)(?<!local_)address(_?(line)?_?\\d)?|street(_\\d)?|post(al)?_?code|zip(_?code)?|city",
        ADDRESS,
    ),
    ("(card|cc)_?(number|num|no)|credit_card|pan", CARD),
    ("iban|ssn|(passport|account|social_security)_number|(tax|national)_id", NUMBER),
    ("dob|birth_?(day|date)|date_of_birth", Class("personal", "birth date")),
]
BY_PARENT: list[tuple[str, str, Class]] = [
    (
        "cookies?|secrets|credentials?|tokens",
        "(?!(user_?)?name$|user$|type$|domain$|path$|expires|same_?site$).*",
        TOKEN,
    ),
    ("token|secret|password|session|key", "value|id|plain|text", TOKEN),
    (f"({NAMED})s?", "name", NAME),
    ("address(es)?", r"line_?\d?|lines|house(_number)?|town|locality", ADDRESS),
    ("card", "number", CARD),
    ("phones?", "number", PHONE),
    ("web_?hooks?", "url", WEBHOOK),
]
ENDINGS = [(re.compile(f"(?:^|_)(?:{ending})$"), found) for ending, found in BY_ENDING]
PARENTS = [(re.compile(f"(?:^|_)(?:{parent})$"), re.compile(name), found) for parent, name, found in BY_PARENT]
ROLE = re.compile(f"(?:^|_)(?:(?:{PERSON}|reporter|reviewer|creator)s?|(?:creat|updat|approv|assign|report)ed_by)$")
A_PERSON = re.compile(f"(?:^|_)(?:{PERSON}|profile)s?(?:_(?:dto|entity|model|info))?$")
OF_A_VERSION = re.compile(r"(?:^|_)(?:version|release|build|dist|modules)$")
LONGEST_NAME = 80
REMEMBERED_NAMES = 20_000
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\x00-\x7f]+")


def snake(name: str) -> str:
    """`X-API-Key`, `xApiKey` and `x[api_key]` are all `x_api_key`."""
    return "_".join(_NAME_WORD.findall(name)).lower()


@lru_cache(REMEMBERED_NAMES)
def is_a_person(type_name: str) -> bool:
    return bool(A_PERSON.search(snake(type_name[-LONGEST_NAME:])))


def stronger(ruled: Class, other: Class | None) -> Class:
    """Only a `plain` rule, which takes an approver, shows more of a value that it does not name."""
    return other if other and 0 < STRENGTH[ruled.treatment] < STRENGTH[other.treatment] else ruled


class Classifier:
    """Shared by all who sanitize under the same rules, since the same few names come again and again."""

    def __init__(self, rules: tuple[tuple[str, Class], ...], identifiers: tuple[tuple[str, str], ...]) -> None:
        self._rules = {_squeeze(field): (field, found) for field, found in rules}
        self._usernames = {_squeeze(field) for field, kind in identifiers if kind == "username"}
        self._identifiers = {_squeeze(field): identifier_type for field, identifier_type in identifiers}
        self.of = lru_cache(REMEMBERED_NAMES)(self._classify)
        self.identifier_type = lru_cache(REMEMBERED_NAMES)(self._identifier_type)

    def _classify(self, parent: str, name: str) -> Class | None:
        parent, name = parent[-LONGEST_NAME:], name[-LONGEST_NAME:]
        found = _built_in(snake(parent), snake(name))
        for key in dict.fromkeys((_squeeze(name), _squeeze(parent + name))):
            if key in self._rules:
                field, ruled = self._rules[key]
                # A rule that spells out what it weakens was seen to do so when it was saved.
                names_it = found and found.type != RULE and found == class_by_name(field)
                found = ruled if names_it else stronger(ruled, found)
        if found:
            return found
        if _squeeze(name).endswith("username") or self._usernames & {_squeeze(name), _squeeze(parent + name)}:
            return USERNAME
        if ROLE.search(snake(name)):
            return SOMEONE
        if identifier_type := self._identifier_type(parent, name):
            return Class("plain", IDENTIFIER + identifier_type)
        return VERSION if OF_A_VERSION.search(snake(name)) or parent == "modules" else None

    def _identifier_type(self, parent: str, name: str) -> str | None:
        return self._identifiers.get(_squeeze(name)) or self._identifiers.get(_squeeze(parent + name))


def classifier_for(policy: Policy) -> Classifier:
    return _classifier(
        tuple((rule.field, Class(rule.treat, RULE)) for rule in policy.rules if rule.field),
        tuple((field, kind) for kind in policy.identifier_types for field in policy.identifier_fields(kind)),
    )


_classifier = lru_cache(64)(Classifier)


def class_by_name(field: str) -> Class | None:
    """The built-in class of a rule's `name` or `parent.name`."""
    parent, _, name = field[-2 * LONGEST_NAME :].rpartition(".")
    return _built_in(snake(parent), snake(name)) or built_in_class(field)


def built_in_class(name: str) -> Class | None:
    return _built_in("", snake(name[-LONGEST_NAME:]))


def _built_in(parent: str, name: str) -> Class | None:
    for ending, found in ENDINGS:
        if ending.search(name):
            return TOKEN if found is OPAQUE and parent.endswith("cookies") else found
    return next((found for parents, names, found in PARENTS if parents.search(parent) and names.fullmatch(name)), None)


def _squeeze(name: str) -> str:
    return snake(name).replace("_", "")
