"""A call's `args`: what it asks, in a form that is the same in every run."""

import copy
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from urllib.parse import quote, quote_plus, unquote_plus

import msgspec

from faultcap.limits import limit
from faultcap.runner.gateway.calls import Call
from faultcap.spec import placeholders
from faultcap.spec.cel.paths import compiled
from faultcap.spec.decimals import in_arguments
from faultcap.spec.journal import AnyEvent, Body, Captured, WorkspaceOpened

SHORTEST_REPLACED = 6
"""A shorter value, such as 0 or `paid`, turns up by chance."""
BOUNDARY = re.compile(r'^multipart/.*boundary="?([^";\s]+)', re.IGNORECASE)
FORM = re.compile(r"[\w.%+\[\]*~-]+=[^&\s]*(&[\w.%+\[\]*~-]+=[^&\s]*)*")


def literal_args(call: Call, number: Callable[[str], Any] = in_arguments) -> dict[str, Any]:
    body = call.body
    if boundary := BOUNDARY.match(call.header("content-type")):
        body = body.replace(b"--" + boundary[1].encode(), b"--boundary")
    return {"method": call.method, "path": call.path, "query": call.query, "body": parsed(body, number)}


def parsed(body: bytes, number: Callable[[str], Any] = in_arguments) -> Any:
    """JSON, else text (Base64 if it is not UTF-8), else None."""
    if not body:
        return None
    try:
        value = msgspec.json.Decoder(float_hook=number).decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return Body.of(body).text
    return body.decode() if _deeper_than(limit("depth"), value) else value


def _deeper_than(depth: int, value: Any) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_deeper_than(depth - 1, member) for member in members)


def form_fields(body: Any) -> dict[str, str] | None:
    """A body's fields, if it is a form. `args` keeps a form as text, but people name its fields."""
    if not isinstance(body, str) or not FORM.fullmatch(body):
        return None
    pairs = (pair.partition("=") for pair in body.split("&"))
    return {unquote_plus(name): unquote_plus(value) for name, _, value in pairs}


def without_volatile(args: dict[str, Any], paths: Sequence[str]) -> dict[str, Any]:
    if not paths:
        return args
    fields = form_fields(args["body"])
    kept = copy.deepcopy(args if fields is None else args | {"body": fields})
    locations = {node.location for path in paths for node in compiled(path).find(kept) if node.location}
    # From the end, so that removing one member of a list does not move the next one to be removed.
    for *parents, last in sorted(locations, reverse=True):
        holder: Any = kept
        for key in parents:
            holder = holder[key]
        del holder[last]
    if fields is not None and "body" in kept:
        pairs = args["body"].split("&")
        kept["body"] = "&".join(pair for pair in pairs if unquote_plus(pair.partition("=")[0]) in kept["body"])
    return {"method": "*", "path": "*", "query": {}, "body": None} | kept


class Bindings:
    """The values that are new in every run, each under the placeholder that stands for it."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self._spellings: dict[str, tuple[str, Any]] = {}
        self._encoded: dict[str, bytes] = {}

    def learn(self, events: Iterable[AnyEvent]) -> None:
        for event in events:
            if isinstance(event, Captured):
                self._bind(event.name, event.value)
            elif isinstance(event, WorkspaceOpened):
                self._bind("url", event.url)
                self._bind("workspace", event.path)
                for prefix, named in (("dependencies.", event.dependencies), ("fresh.", event.fresh)):
                    for name, value in named.items():
                        self._bind(prefix + name, value)
                for name, value in event.captured.items():
                    self._bind(name, value)

    def _bind(self, name: str, value: Any) -> None:
        if value is None:
            self.values.pop(name, None)
            return
        self.values[name] = value
        if isinstance(value, str | int) and len(text := str(value)) >= SHORTEST_REPLACED:
            for spelling in (text, quote(text), quote(text, safe=""), quote_plus(text)):
                self._spellings.setdefault(spelling, (name, value))
                self._encoded[spelling] = msgspec.json.encode(spelling)[1:-1]

    def abstract_args(self, args: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        # As a list, so that a captured word such as `method` leaves the four keys alone.
        members, used = self.abstract(list(args.values()))
        return dict(zip(args, members, strict=True)), used

    def abstract(self, value: Any, *, escape: bool = False) -> tuple[Any, dict[str, Any]]:
        """JSON with placeholders in place of this run's values, and what each stood for.

        With `escape`, expanding the result gives `value` back even where that holds a literal `${`.
        """
        whole = msgspec.json.encode(value)
        present = [text for text, encoded in self._encoded.copy().items() if encoded in whole]
        if not present and not escape:
            return value, {}
        present.sort(key=len, reverse=True)
        pattern = re.compile("(" + ("|".join(map(_whole_number_or_text, present)) or "(?!)") + ")")
        used: dict[str, Any] = {}

        def placeholder(spelling: str) -> str:
            name, bound = self._spellings[spelling]
            used[name] = bound
            return "${" + name + "}"

        def visit(member: Any) -> Any:
            if isinstance(member, dict):
                return {visit(key): visit(inner) for key, inner in member.items()}
            if isinstance(member, list):
                return [visit(inner) for inner in member]
            if isinstance(member, str):
                literal = placeholders.escape if escape else str
                pieces = pattern.split(member)
                return "".join(placeholder(piece) if n % 2 else literal(piece) for n, piece in enumerate(pieces))
            return placeholder(str(member)) if type(member) is int and str(member) in present else member

        return visit(value), used


def _whole_number_or_text(spelling: str) -> str:
    # Order 123456 is not in 91234567, nor port 4000 in port 40001.
    if spelling.isdecimal():
        return rf"(?:(?<![0-9])|(?<=%[0-9A-F]{{2}})){spelling}(?![0-9])"
    return re.escape(spelling) + ("(?![0-9])" if re.search(r":[0-9]+$", spelling) else "")
