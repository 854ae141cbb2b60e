"""The kinds of sealed object, which the features register."""

from collections.abc import Callable, Iterable, Mapping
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
    takes_owner: bool = True
    """Whether erasing a person from such a part erases its owner. A journal takes its run; a note stands alone."""
    on_destroy: Callable[[list[UUID]], object] | None = None
    """Called with sealed ids as they are destroyed, before their rows go, and again after a restore."""
    in_use: Callable[[list[UUID]], Iterable[UUID]] | None = None
    """Given sealed ids that are due to expire, returns those that must stay for now."""


KINDS: dict[str, Kind] = {}


def register(kind: Kind) -> None:
    KINDS[kind.name] = kind


def kind_named(name: str) -> Kind:
    """A part that needs nothing special need not be registered."""
    return KINDS.get(name) or Kind(name, name.replace("_", " ").capitalize().removesuffix("s") + "s")


def labelled(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    """Counts by kind, as people read them."""
    return sorted((kind_named(name).label, count) for name, count in counts.items())
