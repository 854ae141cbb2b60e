"""Checks that a journal is a causal history: numbered in order, with each event after its cause."""

from faultcap.spec import journal as j

CAUSED_BY: dict[type[j.Event], type[j.Event]] = {j.ResponseReceived: j.RequestSent, j.EffectAnswered: j.Effect}


def first_flaw(journal: j.Journal) -> str | None:
    """It names events by number and type, and never quotes them."""
    if not journal.events or not isinstance(journal.events[0], j.RunStarted) or journal.events[0].cause is not None:
        return "it does not begin with the start of a run"
    for index, event in enumerate(journal.events):
        if event.seq != index:
            return f"event {index} is numbered {event.seq}"
        if index and (event.cause is None or not 0 <= event.cause < index):
            return f"event {index} ({event.type}) does not follow its cause"
        cause = journal.events[event.cause or 0]
        if not isinstance(cause, CAUSED_BY.get(type(event), j.Event)):
            return f"event {index} ({event.type}) cannot be caused by event {cause.seq} ({cause.type})"
    return None
