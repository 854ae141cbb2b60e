"""What stands in for a removed value. Equal values get equal markers, so that a draft can still chain them."""

import hashlib
import re

SECRET_PREFIX = "fcsecret_"
SECRET = re.compile(SECRET_PREFIX + "[0-9a-f]{16}")
DESTINATION_PREFIX = "fcdestination_"
GATEWAY = "https://gateway.invalid/"
DESTINATION_URL = re.compile(re.escape(GATEWAY) + DESTINATION_PREFIX + "[0-9a-f]{16}")
ANY = re.compile("fc(?:secret|destination)_[0-9a-f]{16}")
OMITTED = "[omitted]"


def secret(key: bytes, value: str) -> str:
    return SECRET_PREFIX + _tag(key, value)


def destination(key: bytes, value: str) -> str:
    return (GATEWAY if "://" in value else "") + DESTINATION_PREFIX + _tag(key, value)


def _tag(key: bytes, value: str) -> str:
    return hashlib.blake2b(value.encode(errors="surrogatepass"), key=key, digest_size=8, person=b"marker").hexdigest()
