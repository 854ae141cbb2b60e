"""Signed webhooks, to destinations that an operator has registered. They carry ids and a link, never a payload."""

from capsules.webhooks.delivery import emit

__all__ = ["emit"]
