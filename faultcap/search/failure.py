"""The test that every reduction must pass: is this still the same failure?"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from faultcap.judge.assertions import shown
from faultcap.judge.progress import after_setup
from faultcap.search.counts import is_count, sides_of_counts
from faultcap.search.flow import inputs_of_check
from faultcap.search.runs import Run
from faultcap.search.wording import Reader, Wording, Words
from faultcap.spec.journal import AnyEvent, Journal, Logged, NoAnswer, PhaseStarted, RequestSent, ResponseReceived
from faultcap.spec.recipe import Assertion
from faultcap.spec.result import AssertionResult


@dataclass(frozen=True)
class Symptom:
    """How one assertion failed in one run."""

    assertion: Assertion | None
    """None for a case in a tool's report."""
    result: AssertionResult
    observed: Words
    count_sides: tuple[int, ...]
    status: int | None
    """Of the first error answer that the assertion read: 0 for no answer, None if it read no error."""
    body: Words
    log: Words
    """The errors logged while that answer was made; with no error answer, all that the steps logged."""
    later_log: Words

    @classmethod
    def of(cls, run: Run, result: AssertionResult) -> Self:
        assertion = next((each for each in run.recipe.assertions if each.id == result.id), None)
        reader, events = Reader(run.journal), _own_events(run.journal)
        answer = _first_error(run, result, assertion)
        request = (answer.cause or 0) if answer else 0
        logs = _logs_by_request([event for event in events if event.seq >= request], answer)
        # A server may write its traceback just after it has answered, so it can be collected one request late.
        log = reader.errors(logs[0]) or reader.errors("".join(logs[:2]))
        later_log = log | reader.errors("".join(logs))
        if answer and not log:
            log, later_log = reader.complaints(logs[0]), reader.complaints("".join(logs))
        status, body = (answer.status, answer.body.text) if isinstance(answer, ResponseReceived) else (0, "")
        return cls(
            assertion=assertion,
            result=result,
            observed=reader.observed(result.observed) if assertion else reader.body(result.reason),
            count_sides=tuple(sides_of_counts(assertion.observe, run.journal)) if assertion else (),
            status=status if answer else None,
            body=reader.body(body),
            log=log,
            later_log=later_log,
        )

    @property
    def is_count(self) -> bool:
        return self.assertion is not None and is_count(self.assertion.observe)

    @property
    def side(self) -> int | None:
        """For a number, whether it is above (1) or below (-1) what was expected, or between two choices (0)."""
        bounds = [each for value in self.result.expected.values() for each in _as_list(value) if _is_number(each)]
        if not bounds or not _is_number(self.result.observed):
            return None
        return int(self.result.observed > max(bounds)) - int(self.result.observed < min(bounds))

    @property
    def kind(self) -> Hashable:
        return self.result.id, self.side, self.count_sides, self.status

    @property
    def is_absence(self) -> bool:
        """Whether a recipe that simply did less might show the same, on any build."""
        lacking = self.side == -1 or self.result.observed in (False, None, "", [], {})
        return lacking and not self.status and 1 not in self.count_sides


class Manner:
    """The way in which one assertion fails, learnt from several runs of the original."""

    def __init__(self, symptoms: Sequence[Symptom]) -> None:
        usual = Counter(symptom.kind for symptom in symptoms).most_common(1)[0][0]
        alike = [symptom for symptom in symptoms if symptom.kind == usual]
        self.example = alike[0]
        self._values = [symptom.result.observed for symptom in alike]
        self._observed = Wording.of([symptom.observed for symptom in alike])
        self._body = Wording.of([symptom.body for symptom in alike])
        self._log = Wording.of([symptom.log for symptom in alike])
        self._later_log = Wording.of([symptom.later_log for symptom in alike])

    def difference(self, symptom: Symptom) -> str | None:
        original = self.example
        if symptom.assertion != original.assertion:
            return "the assertion itself changed"
        if not self._same_value(symptom):
            return f"observed {shown(symptom.result.observed)}, not {shown(original.result.observed)}"
        if symptom.count_sides != original.count_sides:
            return "a count in it is on another side of what it is compared with"
        if symptom.status != original.status:
            return f"it read {_answer(symptom.status)}, not {_answer(original.status)}"
        if not self._body.matches(symptom.body):
            return "the answer holds a different error"
        # With no error answer to tie them to, the original's logged errors may belong to steps that do not matter.
        error_is_lost = original.status is not None and not self._log.is_in(symptom.later_log)
        if error_is_lost or not self._later_log.allows(symptom.log):
            return "the log holds a different error"
        return None

    def _same_value(self, symptom: Symptom) -> bool:
        if symptom.side != self.example.side:
            return False
        if symptom.is_count and symptom.side == 1:
            return True
        if symptom.is_count and symptom.side == -1:
            # Removing any write deepens a shortfall, and that is the recipe's doing, not the target's.
            return bool(symptom.result.observed >= min(self._values))
        return self._observed.matches(symptom.observed)


