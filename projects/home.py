"""Files in the home folder. Settings use this module, so it imports nothing of Django."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def secret_file(path: Path) -> str:
    """Read a secret that only its owner can read, making it first if need be. Processes that race agree on it."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()
