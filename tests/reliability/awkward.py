"""Values that databases, encoders and integer columns choke on, and a way to send them that leaves no trace."""

import traceback
from contextlib import contextmanager

from django.core.files.storage import default_storage
from django.db import transaction

from capsules.vault import lock
from capsules.vault.removals import log

SURROGATE = "\ud800"
TEXTS = ["a\0b", "9223372036854775808", "NaN", "9999-12-31T23:59:59-23:59", "0001-01-01T00:00:00+23:59", "²" * 3000]
NUMBERS = [2**63 - 1, 2**63, -(2**63) - 1, 10**400]
SHAPES = [None, [[]], {"a\0b": "\0"}]


class Faults(dict):
    """The first request to end in each fault."""

    def __init__(self):
        self.tried = 0

    @contextmanager
    def undone(self):
        logged = log.length()
        try:
            with lock.exclusive(), transaction.atomic("keys"):
                yield
                transaction.set_rollback(True)
                transaction.set_rollback(True, "keys")
        finally:
            # The erasure log outlives a rollback, and would destroy the same things again.
            for seq in range(log.length(), logged, -1):
                default_storage.delete(log.name_of(seq))

    def check(self, what, request, *args, **options):
        self.tried += 1
        try:
            with self.undone():
                answer = request(*args, **options)
        except Exception as error:
            ours = [
                frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename
            ]
            self.setdefault(f"{error!a:.120} at {ours[-1].filename}:{ours[-1].lineno}", f"{what!a:.300}")
            traceback.print_exc(limit=-6)
            return None
        if answer.status_code >= 500:
            self[f"{what!a:.300}"] = answer.status_code
        return answer


def spoilt(value):
    """Copies of a JSON value, each with one part of it made awkward."""
    yield from NUMBERS if isinstance(value, int) else ["a\0b", 2**63]
    if isinstance(value, dict):
        yield value | {"a\0b": 2**63}
        for key, member in value.items():
            yield from (value | {key: new} for new in spoilt(member))
    elif isinstance(value, list):
        for new in spoilt(value[0] if value else ""):
            yield [new, *value[1:]]
