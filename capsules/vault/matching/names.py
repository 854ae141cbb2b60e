"""Finding a name whose parts stand in separate fields, in any notation that puts a field's name before its value."""

import csv
import re
from collections.abc import Iterator

PARTS = {
    "first": "first",
    "given": "first",
    "fore": "first",
    "f": "first",
    "middle": "middle",
    "last": "last",
    "family": "last",
    "sur": "last",
    "l": "last",
}
PART = re.compile(r"(first|given|fore|middle|last|family|sur|(?<![a-z])[fl](?=name))(?:[ _.-]?names?)?(?![a-z_])")
VALUE = re.compile(
    r"""
    (?: (?P<pair> ["']\s*,\s*["']value["']\s*:\s*(?:\{\s*"\w+"\s*:\s*)? | ["'][^<>\n]{0,80}?\svalue= )
      | \]?["']?\s{0,3}(?:=>|[:=>])\s{0,3}\[?\s*
      | "\r?\n\r?\n
    )
    ["']{0,2} (?P<value> [^\W\d_] (?: [^\W_] | [ +.\u2019-](?!\w+["']?\s?[:=]) | '(?=\w) ){0,80} )
    """,
    re.VERBOSE,
)
OWNER = re.compile(r"[\w.\[\]-]*\Z")
BRACE = re.compile(r"[{}]")
STARTS_A_STRING = re.compile(r'": ?"')
LONGEST_ROW = 10_000
FURTHEST = 2000
"""Parts that stand further apart are not of one record."""


def split_names(text: str) -> Iterator[str]:
    """Each full name in lower-case text, with and without its middle name."""
    if "name" in text or "last" in text or "family" in text:
        for parts in (*_by_field(text), *_by_column(text)):
            if "first" in parts and "last" in parts:
                yield f"{parts['first']} {parts['last']}"
                yield f"{parts['first']} {parts.get('middle', '')} {parts['last']}"


def _by_field(text: str) -> Iterator[dict[str, str]]:
    """`billing_first_name` goes with `billing_last_name`, until a part comes again or their object ends."""
    records: dict[str, tuple[dict[str, str], int]] = {}
    for field in PART.finditer(text):
        if not (given := VALUE.match(text, field.end())):
            continue
        owner = next(OWNER.finditer(text, max(0, field.start() - 40), field.start()))[0]
        parts, end = records.get(owner, ({}, 0))
        apart = field.start() - end > FURTHEST or (not given["pair"] and _leaves_object(text[end : field.start()]))
        if apart or PARTS[field[1]] in parts:
            yield parts
            parts = {}
        parts[PARTS[field[1]]] = given["value"]
        records[owner] = parts, given.end()
    yield from (parts for parts, _ in records.values())


def _leaves_object(between: str) -> bool:
    depth = 0
    for brace in BRACE.findall(between):
        depth += 1 if brace == "{" else -1
        if depth < 0:
            return True
    return depth > 0


def _by_column(text: str) -> Iterator[dict[str, str]]:
    """The rows under a table's heading, which may be the first line of a JSON string."""
    delimiter = ","
    columns: dict[int, str] = {}
    for line in text.splitlines():
        if columns and len(line) < LONGEST_ROW:
            cells = next(csv.reader([line], delimiter=delimiter), [])
            yield {part: cells[place] for place, part in columns.items() if place < len(cells)}
        if "name" in line and len(heading := STARTS_A_STRING.split(line)[-1]) < LONGEST_ROW:
            sign = max(",;\t|", key=heading.count)
            titles = enumerate(map(PART.search, heading.split(sign)))
            if len(named := {place: PARTS[title[1]] for place, title in titles if title}) > 1:
                delimiter, columns = sign, named
