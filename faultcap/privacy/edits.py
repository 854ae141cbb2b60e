"""The replacements to make in one text, where the things found in it may overlap."""

from faultcap.privacy import fields, markers
from faultcap.privacy.fields import Class
from faultcap.privacy.policy import STRENGTH

Edit = tuple[int, int, str]
FREE, FIRM, BY_A_RULE = 0, 1, 2
"""A place that a rule took is marked `BY_A_RULE` plus the strength of its treatment."""


class Edits:
    """The one found first wins. But a rule that hides part of a value must not leave the rest of it in the open,
    and one that hides less gives way to what hides more.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._taken = bytearray(len(text))
        self._by_start: dict[int, Edit] = {}

    def has_room(self, start: int, end: int, found: Class) -> bool:
        place = self._taken[start:end]
        if FIRM in place or (found.treatment == "plain" and any(place)):
            return False
        return min(place) < BY_A_RULE + STRENGTH[found.treatment]

    def keep(self, start: int, end: int) -> None:
        self._taken[start:end] = self._taken[start:end].replace(bytes([FREE]), bytes([FIRM]))

    def take(self, start: int, end: int, new: str, found: Class) -> None:
        taken, is_kept = self._taken, new == self._text[start:end]
        if (strongest := max(taken[start:end]) - BY_A_RULE) >= 0:
            if is_kept:
                return
            whole = self._with_what_it_cuts(start, end)
            if (
                whole != (start, end) or strongest > STRENGTH[found.treatment]
            ):  # Neither replacement fits the two together.
                (start, end), new = whole, markers.OMITTED
            for at in range(start, end):
                self._by_start.pop(at, None)
        gives_way = found.type == fields.RULE and not is_kept
        taken[start:end] = bytes([BY_A_RULE + STRENGTH[found.treatment] if gives_way else FIRM]) * (end - start)
        if not is_kept:
            self._by_start[start] = start, end, new

    def in_order(self) -> list[Edit]:
        return sorted(self._by_start.values())

    def _with_what_it_cuts(self, start: int, end: int) -> tuple[int, int]:
        while self._taken[start] >= BY_A_RULE and start not in self._by_start:
            start -= 1
        while end < len(self._taken) and self._taken[end] >= BY_A_RULE and end not in self._by_start:
            end += 1
        return start, end
