"""What an erasure looks for, as keyed hashes, and whose a record is that holds one of them.

Pseudonyms keep a value's shape, so where few values have that shape, the pseudonym of `a7` is `k3`, who may be
a person too. Text alone cannot tell the two apart. The subjects that a record was sealed with can.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any, Literal, NamedTuple
from uuid import UUID

import msgspec

from capsules.vault.matching import index
from capsules.vault.matching.subjects import Needle, rival_needle

Unexplained = Literal["erase", "ask_if_known", "ask"]


class Doubtful(NamedTuple):
    """A pseudonym that could be someone else's real identifier."""

    needle: Needle
    unexplained: Unexplained
    """What to do with a record that holds it and is about no rival. `ask_if_known` erases if nobody has that name."""


class Sought(msgspec.Struct):
    type: str
    needles: list[Needle]
    """The identifier's spellings, and those of its pseudonyms that can be nobody else's."""
    rivals: dict[str, list[str]]
    """By a needle's digest, the other people whom that text may stand for."""
    doubtful: list[Doubtful] = []

    @classmethod
    def read(cls, stored: dict[str, Any]) -> "Sought":
        if "rivals" in stored:
            return msgspec.convert(stored, cls)
        # Format 1 listed the identifier's needles and then as many for each of two pseudonyms, which ids had not.
        needles = [Needle(*needle) for needle in stored["needles"]]
        own = len(needles) if stored["type"].endswith("id") or len(needles) % 3 else len(needles) // 3
        others = [needle.digest for needle in needles[own:]]
        doubtful = [Doubtful(needle, "ask_if_known") for needle in needles[own:]]
        return cls(stored["type"], needles[:own], dict.fromkeys(others, others), doubtful)

    @property
    def in_text(self) -> list[Needle]:
        return [*self.needles, *(each.needle for each in self.doubtful)]

    @property
    def turned_away(self) -> list[Needle]:
        rivals = (rival_needle(own, rival) for own in self.needles for rival in self.rivals.get(own.digest, ()))
        return [*self.needles, *rivals]


class Attribution:
    def __init__(self, sought: Iterable[Sought]) -> None:
        self.types: dict[str, str] = {}
        self.certain: set[str] = set()
        self._rivals: dict[str, list[str]] = {}
        self._doubtful: dict[str, Unexplained] = {}
        self._is_known = cache(lambda digest: bool(index.declared_about(digest)[:1]))
        for each in sought:
            self.types |= {needle.digest: each.type for needle in each.in_text}
            self.certain |= {needle.digest for needle in each.needles}
            self._rivals |= each.rivals
            for needle, unexplained in each.doubtful:
                if self._doubtful.get(needle.digest) != "erase":
                    self._doubtful[needle.digest] = unexplained

    def whose(self, sealed_id: UUID, digest: str, as_it_came: bool) -> Literal["subject", "other", "undecided"]:
        """Of a record that holds this text, and was not itself sealed with the subject."""
        rivals = self._rivals.get(digest, [])
        if digest in self.certain and (as_it_came or not rivals):
            return "subject"
        if about := index.nearest_declared([sealed_id], [*self.certain, *rivals]):
            return "other" if self.certain.isdisjoint(about) or not about.isdisjoint(rivals) else "subject"
        unexplained = "erase" if digest in self.certain else self._doubtful[digest]
        ask = unexplained == "ask" or (unexplained == "ask_if_known" and self._is_known(digest))
        return "undecided" if ask else "subject"
