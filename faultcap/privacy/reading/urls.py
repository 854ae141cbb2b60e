"""Credentials in a URL's user and path. Those in its query have names, and are found by them."""

import re
from collections.abc import Iterator

from faultcap.privacy import fields
from faultcap.privacy.reading.escapes import PERCENT
from faultcap.privacy.reading.found import Found

PASSWORD = re.compile(r"://[^\s\0/:\"'<>]{0,100}:([^\s\0/\"'<>]{1,200})@")
KEY_AS_USER = re.compile(r"://([\w.~-]{16,200})(?::(?:x-oauth-basic)?)?@")
GRANTS_ACCESS = re.compile(
    r"""/[a-z_.-]{0,30}?
    (?:reset|recover|forgot|password|invit|verif|confirm|activat|unsubscribe|magic|token|secret|unlock|accept|redeem
      |claim|share|login|sign[_-]?in|otp|join|hook|api[_-]?key)
    [a-z_.-]{0,30}+(?=[/?])""",
    re.VERBOSE | re.IGNORECASE,
)
PIECE = re.compile(r"(?<=[/=])[\w~.:+-]{10,}+(?:={1,2}(?![\w-]))?|(?<=\?)[\w~.:+-]{10,}+(?!=)")
WORDS = re.compile(r"(?:(?:[A-Z]?[a-z]{2,}+|[0-9]{1,8}+(?![a-zA-Z])|v[0-9]|[A-Z]++(?![\w]))[_.:+-]?|[a-z][_.-])++")
BOT = re.compile(r"/bot([0-9]{6,12}:[\w-]{30,})")
SLASHED = re.compile(r"/[^\s\0\"'<>\\]{15,}+")
ASSET = re.compile(r"\.(?:m?js|css|map|png|jpe?g|gif|svg|webp|ico|woff2?|html?|py|rb|php|tsx?|java|go)(?::\d+)*$")


def passwords_in(text: str) -> Iterator[Found]:
    for match in PASSWORD.finditer(text):
        yield Found(*match.span(1), fields.PASSWORD, PERCENT)


def tokens_in(text: str) -> Iterator[Found]:
    for match in KEY_AS_USER.finditer(text):
        if _looks_made_up(match[1]):
            yield Found(*match.span(1), fields.TOKEN)
    for match in BOT.finditer(text):
        yield Found(*match.span(1), fields.TOKEN)
    for path in SLASHED.finditer(text):
        if cue := GRANTS_ACCESS.search(text, *path.span()):
            for piece in PIECE.finditer(text, cue.end(), path.end()):
                if _looks_made_up(value := piece[0].rstrip(".:")):
                    yield Found(piece.start(), piece.start() + len(value), fields.TOKEN)


def _looks_made_up(piece: str) -> bool:
    """Not words, a date or a file's name. One long run of letters is no word."""
    if ASSET.search(piece) or re.match(r"\d{4}-\d\d-\d\d(?!\d)", piece):
        return False
    if len(piece) < 16 and len(re.findall("[0-9]+", piece)) < 2:
        return False
    return not WORDS.fullmatch(piece) or bool(re.search("[a-z]{20}", piece))
