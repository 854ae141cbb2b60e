"""Both are sent inside the transaction that stores the thing."""

from django.dispatch import Signal

run_stored = Signal()
"""With `run` and `trial`, once a run has its result."""

capsule_sealed = Signal()
"""With `capsule`."""
