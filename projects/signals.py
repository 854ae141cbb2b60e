"""What the apps above need to hear of, without being imported."""

from django.dispatch import Signal

store_opened = Signal()
"""Sent once the store is migrated, before a command, server or worker uses it."""

access_changed = Signal()
"""Sent inside the change's transaction, with `actor`, `action` (such as `token.revoked`) and `subject` (a row)."""
