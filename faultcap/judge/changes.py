"""What one run changed: each probe's rows before and after its steps, and the calls that it made."""

from typing import Any

import msgspec

from faultcap.judge.compare import canonical
from faultcap.judge.compare.diff import RowDiff, diff_keyed
from faultcap.judge.progress import after_setup
from faultcap.spec.journal import Effect, Journal
from faultcap.spec.observations import Observations, effect_row


class ProbeChange(msgspec.Struct, frozen=True):
    probe: str
    before: int | None
    after: int | None
    rows: list[RowDiff] = []
    """Side A is the state before, so `only_in_b` is a row that the steps added."""
    not_measured: str | None = None
    """Why there is no diff. No rows and no reason means that nothing changed."""


class Call(msgspec.Struct, frozen=True):
    event: int
    dependency: str
    request: dict[str, Any]


class Changes(msgspec.Struct, frozen=True):
    state: list[ProbeChange]
    effects: list[Call]


def changes(journal: Journal) -> Changes:
    seen = Observations.of(journal)
    calls = [event for event in after_setup(journal) if isinstance(event, Effect)]
    return Changes(
        [
            _change(name, key, seen.before.get(name), seen.state.get(name))
            for name, key in journal.manifest.probes.items()
        ],
        [Call(call.seq, call.dependency, effect_row(call)) for call in calls],
    )


def _change(probe: str, key: list[str], before: list[Any] | None, after: list[Any] | None) -> ProbeChange:
    counts = [None if rows is None else len(rows) for rows in (before, after)]
    if before is None or after is None:
        moment = "after" if after is None else "before"
        return ProbeChange(probe, counts[0], counts[1], not_measured=f"It was not read {moment} the steps.")
    tables = [canonical.in_key_order(rows, key) for rows in (before, after)]
    return ProbeChange(probe, counts[0], counts[1], diff_keyed(tables[0], tables[1], key))
