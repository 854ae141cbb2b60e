"""What a store holds, in a form that can be written down."""

import hashlib

from capsules.vault.models import Sealed
from capsules.vault.payloads import reading


def digests():
    """For each kind, a digest of all its payloads that have a key."""
    by_kind = {}
    for batch in reading.with_keys(Sealed.objects.all()):
        for sealed, key in batch:
            if key:
                by_kind.setdefault(sealed.kind, hashlib.sha256()).update(b"".join(reading.plaintext(sealed, key)))
    return {kind: digest.hexdigest() for kind, digest in by_kind.items()}
