"""Finds values in text by their look.

Every expression here starts with a literal or a small set, which `re` scans for many times faster than it tries a
word at each position. What lies to the left of a match is then read backwards.
"""

import base64
import re
import string
from collections.abc import Iterator
from contextlib import suppress

from faultcap.privacy import fields
from faultcap.privacy.fields import Class
from faultcap.privacy.pseudonyms import IPV4, is_card, is_iban, is_ipv6
from faultcap.privacy.reading.escapes import Escaping
from faultcap.privacy.reading.found import Found

TOKENS = [
    re.compile(pattern)
    for pattern in (
        r"eyJ(?<![\w-]eyJ)[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^\0]*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|(?=\0)|$)",
        r"A[KS]IA[0-9A-Z]{16}\b|AIza[\w-]{35}",
        r"g(?:h[pousr]_|ithub_pat_|lpat-)[\w-]{20,}",
        r"sk(?<!\wsk)(?:_live_|_test_|-(?=[\w-]{0,40}[A-Z]))[\w-]{16,}",
        r"xox[abeprs]-[\w-]{10,}",
        r"\$(?:2[aby]|argon2i?d?|6|scrypt)\$[\w./$=,+]{30,}",
        r"pbkdf2_sha\d+\$[\w./$=+]{30,}",
        r"Bearer (?=[\w.~+/-]{0,40}[0-9_.-])([\w.~+/-]{12,}=*)",
    )
]
WEBHOOK = re.compile(
    r"https://(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks|[\w.-]+\.webhook\.office\.com)/[\w/@.-]+"
)
EMAIL_END = re.compile(
    r"@(?![0-9]+\.[0-9]+\.[0-9])(?:[^\W_][\w-]{0,62}\.){1,8}(?!(?:png|jpe?g|gif|svg|webp|m?js|css)\b)[^\W\d_]{2,24}(?![^\W_])"
)
LOCAL_PART_BACKWARDS = re.compile(r"(?:[\w.+-]|(?<=\w)'(?=[^\W\d_](?!\w))){1,64}")
IPV4_END = re.compile(r"\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}(?![\w-]|\.[0-9])")
IPV4_START = re.compile(r"(?:^|//|[^\w./-])([0-9]{1,3})$")
IPV6_END = re.compile(r":(?<=[0-9a-fA-F]{4}:)(?<!\w.....)[0-9a-fA-F]{0,4}(?::[0-9a-fA-F]{0,4}){1,6}(?![\w:])")
BEFORE_A_VERSION = re.compile(r"(?:version|release|build|\bver?|==)\W{0,4}\Z", re.I)
PACKAGE_VERSION = re.compile(r"@(?!10\.)[0-3]?[0-9](?:\.[0-3]?[0-9]){2}\.")
PHONE = re.compile(r"\+(?<![\w+/]\+)[1-9](?:[ ().-]{0,2}[0-9]){7,14}(?![\w+/=])")
LOCAL_PHONE_END = re.compile(r"[.-](?<=[ .)-][0-9]{3}.)[0-9]{4}(?![\w-]|\.[0-9])")
LOCAL_PHONE = re.compile(r"(?<![\w.-])(?:\([2-9][0-9]{2}\) ?[0-9]{3}-|(?:1-)?[2-9][0-9]{2}([.-])[0-9]{3}\1)[0-9]{4}$")
NATIONAL_PHONE = re.compile(r"0(?<![\w.:/+-]0)(?<![0-9] 0)[1-9][0-9]{0,3}\)?(?:[ -][0-9]{2,8}){1,4}(?![\w:-]|\.[0-9])")
IBAN_END = re.compile(r"[0-9](?<=\b[A-Za-z]{2}[0-9])[0-9](?:[A-Za-z0-9]{11,30}|(?:[ -][A-Za-z0-9]{1,4}){3,8})\b")
BASE64_FROM_A_CAPITAL = re.compile(r"[A-Z][A-Za-z0-9+/_-]*+(?<=[A-Za-z0-9+/_-]{12})={0,2}")
BEFORE_A_CAPITAL = f"{string.ascii_lowercase}{string.digits}+/_-"
ENCODED = Class("plain", "base64")
CARD = re.compile(r"[2-6](?<![\w.-].)[0-9]{3}([ -]?)[0-9]{4}(?:\1[0-9]{4}\1|[0-9]{2}\1)[0-9]{4,5}(?![\w-]|\.[0-9])")

