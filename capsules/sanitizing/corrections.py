"""Laying what a policy has learned since over something that an earlier version sanitized."""

from functools import cache, partial
from typing import Any

from msgspec.structs import replace

from capsules import vault
from capsules.sanitizing.rules import policy_for, policy_labelled
from faultcap.privacy.policy import BUILT_IN_VERSION
from faultcap.privacy.sanitizer import Sanitizer
from projects.models import Project


class Corrections:
    def __init__(self, project: Project) -> None:
        self.policy = policy_for(project)
        self._key = cache(partial(vault.pseudonym_key, project))
        self._labelled = cache(partial(policy_labelled, project))

    def new_rules(self, label: str) -> Sanitizer:
        """What was removed cannot be put back from a sanitized copy; only the new rules can be laid over it."""
        rules = [rule for rule in self.policy.rules if rule not in self._labelled(label).rules]
        return Sanitizer(self._key(), replace(self.policy, rules=rules), rules_only=True)

    def since(self, label: str) -> list[Sanitizer]:
        """Those to apply in turn. A marker is never replaced again, so secrets can simply be sought afresh."""
        sanitizers = [] if label == self.policy.label else [self.new_rules(label)]
        if not label.startswith(f"{BUILT_IN_VERSION}."):
            sanitizers.append(Sanitizer(self._key(), self.policy, secrets_only=True))
        return sanitizers

    def title(self, title: str, payloads: list[Any], label: str) -> str:
        """The payloads show which of the title's words a rule for a field is about."""
        for sanitizer in self.since(label):
            for payload in payloads:
                sanitizer.learn(payload)
            title = sanitizer.text(title)
        return title
