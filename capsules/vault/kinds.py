"""The kinds of sealed object, which the features register."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from uuid import UUID


@dataclass(frozen=True)
class Kind:
    name: str
    label: str
    """Plural, as a heading."""
    days: int | None = None
    """The default retention period. None keeps it until it is deleted or its owner goes."""
    keep_rows: bool = True
    """Whether the rows that point at a destroyed object stay, to say when it went."""
    on_destroy: Callable[[list[UUID]], object] | None = None
    """Called with sealed ids as they are destroyed, before their rows go, and again after a restore."""
    in_use: Callable[[list[UUID]], Iterable[UUID]] | None = None
    """Given sealed ids that are due to expire, returns those that must stay for now."""


KINDS: dict[str, Kind] = {}


def register(kind: Kind) -> None:
    KINDS[kind.name] = kind


def kind_named(name: str) -> Kind:
    return KINDS.get(name) or Kind(name, name.replace("_", " ").capitalize())
