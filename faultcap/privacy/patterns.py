"""Finds values in text: by their look, or by the name written beside them.

Every expression here starts with a literal or a small set, which `re` scans for many times faster than it tries a
word at each position. What lies to the left of a match is then read backwards.
"""

import html
import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from faultcap.privacy import fields
from faultcap.privacy.fields import Class, Classifier
from faultcap.privacy.pseudonyms import IPV4, is_card, is_ipv6


class Escaping(NamedTuple):
    decode: Callable[[str], str]
    encode: Callable[[str], str]


def _from_json(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"'))
    except ValueError:
        return text


RAW = Escaping(str, str)
PERCENT = Escaping(unquote, lambda text: quote(text, safe="", errors="replace"))
FORM = Escaping(unquote_plus, lambda text: quote_plus(text, errors="replace"))
MARKUP = Escaping(html.unescape, html.escape)
JSON = Escaping(_from_json, lambda text: json.dumps(text)[1:-1])


class Found(NamedTuple):
    start: int
    end: int
    found: Class
    escaping: Escaping = RAW
    field: str = ""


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
URL_PASSWORD = re.compile(r"://[^\s\0/:@\"'<>]{0,100}:([^\s\0/@\"'<>]{1,200})@")
WEBHOOK = re.compile(
    r"https://(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks|[\w.-]+\.webhook\.office\.com)/[\w/@.-]+"
)
DOMAIN = r"(?:[^\W_][\w-]{0,62}\.){1,8}(?!(?:png|jpe?g|gif|svg|webp|m?js|css)\b)[^\W\d_]{2,24}(?![^\W_])"
EMAIL_ENDS = ((re.compile("@" + DOMAIN), RAW), (re.compile("%40" + DOMAIN), PERCENT))
LOCAL_PART_BACKWARDS = re.compile(r"(?:[Bb]2%|(?![0-9A-Fa-f]{2}%|[nrt]\\)[\w.+-]){1,64}")
IPV4_END = re.compile(r"\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}(?![\w-]|\.[0-9])")
IPV4_START = re.compile(r"(?:^|//|[^\w./-])([0-9]{1,3})$")
IPV6_END = re.compile(r":(?<=[0-9a-fA-F]{4}:)(?<!\w.....)[0-9a-fA-F]{0,4}(?::[0-9a-fA-F]{0,4}){1,6}(?![\w:])")
PHONES = (
    (re.compile(r"\+(?<![\w+/]\+)[1-9](?:[ ().-]{0,2}[0-9]){7,14}(?![\w+/=])"), RAW),
    (re.compile(r"%2B(?<==%2B)[1-9][0-9]{7,14}(?![\w%])"), PERCENT),
)
LOCAL_PHONE_END = re.compile(r"-(?<=[ -][0-9]{3}-)[0-9]{4}(?![\w-])")
LOCAL_PHONE = re.compile(r"(?<![\w-])(?:\([2-9][0-9]{2}\) |[2-9][0-9]{2}-)[0-9]{3}-[0-9]{4}$")
CARD = re.compile(r"[2-6](?<![\w.-].)[0-9]{3}([ -]?)[0-9]{4}(?:\1[0-9]{4}\1|[0-9]{2}\1)[0-9]{4,5}(?![\w-]|\.[0-9])")

NAME_BACKWARDS = re.compile(r"[=:] ?(?:[\"']\\?)?([\w\]][\w.%\[\]-]{1,60})")
QUOTED = re.compile(r""" ?(?:\\"((?:[^\\\0\n]|\\[^"])*)\\"|"((?:[^"\\\0\n]|\\.)*)"|'([^'\0\n]*)')""")
IN_URL = re.compile(r"""[^&#\s\0"'<>\\]+""")
BARE = re.compile(r""" ?((?:(?:Bearer|Basic|Token) )?[^&;,\s\0"'<>()\[\]{}\\]+)""")
REST_OF_LINE = re.compile(r""" ?([^\r\n\0'\\]+)""")
ELEMENT = re.compile(r"<(?:[\w.-]+:)?([\w.-]+)(?:\s[^<>\0]*)?(?<!/)>\s*+(?:<!\[CDATA\[)?([^<\0]+?)(?:\]\]>)?</")
NAMED_TAG = re.compile(r"<(?:input|meta|param|property|entry|add)\s[^<>\0]*>", re.I)
ATTRIBUTE = re.compile(r"""\s([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>"']+))""")
HTML_ELEMENTS = frozenset({"code", "key"})
CARD_LINE = re.compile(r"\n(?:\w+\.)?(FN|N|NICKNAME|TEL|ADR|BDAY)(?:;[^:\n\0]*)?:((?:[^\r\n\0<&]|&(?!#13;))+)")
CALENDAR_NAME = re.compile(r';CN="?([^";:\r\n\0]+)')
CARD_PROPERTIES = {"TEL": fields.PHONE, "ADR": fields.ADDRESS, "BDAY": Class("personal", "birth date")}


def secrets_in(text: str) -> Iterator[Found]:
    for match in URL_PASSWORD.finditer(text):
        yield Found(*match.span(1), fields.PASSWORD, PERCENT)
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


def named_values_in(text: str, classifier: Classifier) -> Iterator[Found]:
    yield from _assignments(text, classifier)
    if "</" in text or "<input" in text:
        yield from _elements(text, classifier)


def _emails(text: str) -> Iterator[Found]:
    for pattern, escaping in EMAIL_ENDS:
        for match in pattern.finditer(text):
            at = match.start()
            if local := LOCAL_PART_BACKWARDS.match(text[max(0, at - 200) : at][::-1]):
                yield Found(at - local.end(), match.end(), fields.EMAIL, escaping)


def _addresses(text: str) -> Iterator[Found]:
    for match in IPV4_END.finditer(text):
        first = IPV4_START.search(text, max(0, match.start() - 5), match.start())
        if first and IPV4.fullmatch(text[first.start(1) : match.end()]):
            yield Found(first.start(1), match.end(), fields.IP)
    for match in IPV6_END.finditer(text):
        if is_ipv6(text[match.start() - 4 : match.end()]):
            yield Found(match.start() - 4, match.end(), fields.IP)


def _numbers(text: str) -> Iterator[Found]:
    for pattern, escaping in PHONES:
        for match in pattern.finditer(text):
            yield Found(*match.span(), fields.PHONE, escaping)
    for match in LOCAL_PHONE_END.finditer(text):
        if phone := LOCAL_PHONE.search(text, max(0, match.end() - 14), match.end()):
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


def _assignments(text: str, classifier: Classifier) -> Iterator[Found]:
    """`name=value` and `"name": "value"`, as in URLs, logs, scripts and JSON inside a string."""
    backwards = text[::-1]
    classes = {name: _class_of(classifier, name) for name in set(NAME_BACKWARDS.findall(backwards))}
    if not any(classes.values()):
        return
    # A value is read once, however many names of its class it holds: `token=token=…` would take quadratic time.
    read_to: dict[Class, int] = {}
    for match in reversed([match for match in NAME_BACKWARDS.finditer(backwards) if classes[match[1]]]):
        found, at = classes[match[1]], len(text) - match.start()
        if found and at >= read_to.get(found, 0):
            start, read_to[found], escaping = _assigned(text, at, found, backwards[match.end() : match.end() + 1])
            if escaping:
                yield Found(start, read_to[found], found, escaping, unquote(match[1][::-1]))


@lru_cache(fields.REMEMBERED_NAMES)
def _class_of(classifier: Classifier, backwards: str) -> Class | None:
    """A stack trace's source lines assign to hundreds of names, and to the same ones in each report."""
    return classifier.of("", unquote(backwards[::-1]))


def _assigned(text: str, at: int, found: Class, before: str) -> tuple[int, int, Escaping | None]:
    """Where the value lies and how it is escaped; None if what stands there is no value."""
    if match := QUOTED.match(text, at):
        group = match.lastindex or 0
        return *match.span(group), JSON if "\\" in match[group] else RAW
    sign = text[at - 1]
    if sign == "=" and before in ("?", "&", "#", ";") and (match := IN_URL.match(text, at)):
        return *match.span(), FORM
    is_header = sign == ":" and found in (fields.AUTHORIZATION, fields.COOKIES, fields.SET_COOKIE)
    if is_header and (match := REST_OF_LINE.match(text, at)):
        return match.start(1), match.start(1) + len(match[1].rstrip('" ')), RAW
    if not (match := BARE.match(text, at)):
        return at, at, None
    # Unquoted, it is as likely to be prose or source code: "token: expired", "name = form.name", "key=make(2)".
    is_code = text.startswith(("(", "["), match.end()) or re.fullmatch(r"[a-z_]+(\.[a-z_]+)+", match[1])
    is_setting = found.treatment == "secret" and sign == "=" and text[at] != " "
    return *match.span(1), RAW if not is_code and (is_setting or re.search("[0-9]", match[1])) else None


def _elements(text: str, classifier: Classifier) -> Iterator[Found]:
    for match in ELEMENT.finditer(text):
        if match[1] not in HTML_ELEMENTS and (found := classifier.of("", match[1])):
            yield Found(match.start(2), match.start(2) + len(match[2].rstrip()), found, MARKUP, match[1])
    for tag in NAMED_TAG.finditer(text):
        spans = {match[1].lower(): match.span(match.lastindex or 0) for match in ATTRIBUTE.finditer(text, *tag.span())}
        value = spans.get("value") or spans.get("content")
        names = [text[slice(*spans[key])] for key in ("name", "key", "id", "type") if key in spans]
        for name in names if value else ():
            if value and (found := classifier.of("", name)):
                yield Found(*value, found, MARKUP, name)
                break
