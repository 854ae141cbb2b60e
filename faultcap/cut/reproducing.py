"""The first reproduction: rows are copied in under a widening bound, until the failure comes on rows that are true."""

from typing import NamedTuple

from faultcap.cut.catalog import Rows
from faultcap.cut.checking import Doubt
from faultcap.cut.outcomes import Played
from faultcap.cut.playing import Replayer

FIRST_BOUND = 20
WIDENING = 10
PLAYS_FOR_A_BOUND = 8


class Settled(NamedTuple):
    """A play that asked for no further row."""

    played: Played
    rows: Rows
    bound: int
    doubts: list[Doubt]
    truncated: bool
    """Whether some statement would have used more rows than the bound let it have."""

    @property
    def reproduced(self) -> bool:
        return self.played.fails and not self.doubts


def reproduce(replayer: Replayer) -> Settled:
    rows, bound = replayer.rows, FIRST_BOUND
    while True:
        found = settled(replayer, rows, bound)
        rows, bound = found.rows, bound * WIDENING
        if found.reproduced or found.played.error or not found.truncated or bound > replayer.subject.most_rows:
            return found


def settled(replayer: Replayer, rows: Rows, bound: int, *, is_near_miss: bool = False) -> Settled:
    """Play until no further row is asked for. Only that play counts: a transaction may not see what arrives in it."""
    follower = replayer.follower
    if follower is None:
        return Settled(replayer.play(rows, past_sign_in=is_near_miss), rows, bound, [], False)
    for _ in range(PLAYS_FOR_A_BOUND):
        # A target that starts afresh has no cache that could hide a read.
        played = replayer.play(rows, bound=bound, restart=not is_near_miss, past_sign_in=is_near_miss)
        doubts = replayer.doubts(played) if played.fails else []
        rows, before = dict(follower.rows), rows
        if len(rows) == len(before) or (played.is_well and follower.truncated):
            return Settled(played, rows, bound, doubts, follower.truncated)
    return Settled(played, rows, bound, [Doubt("the steps", "each run asks for other rows")], False)
