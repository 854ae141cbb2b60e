"""Tells whether a disguised recipe still does what the original did."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from faultcap.privacy.made_up import changed_words, pieces, translated
from faultcap.search.disguise.names import every_step
from faultcap.search.disguise.places import recorded_values
from faultcap.search.failure import failed_assertions
from faultcap.search.runs import Run
from faultcap.spec.fixtures import Fixture
from faultcap.spec.journal import AnyEvent, FixtureUsed, Logged, NoAnswer, ResponseReceived
from faultcap.spec.recipe import Recipe


class Statuses:
    """How each step was answered in some runs of the original."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._seen: dict[str, set[int]] = defaultdict(set)
        for run in runs:
            for step, status in _statuses(run):
                self._seen[step].add(status)
        # Which of the requests that race gets which answer is chance.
        for group in every_step(runs[0].recipe):
            shared = set().union(*(self._seen[member.id] for member in group.together))
            self._seen.update(dict.fromkeys((member.id for member in group.together), shared))

    def difference(self, run: Run) -> str | None:
        for step, status in _statuses(run):
            # The set-up is in the journal only of the run that made its base.
            if (seen := self._seen.get(step)) and status not in seen:
                return f"{step} got {status or 'no answer'}, not {min(seen) or 'no answer'}"
        return None


def readings(run: Run, original: Recipe, mapping: Mapping[str, str]) -> list[Run]:
    """The run as one of the original: with what it echoed changed back, and as it is, since a count may only look
    like a made-up number."""
    back = {new: old for old, new in changed_words(mapping).items()}
    return [_as_run_of(original, run, words) for words in (back, {k: v for k, v in back.items() if not k.isdecimal()})]


def expected_untested(failing: Run, fixtures: Sequence[Fixture]) -> list[str]:
    """What must stay when nothing shows that the case can still pass.

    A failed assertion goes on failing whatever it expects. Only a word that the recipe also sends is safe to change,
    since a fixed build will echo the new one. A number may have been worked out from others. The same goes for
    a fixture that only a fixed build asks for.
    """
    failed = {result.id for result in failed_assertions(failing)}
    assertions = [each for each in failing.recipe.assertions if each.id in failed]
    hashes = {use.args_hash for use in failing.journal.of(FixtureUsed)}
    unused = [fixture for fixture in fixtures if fixture.stated_hash not in hashes]
    read = [replace(failing.recipe, assertions=[]), *(fixture for fixture in fixtures if fixture not in unused)]
    sent = [each for part in read for each in recorded_values(part)]
    echoed = {piece.key for each in sent for piece in pieces(each.value)}
    expected = [
        piece for each in (*assertions, *unused) for found in recorded_values(each) for piece in pieces(found.value)
    ]
    untested = [piece for piece in expected if piece.key not in echoed or _is_quantity(piece.key)]
    staying = [piece.text for piece in untested]
    if any(_is_quantity(piece.key) and piece.key not in echoed for piece in untested):
        staying += [each.value for each in sent if _is_quantity(each.value)]
    return staying


def _is_quantity(text: str) -> bool:
    return text.lstrip("-").replace(".", "", 1).isdecimal()


def _statuses(run: Run) -> list[tuple[str, int]]:
    """The last of each step, since one that polls may see others on its way."""
    answers = [event for event in run.journal.events if isinstance(event, ResponseReceived | NoAnswer)]
    return [*{event.step: getattr(event, "status", 0) for event in answers if not event.duplicate}.items()]


def _as_run_of(original: Recipe, run: Run, words: Mapping[str, str]) -> Run:
    ids = {new.id: old.id for new, old in zip(every_step(run.recipe), every_step(original), strict=True)}

    def data(value: Any) -> Any:
        if isinstance(value, dict):
            return {data(key): data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(data, value)]
        return type(value)(translated(str(value), words)) if type(value) in (str, int, float) else value

    def event(old: AnyEvent) -> AnyEvent:
        if isinstance(old, Logged):
            return replace(old, text=_in_lines(old.text, words))
        if isinstance(old, ResponseReceived) and old.status >= 400:
            old = replace(old, body=replace(old.body, text=translated(old.body.text, words)))
        return replace(old, step=ids[step]) if (step := getattr(old, "step", None)) in ids else old

    results = [
        replace(each, observed=data(each.observed), expected=data(each.expected)) for each in run.result.assertions
    ]
    journal = replace(run.journal, events=[*map(event, run.journal.events)])
    return Run(original, journal, replace(run.result, assertions=results))


def _in_lines(log: str, words: Mapping[str, str]) -> str:
    """A traceback's line numbers are the build's own."""
    return "".join(line if line[:1].isspace() else translated(line, words) for line in log.splitlines(keepends=True))
