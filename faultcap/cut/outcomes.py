"""How one play ended: in the report's own failure, in a good answer, or in neither."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from faultcap.drafting.reports import Report
from faultcap.importers.telemetry.stacks import Raised, raised_in_text
from faultcap.spec import journal as j
from faultcap.spec.cel.expressions import reads
from faultcap.spec.recipe import Recipe, flatten

E = TypeVar("E")
SIGN_IN_PAGE = re.compile(r"log_?-?in|sign_?-?in|auth", re.IGNORECASE)


def failing_steps(recipe: Recipe) -> set[str]:
    """Those that its assertions read."""
    named = {name for each in recipe.assertions for root, name in reads(each.observe) if root == "steps" and name}
    return named or {step.id for step in flatten(recipe.steps[-1:])}


@dataclass
class Played:
    report: Report
    recipe: Recipe
    events: Sequence[j.AnyEvent]
    error: str = ""
    """Why its steps never began. It may quote rows."""

    def of(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    @cached_property
    def answers(self) -> list[j.ResponseReceived | j.NoAnswer]:
        steps = failing_steps(self.recipe)
        return [
            each for each in self.events if isinstance(each, j.ResponseReceived | j.NoAnswer) and each.step in steps
        ]

    @property
    def statuses(self) -> list[int]:
        return [each.status for each in self.of(j.ResponseReceived)]

    @property
    def statements(self) -> list[j.StatementRan]:
        """Those of the steps, and not of the request that `unlike` sends afterwards."""
        end = next((each.seq for each in self.of(j.ChangesRead)), math.inf)
        return [each for each in self.of(j.StatementRan) if each.tables and each.seq < end]

    @property
    def course(self) -> tuple[list[int], set[str]]:
        """Its statuses, and the reads that found something."""
        return self.statuses, {each.sql for each in self.statements if each.kind == "read" and each.rows}

    @property
    def went_badly(self) -> bool:
        return not self.error and any(
            isinstance(each, j.NoAnswer) or each.status >= 500 or bool(each.cut_short) for each in self.answers
        )

    @cached_property
    def shows_its_stack(self) -> bool:
        if (raised := self.report.raised) is None:
            return False
        log = "".join(each.text for each in self.of(j.Logged))
        sent = [Raised(each.exception, each.function, each.file) for each in self.of(j.ErrorReported)]
        return any(map(raised.is_like, [*sent, *raised_in_text(log, raised.type)]))

    @property
    def awaits_its_stack(self) -> bool:
        return self.went_badly and self.report.raised is not None and not self.shows_its_stack

    @property
    def fails(self) -> bool:
        """Whether it is the report's failure: its exception at its innermost frame or, with no stack, its status."""
        if not self.went_badly or any(isinstance(each, j.FixtureRequired | j.CallBlocked) for each in self.events):
            return False
        if self.report.raised:
            return self.shows_its_stack
        return self.report.status is None or self.report.status in self.statuses

    @property
    def is_well(self) -> bool:
        if self.error or self.went_badly or self.shows_its_stack or not self.answers or self._has_a_gap:
            return False
        return all(isinstance(each, j.ResponseReceived) and self._succeeded(each) for each in self.answers)

    @property
    def _has_a_gap(self) -> bool:
        return any(isinstance(each, j.ScenarioBroke | j.GapFound) for each in self.events)

    def _succeeded(self, answer: j.ResponseReceived) -> bool:
        if answer.status < 300:
            return True
        # A form that was taken redirects. So does one that was refused, but that stores nothing.
        stored = any(table.any for read in self.of(j.ChangesRead) for table in read.tables.values())
        return answer.status < 400 and stored and not SIGN_IN_PAGE.search("".join(answer.headers.get("location", ())))

    @property
    def summary(self) -> str:
        """What happened, for one that did not fail as the report says. It may quote rows."""
        for gap in self.events:
            if isinstance(gap, j.GapFound | j.CallBlocked):
                return gap.reason
        for missing in self.of(j.FixtureRequired):
            return f"a call to {missing.tool} has no fixture"
        if self.error or not self.answers:
            return self.error or next((each.reason for each in self.of(j.ScenarioBroke)), "its request was not sent")
        answer = self.answers[-1]
        said = f"it answered {answer.status}" if isinstance(answer, j.ResponseReceived) else answer.reason
        if self.awaits_its_stack:
            said += f", but {self.report.raised} was neither in its log nor sent to ${{report_dsn}}"
        refused = next((each for each in self.of(j.StatementRan) if each.error), None)
        return said + (f". `{refused.sql[:200]}` failed with {refused.error}" if refused else "")
