"""A comparator policy: which differences between two runs are noise."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from faultcap.spec.cel import paths
from faultcap.spec.common import Spec, version_of
from faultcap.spec.files import documents
from faultcap.spec.problem import Problem
from faultcap.spec.rules.checks import check_jsonpath

Scope = Literal["responses", "streams", "effects", "state", "statements"]
RuleKind = Literal["ignore", "identities", "unordered"]
Marker = Annotated[str, msgspec.Meta(min_length=1)]

SCOPES: tuple[Scope, ...] = ("responses", "streams", "effects", "state", "statements")
RULE_KINDS: tuple[RuleKind, ...] = ("ignore", "identities", "unordered")
MOST_RULES = 1_000

GUARDED: dict[Scope, dict[str, Any]] = {
    "responses": {"step": "send", "status": 200, "lost": True, "duplicate": True},
    "streams": {"stream": "inbox", "event": "message"},
    "effects": {"dependency": "push", "method": "POST", "replayed": True},
    "state": {},
    "statements": {},
}
"""The fields of a row that no rule reaches, each with a specimen value to try a rule's path on."""

AUTHORIZATION_FIELD = re.compile(
    r"www-authenticate|((is|access|permission)[-_]?)?"
    r"(authenticated|authori[sz]ed|allowed|permitted|granted|denied|forbidden)",
    re.IGNORECASE,
)
"""At any depth, and in any letter case, these are compared whatever the policy says."""

TRANSPORT_HEADERS = (
    "accept-encoding",
    "connection",
    "content-length",
    "date",
    "keep-alive",
    "proxy-connection",
    "server",
    "te",
    "trailer",
    "transfer-encoding",
    "via",
)
"""Left out under every policy. One side may lack them: a body is sent with a length or in chunks."""


class Rule(Spec, frozen=True, kw_only=True):
    scope: Scope
    path: str
    only: list[str] = []
    """The steps, streams, dependencies, probes or tables that it applies to; all of them if none is named."""
    after: Marker | None = None
    """It covers not a whole string, but what follows this text, up to `until` or the end."""
    until: Marker | None = None
    keys: bool = False
    """The identities are the keys of the objects at `path`."""
    reason: str = ""
    evidence: str = ""

    def applies_to(self, scope: Scope, group: str) -> bool:
        """A table's name covers its inserted, updated and deleted rows."""
        table = group.rpartition(".")[0] if scope == "state" else None
        return self.scope == scope and (not self.only or group in self.only or table in self.only)


class Policy(Spec, frozen=True, kw_only=True):
    format: Literal[1]
    ignore: list[Rule] = []
    identities: list[Rule] = []
    unordered: list[Rule] = []

    @property
    def rules(self) -> list[tuple[RuleKind, Rule]]:
        return [(kind, rule) for kind in RULE_KINDS for rule in getattr(self, kind)]

    def extended(self, rules: list[tuple[RuleKind, Rule]]) -> "Policy":
        added = {kind: [rule for of, rule in rules if of == kind] for kind in RULE_KINDS}
        kept = {kind: getattr(self, kind) for kind in RULE_KINDS}
        return Policy(
            format=1, **{kind: kept[kind] + [rule for rule in added[kind] if rule not in kept[kind]] for kind in kept}
        )

    @property
    def version(self) -> str:
        return version_of(self)


DEFAULT_POLICY = Policy(format=1)


def load_policy(path: Path | str) -> Policy:
    return documents.load(path, Policy, check_policy)


def parse_policy(data: str | bytes, source: str) -> Policy:
    return documents.parse(data, Policy, source, check_policy)


def policy_from(plain: Any, source: str) -> Policy:
    return documents.convert(plain, Policy, source, check_policy)


def policy_text(policy: Policy) -> str:
    """As YAML that more rules can be added to, which `{format: 1}` is not."""
    return documents.dump(policy) if policy.rules else "format: 1\n"


def check_policy(policy: Policy) -> Iterator[Problem]:
    if len(policy.rules) > MOST_RULES:
        yield Problem((), f"a policy may have {MOST_RULES:,} rules at most.")
    for kind in RULE_KINDS:
        for index, rule in enumerate(getattr(policy, kind)):
            yield from check_jsonpath(rule.path, (kind, index, "path"))
            yield from (Problem((kind, index, key), message) for key, message in _problems(kind, rule))


def _problems(kind: RuleKind, rule: Rule) -> Iterator[tuple[str, str]]:
    if rule.scope == "statements":
        if kind != "ignore" or rule.path != "$" or not rule.only or rule.after or rule.until or rule.keys:
            yield "scope", "statements can only be ignored by table: under ignore, give path: $ and only: [DB.TABLE]."
        return
    if rule.keys and (kind != "identities" or rule.after):
        yield "keys", "keys goes only with an identity that has no `after`. Remove it."
    if rule.after and kind == "unordered":
        yield "after", "after selects part of a string, and unordered takes a whole value. Remove it."
    if rule.until and not rule.after:
        yield "until", "until needs `after`, to say where the part starts."
    for node in paths.compiled(rule.path).find(GUARDED[rule.scope]):
        if not node.location:
            yield "path", "this selects whole rows, and no rule may hide their order or number. Name a field in them."
        else:
            advice = "For a field in the body, start the path with $.json."
            yield "path", f"this selects a row's own {node.location[0]}, which no rule may hide. {advice}"
    last = re.search(r"""[.'"]([\w-]+)['"\]]*$""", rule.path)
    if last and AUTHORIZATION_FIELD.fullmatch(last[1]) and kind != "unordered":
        yield "path", f"{last[1]} is an authorization result, which no rule may hide. Remove this rule."
