"""Ways to spoil a valid sample."""

import copy
import functools
import json
from collections.abc import Iterator
from random import Random
from typing import Any

import yaml

# fmt: off
TEXTS = [
    "", " ", "\0", "\ud800", "\r\n", "\x85", "\u2028", "İß", "²", "٣", "😀", "%", "%00", "%ed%a0%80", "\\", "'", '"',
    "[", "]", "(", "{", "*", "?", ":", "@", "/", "//", "..", "#", "=", ";", "&", "-1", "nan", "1e999", "9" * 30,
    "9" * 5000, "a" * 5000, "(" * 500, "[" * 2000, "${", "${x}", "$${", "${fresh.}", "$..[?", "$[?@.a==1e999]",
    "$[99999999999999999999]", "a{99999999999}", "(?P<", "http://[", "http://a:99999/", "http://a:b/", "http://℀/",
    "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2025-02-30", "1e400s", "base64", "gzip", "Basic ====",
    "application/json", "text/csv", "application/x-www-form-urlencoded", "multipart/form-data; boundary=",
    "text/plain; charset=hex", "text/plain; charset=utf-16", "text/plain; charset=unicode_escape", '{"a":"\\ud800"}',
    '{"a":NaN}', '{"a":1e999}',
]
VALUES = [
    None, True, 0, -1, 0.5, 2**31, 2**63, -(2**63) - 1, 10**400, 1e308, -1e308, float("nan"), float("inf"),
    [], {}, [None], [[]], [{}], {"": None}, {"a": {"b": []}}, json.loads("[" * 150 + "]" * 150),
]
PIECES = [
    b"\xff", b"\xed\xa0\x80", b"\xef\xbb\xbf", b"\n", b"\n---\n", b"\t", b"&a ", b"*a", b"<<: ", b"? ", b"!!binary ",
    b"!!int ", b"!!float ", b"!!set ", b"0x", b"0o9", b".inf", b"~", b"\\ud800", b"\\U99999999", b"&#0;", b"&#xD800;",
    b"<!DOCTYPE a [<!ENTITY b 'c'>]>", b"<![CDATA[", b"\xff" * 8, bytes(8),
    *(text.encode(errors="surrogatepass") for text in TEXTS),
]
# fmt: on


def spoil(sample: bytes, chance: Random) -> bytes:
    documents = _documents(sample)
    if documents is None or chance.random() < 0.3:
        return spoil_bytes(sample, chance)
    documents = copy.deepcopy(documents)
    places = list(_places(documents))
    for _ in range(chance.choice((1, 1, 2, 3))):
        _change(*chance.choice(places), places, chance)
    if sample.lstrip().startswith((b"{", b"[")):
        return "\n".join(map(json.dumps, documents)).encode()
    return "\n---\n".join(map(_as_yaml, documents)).encode()


def spoil_bytes(sample: bytes, chance: Random) -> bytes:
    data = bytearray(sample)
    for _ in range(chance.choice((1, 1, 2, 4))):
        at, other = chance.randint(0, len(data)), chance.randint(0, len(data))
        if chance.random() < 0.5:  # Where a value starts.
            at = data.find(chance.choice((b'="', b": ", b'":')), at) + 2
        new = chance.choice((b"", chance.randbytes(1), data[other : other + 40], *chance.sample(PIECES, 3)))
        data[at : at + chance.choice((0, 0, len(new), len(new), 1, 4, 30, len(data)))] = new
    return bytes(data)


@functools.cache
def _documents(sample: bytes) -> list[Any] | None:
    """As JSON, JSON lines or YAML."""
    for read in (
        lambda: [json.loads(sample)],
        lambda: [json.loads(line) for line in sample.splitlines()],
        lambda: json.loads(json.dumps(list(yaml.safe_load_all(sample)), default=str)),
    ):
        try:
            documents = read()
        except (ValueError, yaml.YAMLError):
            continue
        return documents if all(isinstance(each, dict | list) for each in documents) else None
    return None


def _as_yaml(document: Any) -> str:
    """A key to a line, which is how the importers recognise YAML."""
    if not isinstance(document, dict):
        return json.dumps(document)
    return "\n".join(
        f"{key if key.isidentifier() else json.dumps(key)}: {json.dumps(document[key])}" for key in document
    )


def _places(value: Any) -> Iterator[tuple[Any, Any, Any]]:
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key, member
        if isinstance(member, dict | list):
            yield from _places(member)


def _change(owner: Any, key: Any, old: Any, places: list[tuple[Any, Any, Any]], chance: Random) -> None:
    roll, text = chance.random(), chance.choice(TEXTS)
    _, other_key, other = chance.choice(places)
    if roll < 0.08 and isinstance(owner, dict):
        owner.pop(key, None)
    elif roll < 0.16 and isinstance(owner, dict):
        owner[chance.choice((text, str(other_key)))] = owner.pop(key, None)
    elif roll < 0.28:
        owner[key] = copy.deepcopy(other)
    elif roll < 0.85 and isinstance(old, str):
        at = chance.randint(0, len(old))
        owner[key] = chance.choice((text, old[:at] + text + old[at:], old[:at] + text))
    else:
        owner[key] = copy.deepcopy(chance.choice(VALUES))
