"""Signed webhooks, to URLs that an operator has registered. They carry ids and a link, never a payload."""

from capsules.webhooks.services import emit