class Failure:
    """The failure to keep: the assertion that failed most often, the earliest among equals."""

    def __init__(self, runs: Sequence[Run]) -> None:
        """`runs` are runs of the original that ended `assertion_failed`."""
        symptoms: dict[str, list[Symptom]] = {}
        for run in runs:
            for result in failed_assertions(run):
                symptoms.setdefault(result.id, []).append(Symptom.of(run, result))
        self.assertion = max(symptoms, key=lambda name: len(symptoms[name]))
        self._manners = {name: Manner(each) for name, each in symptoms.items()}
        self._gaps = {gap.outcome for run in runs for gap in run.result.gaps}
        self._unmeasured = {each.id for run in runs for each in run.result.assertions if each.verdict == "unmeasured"}

    @property
    def symptom(self) -> Symptom:
        return self._manners[self.assertion].example

    def difference(self, run: Run) -> str | None:
        """Why this run does not show the same failure, or None if it does."""
        if run.result.outcome != "assertion_failed":
            return run.result.reason
        failed = {result.id: result for result in failed_assertions(run)}
        if self.assertion not in failed:
            return f"{self.assertion} did not fail, but {next(iter(failed))} did"
        for name, result in failed.items():
            if name not in self._manners:
                return f"{name} failed too, which it did not in the original"
            if difference := self._manners[name].difference(Symptom.of(run, result)):
                return f"{name}: {difference}"
        for each in run.result.assertions:
            if each.verdict == "unmeasured" and each.id not in self._unmeasured:
                return f"{each.id} was no longer measured: {each.reason}"
        return next((gap.reason for gap in run.result.gaps if gap.outcome not in self._gaps), None)


def failed_assertions(run: Run) -> list[AssertionResult]:
    return [result for result in run.result.assertions if result.verdict == "failed"]


def _own_events(journal: Journal) -> list[AnyEvent]:
    """Without what a database logs as it is stopped, which is an error or not as the timing falls."""
    events, databases = after_setup(journal), journal.manifest.databases
    stop = next((each.seq for each in events if isinstance(each, PhaseStarted) and each.phase == "stop"), math.inf)
    return [each for each in events if not (isinstance(each, Logged) and each.service in databases and each.seq > stop)]


def _first_error(run: Run, result: AssertionResult, assertion: Assertion | None) -> ResponseReceived | NoAnswer | None:
    """A 5xx, else a refusal or silence at a step that the assertion names. Other 4xx answers are everyday traffic."""
    read = [run.journal.events[seq] for seq in sorted(result.events)]
    answers = [event for event in read if isinstance(event, ResponseReceived)]
    named = {name for _, name in inputs_of_check(assertion.observe)} if assertion else set()
    faulted = {fault.step for fault in run.recipe.faults}
    errors: list[ResponseReceived | NoAnswer] = [
        *(answer for answer in answers if answer.status >= 500),
        *(answer for answer in answers if answer.status >= 400 and answer.step in named),
        *(event for event in read if isinstance(event, NoAnswer) and event.step in named - faulted),
    ]
    return errors[0] if errors else None


def _logs_by_request(events: Sequence[AnyEvent], answer: AnyEvent | None) -> list[str]:
    """The log, cut at each request that was sent after the answer."""
    logs = [""]
    for event in events:
        if isinstance(event, Logged):
            logs[-1] += event.text
        elif answer and isinstance(event, RequestSent) and event.seq > answer.seq:
            logs.append("")
    return logs


def _answer(status: int | None) -> str:
    return {None: "no error", 0: "no answer"}.get(status, f"a {status}")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
