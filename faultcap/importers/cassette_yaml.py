"""YAML as recorders write it, read as plain data: no tag builds an object, and every scalar stays text."""

from collections.abc import Iterator
from typing import Any

from yaml import CBaseLoader, YAMLError, events, parse

from faultcap.errors import InvalidFile, LimitExceeded
from faultcap.importers.compression import within_limit
from faultcap.importers.exchanges import from_base64
from faultcap.importers.source import Source
from faultcap.limits import limit, setting

STANDARD = "tag:yaml.org,2002:"
BINARY = {"!!binary", "!binary"}
HARMLESS = BINARY | {
    *(f"!!{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map", "timestamp")),
    *(f"!!python/{name}" for name in ("unicode", "str", "tuple", "list", "dict", "long", "int", "float", "bool")),
    "!",
}
NULLS = {"", "~", "null", "Null", "NULL"}


def documents(source: Source) -> list[Any]:
    """The file's documents, whether it is YAML or JSON. Empty ones are left out."""
    if source.is_json:
        return source.documents()
    data = within_limit(source.data, "document_bytes", source.name)
    try:
        return [document for document in Builder(source, parse(data, Loader=CBaseLoader)) if document is not None]
    except YAMLError as problem:
        mark = getattr(problem, "problem_mark", None)
        reason = getattr(problem, "problem", None) or getattr(problem, "reason", "")
        raise source.invalid(f"This is not valid YAML: {reason}.", mark.line + 1 if mark else None) from None


class Builder:
    def __init__(self, source: Source, stream: Iterator[Any]) -> None:
        self.source = source
        self.stream = stream
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.nodes = self.characters = 0
        self.most_nodes, self.most_characters, self.deepest = limit("yaml_nodes"), limit("upload_bytes"), limit("depth")

    def __iter__(self) -> Iterator[Any]:
        for event in self.stream:
            if isinstance(event, events.DocumentStartEvent):
                yield self.node(next(self.stream), 1)

    def node(self, event: Any, depth: int) -> Any:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refusal(event, "An alias refers to no earlier anchor.")
            value, nodes, characters = self.anchors[event.anchor]
            self.count(nodes, characters)
            return value
        before = self.nodes, self.characters
        value = self.value(event, depth)
        if event.anchor:
            self.anchors[event.anchor] = value, self.nodes - before[0], self.characters - before[1]
        return value

    def value(self, event: Any, depth: int) -> Any:
        tag = str(event.tag or "").replace(STANDARD, "!!")
        if tag and tag not in HARMLESS:
            problem = f"The YAML tag {tag[:80]} would build an object, so it is refused. Record plain data instead."
            raise self.refusal(event, problem)
        if isinstance(event, events.ScalarEvent):
            self.count(1, len(event.value))
            if tag in BINARY:
                data = from_base64(event.value)
                return event.value if data is None else data
            return None if event.value in NULLS and not event.style and not tag else event.value
        if depth > self.deepest:
            raise self.source.too_deep()
        self.count(1, 0)
        members = []
        while not isinstance(member := next(self.stream), events.CollectionEndEvent):
            members.append(self.node(member, depth + 1))
        if isinstance(event, events.SequenceStartEvent):
            return members
        return {key_of(key): value for key, value in zip(members[::2], members[1::2], strict=True)}

    def refusal(self, event: Any, problem: str) -> InvalidFile:
        return self.source.invalid(problem, event.start_mark.line + 1)

    def count(self, nodes: int, characters: int) -> None:
        self.nodes += nodes
        self.characters += characters
        if self.nodes > self.most_nodes or self.characters > self.most_characters:
            name = "yaml_nodes" if self.nodes > self.most_nodes else "upload_bytes"
            raise LimitExceeded(
                f"{self.source.name} is too large with its YAML aliases expanded. Split it, or raise {setting(name)}."
            )


def key_of(key: Any) -> str:
    return key.decode("latin-1") if isinstance(key, bytes) else str(key)
