"""Places on a page that other features fill, without the page knowing of them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from projects.models import Actor


@dataclass(frozen=True)
class Fragment:
    template: str
    context: dict[str, Any] = field(default_factory=dict)


Filler = Callable[[Actor, Any], Fragment | None]
F = TypeVar("F", bound=Filler)
_fillers: dict[str, list[tuple[int, Filler]]] = defaultdict(list)


def fills(slot: str, order: int = 50) -> Callable[[F], F]:
    """Register `filler(actor, subject)`, which gives what to show there, or None."""

    def register(filler: F) -> F:
        _fillers[slot].append((order, filler))
        _fillers[slot].sort(key=lambda entry: entry[0])
        return filler

    return register


def fragments(slot: str, actor: Actor, subject: Any) -> list[Fragment]:
    return [fragment for _, filler in _fillers[slot] if (fragment := filler(actor, subject))]
