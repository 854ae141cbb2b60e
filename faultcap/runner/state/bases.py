"""A base: the frozen state that runs start from, and where bases are kept between commands."""

import hashlib
import hmac
import os
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Protocol

import msgspec

from faultcap import seam
from faultcap.spec.journal import FixtureUsed

WRITING_SECONDS = 60
"""How long another command may take to write a base, before its file counts as abandoned."""

ImportedFiles = Callable[[str], Mapping[str, bytes]]
"""Gives the files of a recipe's `imported_base`, by path in the workspace. Raises Refusal if they are gone."""


class Session(msgspec.Struct):
    """What the set-up leaves behind besides files. It is frozen with a base."""

    captured: dict[str, Any] = {}
    cookies: dict[str, list[dict[str, Any]]] = {}
    """By principal, with "" for steps that name none."""
    headers: dict[str, dict[str, str]] = {}
    """Those that a seed printed, by principal as well."""


class Base(msgspec.Struct, frozen=True, kw_only=True):
    key: str
    """The digest of what it was made from: target, build and set-up."""
    version: str
    """The digest of what it holds."""
    build: str
    """The version of the build that made it."""
    kind: Literal["copy", "rebuild"]
    created_at: datetime
    expires_at: datetime
    reusable: bool
    """Whether a later command may start from it. It may not if an edit or a withdrawn fixture would go unnoticed."""
    secret: bytes
    files: bytes = b""
    """An uncompressed tar archive of the state. The build's code and rendered files are not in it."""
    session: Session = msgspec.field(default_factory=Session)
    fixtures_used: list[FixtureUsed] = []
    imported_base: str | None = None
    clock: datetime | None = None
    """What its own clock showed as it was frozen. A run goes on from there."""
    ports: dict[str, int] = {}
    """The ports that the state mentions, which a copy must therefore listen on too."""
    folder: str | None = None
    """The folder that it was frozen in, if the state mentions it. In a copy that name leads to the copy."""

    @property
    def expired(self) -> bool:
        return seam.now() >= self.expires_at

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def decode(data: bytes) -> "Base":
        return msgspec.msgpack.decode(data, type=Base)


def fresh_value(secret: bytes, name: str) -> str:
    # Derived, not listed, because recipes that share a set-up may name other fresh values in their steps.
    return hmac.new(secret, name.encode(), hashlib.sha256).hexdigest()[:32]


class BaseStore(Protocol):
    """Called from whichever thread called `Runner.run`."""

    def get(self, key: str) -> Base | None:
        """The latest base put under this key. The runner passes over one that has expired or is not reusable."""

    def put(self, base: Base) -> None:
        """Told of every base that the runner makes, reusable or not."""


class NoBases:
    def get(self, key: str) -> Base | None:
        return None

    def put(self, base: Base) -> None:
        """It is gone with the runner that made it."""


class FolderBases:
    """Keeps bases as private, unencrypted files until they expire. For commands that have no store."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> Base | None:
        try:
            return Base.decode(self._path(key).read_bytes())
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def put(self, base: Base) -> None:
        self._remove_expired()
        if not base.reusable or base.imported_base:
            return
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
            file.write(base.encode())
        # The file's time is its expiry, so that clearing out needs to read none of them.
        os.utime(file.name, (base.expires_at.timestamp(),) * 2)
        Path(file.name).replace(self._path(base.key))

    def _path(self, key: str) -> Path:
        return self.folder / f"{key.removeprefix('sha256:')}.base"

    def _remove_expired(self) -> None:
        for path in self.folder.glob("*"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - WRITING_SECONDS:
                    path.unlink()
