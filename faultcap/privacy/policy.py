"""The privacy policy: the built-in classification, and the rules that a project lays over it."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec

from faultcap.spec.cel import bounded, paths
from faultcap.spec.common import Name, Spec
from faultcap.spec.problem import Problem

BUILT_IN_VERSION = 2
"""Raise it when the built-in classification changes what it finds."""

Treatment = Literal["secret", "personal", "destination", "omit", "plain"]
STRENGTH = {"plain": 0, "personal": 1, "destination": 2, "secret": 3, "omit": 4}
"""How much of a value each treatment hides."""
Selector = Annotated[str, msgspec.Meta(min_length=1, max_length=500)]
SELECTORS = ("field", "path", "pattern", "body")

IDENTIFIER_FIELDS = {
    "user_id": ["user_id", "user.id", "uid", "enduser.id"],
    "customer_id": ["customer_id", "customer.id"],
    "account_id": ["account_id", "account.id"],
    "username": ["username", "user_name", "login"],
}


class Rule(Spec, frozen=True, kw_only=True):
    """How to treat what one selector matches."""

    field: Selector | None = None
    """A name, or `parent.name`, in any letter case and spelling: `api_key` is also `apiKey` and `API-Key`."""
    path: Selector | None = None
    """A JSONPath into a body or a payload."""
    pattern: Selector | None = None
    """A regular expression; its group 1, if it has one."""
    body: Selector | None = None
    """A media type, such as `application/pdf` or `image/*`."""
    treat: Treatment


class Policy(Spec, frozen=True, kw_only=True):
    version: Annotated[int, msgspec.Meta(ge=0)] = 0
    """Of the project's rules; 0 when it has none."""
    rules: list[Rule] = []
    """A later rule outranks an earlier one, and any rule outranks the built-in classification."""
    identifiers: dict[Name, list[Selector]] = {}
    """For each type of identifier, the fields that hold it, beside the built-in ones."""

    @property
    def label(self) -> str:
        """What everything sanitized under it records: the built-in version, then the project's."""
        return f"{BUILT_IN_VERSION}.{self.version}"

    @property
    def identifier_types(self) -> list[str]:
        return list(IDENTIFIER_FIELDS | self.identifiers)

    def identifier_fields(self, identifier_type: str) -> list[str]:
        return [*IDENTIFIER_FIELDS.get(identifier_type, []), *self.identifiers.get(identifier_type, [])]


def last_name_in(path: str) -> str:
    """The member that a JSONPath ends in, if it names one."""
    named = re.search(r"""(?:\.([\w-]+)|\[\s*["']([^"'\\]+)["']\s*\])\s*$""", path)
    return (named[1] or named[2]) if named else ""


def check_policy(policy: Policy) -> Iterator[Problem]:
    for index, rule in enumerate(policy.rules):
        yield from (Problem(("rules", index), problem) for problem in rule_problems(rule))


def rule_problems(rule: Rule) -> Iterator[str]:
    if sum(getattr(rule, selector) is not None for selector in SELECTORS) != 1:
        yield f"A rule needs exactly one of: {', '.join(SELECTORS)}."
    if rule.body is not None and rule.treat not in ("omit", "plain"):
        yield "A body can be treated as omit or plain. Use a field, a path or a pattern for the values inside it."
    if rule.path is not None and (problem := paths.problem_with(rule.path)):
        yield problem
    if rule.pattern is not None:
        yield from _pattern_problems(rule.pattern)


def _pattern_problems(pattern: str) -> Iterator[str]:
    # A pattern that backtracks without end usually shows it on a run of one character that it then fails to finish.
    runs = [character * 64 + "\1" for character in {*pattern, *"aA0 "}]
    try:
        re.compile(pattern)
        if bounded.call("spans", pattern, ["", *runs])[0]:
            yield "The pattern matches empty text, and so would match everywhere."
    except (re.error, OverflowError, RecursionError) as error:
        yield f"The pattern is not a regular expression: {error}."
    except bounded.Failed as failure:
        yield f"The pattern is too slow: {failure}. Avoid a repeat inside a repeat, as in (a+)+."
