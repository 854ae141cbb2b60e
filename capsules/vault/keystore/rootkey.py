"""The root key, which wraps every other. During a rotation there are two, the newer first."""

import functools
import hashlib
import secrets
from pathlib import Path

from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap
from django.conf import settings

from capsules.vault.blobs.storage import durable_file
from capsules.vault.errors import Corrupt
from faultcap.errors import Refusal

ID_BYTES = 4
SHORTEST = 32


def path() -> Path:
    return _path_in(settings.FAULTCAP_HOME)


@functools.lru_cache(maxsize=1)
def _path_in(home: Path) -> Path:
    return home / "root.key"


def generate() -> str:
    return secrets.token_hex(32)


def texts() -> list[str]:
    return (settings.FAULTCAP_ROOT_KEY or _file_text()).replace(",", " ").split()


def _file_text() -> str:
    # Looked at each time: a rotation in another process must take effect at once.
    file = path()
    try:
        status = file.stat()
        return _read(file, (status.st_ino, status.st_mtime_ns, status.st_size))
    except FileNotFoundError:
        return ""


@functools.lru_cache(maxsize=1)
def _read(file: Path, version: tuple[int, int, int]) -> str:
    return file.read_text("utf-8-sig")


def write(keys: list[str]) -> None:
    with durable_file(path()) as file:
        file.write("".join(f"{key}\n" for key in keys).encode())


@functools.lru_cache(maxsize=4)
def _parse(text: str) -> tuple[bytes, bytes]:
    if len(text) < SHORTEST:
        raise Refusal(
            f"A root key needs at least {SHORTEST} random characters. Make one with `openssl rand -base64 32`.",
            code="invalid_setting",
        )
    key = hashlib.sha256(text.encode()).digest()
    return hashlib.sha256(key).digest()[:ID_BYTES], key


class Keyring:
    def __init__(self) -> None:
        self.keys = dict(_parse(text) for text in texts())
        if not self.keys:
            raise Corrupt(f"There is no root key. Put back {path()}, or set FAULTCAP_ROOT_KEY.", code="no_root_key")
        self.current = next(iter(self.keys))

    def wrap(self, key: bytes) -> bytes:
        return self.current + aes_key_wrap(self.keys[self.current], key)

    def unwrap(self, wrapped: bytes | memoryview) -> bytes:
        root_id, body = bytes(wrapped[:ID_BYTES]), bytes(wrapped[ID_BYTES:])
        if root_id not in self.keys:
            self.keys = Keyring().keys
        if root_id not in self.keys:
            raise Corrupt(
                f"The key store needs root key {root_id.hex()}, and this process has {self.current.hex()}. "
                f"Put the right key in {path()} or FAULTCAP_ROOT_KEY.",
                code="wrong_root_key",
            )
        try:
            return aes_key_unwrap(self.keys[root_id], body)
        except InvalidUnwrap:
            raise Corrupt("A key in the key store is damaged. Restore the key store from its backup.") from None