CARD_LINE = re.compile(r"\n(?:\w+\.)?(FN|N|NICKNAME|TEL|ADR|BDAY)(?:;[^:\n\0]*)?:((?:[^\r\n\0<&]|&(?!#13;))+)")
CALENDAR_NAME = re.compile(r';CN="?([^";:\r\n\0]+)')
CARD_PROPERTIES = {"TEL": fields.PHONE, "ADR": fields.ADDRESS, "BDAY": Class("personal", "birth date")}


def secrets_in(text: str) -> Iterator[Found]:
    for pattern in TOKENS:
        for match in pattern.finditer(text):
            yield Found(*match.span(match.lastindex or 0), fields.TOKEN)


def personal_data_in(text: str) -> Iterator[Found]:
    for match in WEBHOOK.finditer(text):
        yield Found(*match.span(), fields.WEBHOOK)
    yield from _contact_lines(text)
    yield from _emails(text)
    yield from _addresses(text)
    yield from _numbers(text)


def encoded_in(text: str) -> Iterator[Found]:
    """Text in Base64, to be read in its turn."""
    for start, end in _base64_runs(text):
        if not (run := text[start:end]).isupper():
            with suppress(ValueError):
                if "".join(_from_base64(run).split()).isprintable():
                    yield Found(start, end, ENCODED, _base64_like(run))


def _base64_runs(text: str) -> Iterator[tuple[int, int]]:
    end = 0
    for match in BASE64_FROM_A_CAPITAL.finditer(text):
        start, end = end + len(text[end : match.start()].rstrip(BEFORE_A_CAPITAL)), match.end()
        if not text[start - 1 : start].isalnum():
            yield start, end


def _from_base64(run: str) -> str:
    return base64.urlsafe_b64decode(run + "==").decode()


def _base64_like(run: str) -> Escaping:
    def encode(text: str) -> str:
        new = base64.b64encode(text.encode(errors="replace"), b"-_" if "-" in run or "_" in run else None).decode()
        return new.rstrip("=") if len(run) % 4 else new

    return Escaping(_from_base64, encode)


def _emails(text: str) -> Iterator[Found]:
    for match in EMAIL_END.finditer(text):
        at = match.start()
        if local := LOCAL_PART_BACKWARDS.match(text[max(0, at - 66) : at][::-1]):
            yield Found(at - local.end(), match.end(), fields.EMAIL)


def _addresses(text: str) -> Iterator[Found]:
    for match in IPV4_END.finditer(text):
        first = IPV4_START.search(text, max(0, match.start() - 5), match.start())
        if (
            first
            and IPV4.fullmatch(text[first.start(1) : match.end()])
            and not _is_a_version(text, first.start(1), match)
        ):
            yield Found(first.start(1), match.end(), fields.IP)
    for match in IPV6_END.finditer(text):
        if is_ipv6(text[match.start() - 4 : match.end()]):
            yield Found(match.start() - 4, match.end(), fields.IP)


def _is_a_version(text: str, start: int, rest: re.Match[str]) -> bool:
    said = BEFORE_A_VERSION.search(text, max(0, start - 12), start) or PACKAGE_VERSION.match(text, start - 1)
    return bool(said) or rest[0].endswith(".0.0")


def _numbers(text: str) -> Iterator[Found]:
    for match in IBAN_END.finditer(text):
        # The word after it may look like one more group.
        ends = [match.end(), *(match.start() + gap.start() for gap in re.finditer("[ -]", match[0]))]
        if end := next((end for end in ends if is_iban(text[match.start() - 2 : end])), None):
            yield Found(match.start() - 2, end, fields.NUMBER)
    for match in PHONE.finditer(text):
        yield Found(*match.span(), fields.PHONE)
    for match in NATIONAL_PHONE.finditer(text):
        if len(match[0]) >= 10:
            from faultcap.privacy import phones

            if phones.is_national(match[0]):
                yield Found(*match.span(), fields.PHONE)
    for match in LOCAL_PHONE_END.finditer(text):
        if phone := LOCAL_PHONE.search(text, max(0, match.end() - 15), match.end()):
            yield Found(*phone.span(), fields.PHONE)
    for match in CARD.finditer(text):
        if is_card(re.sub("[ -]", "", match[0])):
            yield Found(*match.span(), fields.CARD)


def _contact_lines(text: str) -> Iterator[Found]:
    if "BEGIN:V" not in text:
        return
    for match in CARD_LINE.finditer(text):
        yield Found(*match.span(2), CARD_PROPERTIES.get(match[1], fields.NAME), field=match[1])
    for match in CALENDAR_NAME.finditer(text):
        yield Found(*match.span(1), fields.NAME, field="CN")
