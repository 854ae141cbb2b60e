"""YAML as recorders write it, read as plain data: no tag builds an object, and every scalar stays text."""

from typing import Any

from faultcap.compression import within_limit
from faultcap.errors import LimitExceeded, Refusal
from faultcap.importers.source import Source
from faultcap.importers.traffic.exchanges import from_base64
from faultcap.spec.files.yaml12 import Reader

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
    reader = CassetteReader(within_limit(source.data, "document_bytes", source.name), source.name)
    return [document for _, document in reader.documents()]


class CassetteReader(Reader):
    def too_much(self, event: Any, problem: str) -> Refusal:
        return LimitExceeded(f"{self.source}: {problem}")

    def check_tag(self, event: Any) -> None:
        if (tag := _tag(event)) and tag not in HARMLESS:
            problem = f"The YAML tag {tag[:80]} would build an object, so it is refused. Record plain data instead."
            raise self.refuse(event, problem)

    def scalar(self, event: Any) -> Any:
        if _tag(event) in BINARY and (data := from_base64(event.value)) is not None:
            return data
        return None if event.value in NULLS and not event.style and not event.tag else event.value

    def mapping(self, depth: int) -> dict[str, Any]:
        members = self.sequence(depth)
        keys = (key.decode("latin-1") if isinstance(key, bytes) else str(key) for key in members[::2])
        return dict(zip(keys, members[1::2], strict=True))


def _tag(event: Any) -> str:
    return str(event.tag or "").replace(STANDARD, "!!")
