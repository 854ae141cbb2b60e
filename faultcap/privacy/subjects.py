"""Whom a value is about."""

from typing import Any

from faultcap.privacy.policy import Policy
from faultcap.privacy.sanitizer import Sanitizer


def identifiers_in(value: Any, policy: Policy) -> set[tuple[str, str]]:
    """Each identifier in a JSON value, with its type: `("email", …)`, `("user_id", "4812")`."""
    sanitizer = Sanitizer.throwaway(policy)
    sanitizer.learn(value)
    return sanitizer.subjects
