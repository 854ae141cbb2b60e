"""Says how to find a value in an answer, in a way that will find its counterpart in the answer of a replay."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from faultcap.drafting.words import looks_generated, names_an_id
from faultcap.spec.cel import paths
from faultcap.spec.escapes import WAYS, Encoding
from faultcap.spec.recipe import Capture

Location = tuple[str | int, ...]
INSIDE_A_VALUE = r"&(?!amp|quot|#0?3[49]|#x2[27])#?\w+;|\\(?!u002[267])[/ux]"
"""An escape, unless it is of a sign that ends a value."""
CONTEXT_WORDS = 5
CONTEXT_LENGTH = 120


def json_path(root: Any, location: Location) -> str:
    """Rows are picked by what they say rather than by position, since new ids may sort differently."""
    exact, portable, value = "$", "$", root
    for key in location:
        step = f"[{key}]" if isinstance(key, int) else _member(key)
        exact += step
        if isinstance(key, int):
            portable += _filter(value, key) or step
        else:
            portable += ".*" if looks_generated(key) else step
        value = value[key]
    return portable if paths.problem_with(portable) is None and paths.find(portable, root)[:1] == [value] else exact


def _member(key: str) -> str:
    return f".{key}" if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) else f"[{json.dumps(key)}]"


def _filter(rows: list[Any], index: int) -> str | None:
    row = rows[index]
    if len(rows) == 1 or not isinstance(row, dict):
        return None
    for key, text in row.items():
        is_label = isinstance(text, str) and 0 < len(text) <= 60 and not names_an_id(key)
        if (
            is_label
            and not any(map(looks_generated, text.split()))
            and not re.search(r"\d\d:\d\d|/\d", text)
            and sum(isinstance(other, dict) and other.get(key) == text for other in rows) == 1
        ):
            return f"[?@{_member(key)} == {json.dumps(text, ensure_ascii=False)}]"
    return None


def in_text(
    capture: Callable[..., Capture],
    text: str,
    start: int,
    end: int,
    value: str,
    *,
    is_markup: bool,
    undone: Sequence[Encoding] = (),
) -> Capture:
    """Undoes the escapes that its place allows, since a replay's value may need one that the recorded value did not."""
    regex = pattern(text, start, end)
    if _is_simple(text[start:end]):
        return capture(regex=regex, decode=[*undone])
    lead = text[max(0, start - 80) : start]
    in_script = is_markup and text.rfind("<script", 0, start) > text.rfind("</script", 0, start)
    possible: dict[Encoding, bool] = {
        "html": is_markup and not in_script,
        "json": in_script or (not is_markup and bool(re.search("[\"']", lead))) or "&quot;" in lead,
        "url": bool(re.search(r"(?:[?&#]|&amp;|\\u0026)[\w-]+=$", lead)) and "form" not in undone,
        "form": False,
        "base64": False,
    }
    # An escape that is still in the value is one that the client sent back as it was.
    decode = [way for way, may in possible.items() if way in undone or (may and not WAYS[way].escape.search(value))]
    return capture(regex=regex, decode=decode)


def _is_simple(value: str) -> bool:
    """A number, a digest or a UUID, whose like will never need an escape."""
    return bool(re.fullmatch(r"[0-9a-f]+(?:-[0-9a-f]+)*", value))


def pattern(text: str, start: int, end: int) -> str:
    """A regular expression whose group is `text[start:end]`, anchored on the fixed words before it."""
    value = text[start:end]
    group = f"({_sign_class(value, text[start - 1 : start], text[end : end + 1])}+)"
    before = text[max(0, start - CONTEXT_LENGTH) : start]
    anchor = ""
    for word in reversed(list(re.finditer(r"[\w-]+", before))[-CONTEXT_WORDS:]):
        if looks_generated(word[0]) or word[0].isdigit():
            anchor = anchor or _escape(before[word.end() :])
            break
        anchor = _escape(before[word.start() :])
        if (first := re.search(anchor + group, text)) and first[1] == value:
            return anchor + group
    anchor = anchor or "^" + _escape(before)
    earlier = sum(match.start(1) < start for match in re.finditer(anchor + group, text))
    return (
        rf"(?:[\s\S]*?{anchor}{group.replace('(', '(?:', 1)}){{{earlier}}}[\s\S]*?{anchor}{group}"
        if earlier
        else anchor + group
    )


def _sign_class(value: str, leading: str, following: str) -> str:
    if value.isascii() and value.isdigit():
        return r"\d"
    is_enclosed = leading in "\"'=>;" and following in "\"'<&\\"
    if _is_simple(value) or (re.fullmatch(r"[\w-]+", value) and "fcsecret_" not in value and not is_enclosed):
        return r"[\w-]"
    # A marker says nothing of the signs in the secret that it stands for.
    stops = {following, *"\"'<>&;\\"} - {"", *re.sub(INSIDE_A_VALUE, "", value)} - set(" \t\r\n")
    signs = "[^" + "".join(map(_escape, sorted(stops))) + ("" if re.search(r"\s", value) else r"\s") + "]"
    return f"(?:{INSIDE_A_VALUE}|{signs})"


def _escape(text: str) -> str:
    escaped = re.sub(r"([.^$*+?{}\[\]\\|()])", r"\\\1", text)
    # Sanitizing may have changed the spacing of JSON.
    return re.sub(r'\s+|(?<=":)', r"\\s*", re.sub(r'(?<=":)\s+', "", escaped))
