"""Reads probes, and evaluates the checks that a scenario waits on."""

import threading
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from faultcap.runner.errors import WorkspaceError
from faultcap.runner.scenario.context import Context
from faultcap.runner.scenario.credentials import as_principal
from faultcap.runner.scenario.wire import NoResponse, Wire
from faultcap.spec.cel import paths
from faultcap.spec.cel.expressions import Unmeasured, reads
from faultcap.spec.common import seconds
from faultcap.spec.decimals import decode_marked
from faultcap.spec.files.shapes import suggest
from faultcap.spec.journal import Checked, DependencyAccess, Manifest, ProbeRead
from faultcap.spec.messages import Unsendable, compose
from faultcap.spec.observations import Observations, Row, parse_json
from faultcap.spec.recipe import Request
from faultcap.spec.target import Probe

if TYPE_CHECKING:
    from jsonpath_rfc9535 import JSONPathQuery

Purpose = Literal["expect", "until", "confirm", "idle"]


class Check(NamedTuple):
    expression: str
    held: bool
    detail: str
    probes: list[ProbeRead]


class Checks:
    def __init__(self, context: Context) -> None:
        self.context = context
        destinations = {name: DependencyAccess(it.mode, it.effect) for name, it in context.target.dependencies.items()}
        databases = {name: database.engine for name, database in context.target.databases.items()}
        self._seen = Observations(Manifest(target="", build="", destinations=destinations, databases=databases))
        self._folded = 0
        self._lock = threading.Lock()

    def probes_in(self, expression: str, root: str) -> list[str]:
        read = reads(expression)
        return [name for name in self.context.target.probes if (root, name) in read or (root, None) in read]

    def read_probe(self, name: str, moment: Literal["before", "during", "after"]) -> ProbeRead:
        probe = self.context.target.probes[name]
        try:
            rows = self._fetch(probe) if probe.http else self.context.system.read_probe(name)
        except (WorkspaceError, NoResponse, Unsendable, paths.BadPath) as error:
            return ProbeRead(probe=name, moment=moment, error=str(error))
        return ProbeRead(probe=name, moment=moment, rows=rows)

    def evaluate(self, expression: str, step: str | None = None, response: Row | None = None) -> Check:
        """Whether it is true now. `response` is the latest answer of `step`, which has not finished yet."""
        declared = self.context.target.probes
        for root, name in reads(expression):
            if root == "state" and name and name not in declared:
                return Check(expression, False, f"there is no probe {name!r}. {suggest(name, declared)}", [])
        probes = [self.read_probe(name, "during") for name in self.probes_in(expression, "state")]
        for probe in probes:
            if probe.rows is None:
                return Check(expression, False, f"the probe {probe.probe} failed: {probe.error}", probes)
        given: dict[str, Any] = {"state": {probe.probe: probe.rows for probe in probes}, "response": response}
        if any(root in ("log", "logs") for root, _ in reads(expression)):
            self.context.system.collect()
        with self._lock:
            for event in self.context.recorder.events[self._folded :]:
                self._seen.add(event)
                self._folded += 1
            for name in self.context.target.databases:
                if {("changes", name), ("changes", None)} & reads(expression):
                    self._seen.changed(self.context.system.databases.changes(name))
            if response and ("steps", step) in reads(expression):
                given["steps"] = {**self._seen.steps, step: response}
            try:
                value = self._seen.evaluate_now(expression, given, may_be_empty=expression == self.context.target.idle)
            except Unmeasured as error:
                return Check(expression, False, str(error), probes)
        detail = "" if value is True else "it is false" if value is False else "it is neither true nor false"
        return Check(expression, value is True, detail, probes)

    def journal(self, check: Check, purpose: Purpose, cause: int) -> None:
        for probe in check.probes:
            self.context.recorder.add(probe, cause)
        self.context.recorder.add(
            Checked(purpose=purpose, expression=check.expression, held=check.held, detail=check.detail), cause
        )

    def _fetch(self, probe: Probe) -> list[Any]:
        context = self.context
        known = (*context.recipe.principals, *context.session.cookies, *context.session.headers)
        if probe.principal and probe.principal not in known:
            raise WorkspaceError(f"it reads as {probe.principal}, and the recipe has no such principal")
        written = compose(Request(path=probe.http or "/"), context.system.target_values)
        message = as_principal(written, probe.principal, context)
        with Wire(context, message, seconds(probe.timeout)) as wire:
            wire.send()
            answer = wire.answer()
        if not 200 <= answer.status < 300:
            raise WorkspaceError(f"it answered {answer.status}")
        if answer.body.missing:
            raise WorkspaceError("its answer is larger than the limit for one body")
        return _rows(parse_json(answer.body, decode_marked), probe.rows or "$")


def _rows(document: Any, path: str) -> list[Any]:
    query = paths.compiled(path)
    found = paths.find(path, document)
    if query.singular_query():
        if not found or not isinstance(found[0], list):
            raise WorkspaceError(f"its answer has no JSON list at {path}")
        return found[0]
    if not found:
        _require_emptiness(document, query)
    return found


def _require_emptiness(document: Any, query: "JSONPathQuery") -> None:
    """A misspelt path also finds nothing. Only a wildcard, slice or filter over a list or mapping may come up empty."""
    from jsonpath_rfc9535.selectors import NameSelector

    path, parents = "$", [document]
    for segment in query.segments:
        path += str(segment)
        if found := paths.find(path, document):
            parents = found
            continue
        is_named = all(isinstance(selector, NameSelector) for selector in segment.selectors)
        if is_named or not any(isinstance(parent, list | dict) for parent in parents):
            raise WorkspaceError(f"its answer has nothing at {path}")
        return
