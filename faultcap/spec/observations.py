"""What CEL sees of a run, folded from its events. The runner's checks and the judge's assertions share it."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, Self
from urllib.parse import parse_qs

import msgspec

from faultcap.spec import journal as events
from faultcap.spec.cel import expressions
from faultcap.spec.cel.expressions import Read, Unmeasured
from faultcap.spec.cel.narrowing import Narrowed
from faultcap.spec.decimals import unmarked
from faultcap.spec.files.shapes import suggest
from faultcap.spec.journal import TARGET, AnyEvent, Body, Journal, Manifest

Row = dict[str, Any]
_NOUNS = {"steps": "step", "state": "probe", "before": "probe", "streams": "stream", "effects": "dependency"}
_NOUNS |= {"statements": "database", "changes": "database"}
NO_TAP = "SQLite has no tap, so its statements are not seen"
UNLIKE_SERIAL = "unlike_serial"
_FROM_DATABASES = ("before", "state", "statements", "changes")
_SEEN_AFTER_A_BREAK = ("steps", "responses", "fresh")


def parse_json(body: Body, decode: Callable[[str], Any] = msgspec.json.decode) -> Any:
    """The body as JSON whatever its content type, else None."""
    if body.base64 or body.missing:
        return None
    try:
        return decode(body.text.removeprefix("\ufeff"))
    except (msgspec.MsgspecError, RecursionError):
        return None


def content(body: Body) -> Row:
    """A body that is not all there has neither field, so nothing can be concluded from it."""
    if body.missing:
        return {}
    return {"json": parse_json(body), "text": body.data.decode(errors="replace") if body.base64 else body.text}


def answer_row(event: events.ResponseReceived) -> Row:
    return {"status": event.status, "headers": event.headers, **content(event.body)}


def effect_row(effect: events.Effect) -> Row:
    row: Row = {"method": effect.method, "path": effect.path, "query": effect.query, "headers": effect.headers}
    row |= content(effect.body)
    if "text" in row:
        is_form = "x-www-form-urlencoded" in "".join(effect.headers.get("content-type", ()))
        row["form"] = parse_qs(str(row["text"]), keep_blank_values=True) if is_form else None
    return {**row, "replayed": effect.replayed}


def statement_row(event: events.StatementRan) -> Row:
    fields = ("step", "connection", "transaction", "sql", "kind", "tables", "rows", "error", "values")
    return {name: getattr(event, name) for name in fields}


def changes_row(event: events.ChangesRead) -> Row:
    """A table that could not be compared is left out, so nothing can be concluded of it."""
    lists = ("inserted", "updated", "previous", "deleted")
    return {
        name: {each: getattr(table, each) for each in lists} for name, table in event.tables.items() if not table.error
    }


def why_statements_are_unmeasured(database: str, engine: str, seen: bool) -> str | None:
    if engine == "sqlite":
        return NO_TAP
    return (
        None
        if seen
        else f"nothing came through the tap of {database}. Point the target at ${{databases.{database}.url}}"
    )


class Observations:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.captured: dict[str, Any] = {}
        self.fresh: dict[str, str] = {}
        self.addresses: dict[str, str] = {}
        self.phase = "setup"
        self.broken = False
        self.why_broken = "the scenario broke"
        self._forget()

    def _forget(self) -> None:
        self.steps: dict[str, Row] = {}
        self.responses: list[Row] = []
        """Every answer of the finished steps. Of a polled request, only the last."""
        self.before: dict[str, list[Any]] = {}
        self.state: dict[str, list[Any]] = {}
        self.streams: dict[str, list[Row]] = {}
        self.effects: dict[str, list[Row]] = {name: [] for name in self.manifest.destinations}
        self._statements: dict[str, list[events.StatementRan]] = {name: [] for name in self.manifest.databases}
        self.changes: dict[str, Row] = {}
        self._unread_tables: dict[tuple[str, str], str] = {}
        self._logs: dict[str, list[str]] = defaultdict(list, {TARGET: []})
        self._answers: dict[str, list[events.ResponseReceived]] = defaultdict(list)
        self._seeded: set[str] = set()
        self.unlike_serial: list[str] = []
        self._unusable = {(UNLIKE_SERIAL, ""): f"{UNLIKE_SERIAL} is for assertions, in a recipe that interleaves"}
        self._sources: dict[tuple[str, str], list[int]] = defaultdict(list)

    @classmethod
    def of(cls, journal: Journal) -> Self:
        observations = cls(journal.manifest)
        for event in journal.events:
            observations.add(event)
        return observations

    @property
    def log(self) -> str:
        return "".join(self._logs[TARGET])

    @property
    def logs(self) -> dict[str, str]:
        return {service: "".join(parts) for service, parts in self._logs.items()}

    @property
    def statements(self) -> dict[str, list[Row]]:
        return {name: [*map(statement_row, each)] for name, each in self._statements.items()}

    @property
    def values(self) -> dict[str, Any]:
        """What each of a recipe's placeholders stands for now."""
        return {**self.captured, **self.addresses, **{f"fresh.{name}": value for name, value in self.fresh.items()}}

    def add(self, event: AnyEvent) -> None:
        match event:
            case events.ResponseReceived() | events.NoAnswer():
                self._answered(event)
            case events.StepStarted():
                (self._seeded.add if event.seed else self._seeded.discard)(event.step)
                self._answers.pop(event.step, None)
            case events.StepFinished() if event.step not in self._seeded:
                self._finished(event)
            case events.Captured() if event.value is None:
                self.captured.pop(event.name, None)
            case events.Captured():
                self.captured[event.name] = event.value
                self._sources["captured", event.name] = [event.seq]
            case events.WorkspaceOpened():
                self.fresh, self.captured = event.fresh, dict(event.captured)
                self.addresses = {f"dependencies.{name}": url for name, url in event.dependencies.items()}
                self.addresses["url"] = event.url
            case events.PhaseStarted():
                if event.phase == "steps":
                    self._forget()
                if event.phase != "stop":
                    self.phase = event.phase
            case events.ScenarioBroke():
                self.broken = True
            case events.Effect():
                self.effects.setdefault(event.dependency, []).append(effect_row(event))
                self._sources["effects", event.dependency].append(event.seq)
            case events.StreamOpened():
                self.streams[event.step] = []
                self._sources["streams", event.step].append(event.seq)
            case events.StreamMessage() if event.step in self.streams:
                self.streams[event.step].append({"event": event.event, "id": event.id, **content(event.body)})
                self._sources["streams", event.step].append(event.seq)
            case events.StreamClosed() if event.early:
                self._unusable["streams", event.step] = f"the stream {event.step} {event.early}"
                self._sources["streams", event.step].append(event.seq)
            case events.ProbeRead() if event.moment != "during":
                self._probed(event)
            case events.StatementRan():
                self._statements.setdefault(event.database, []).append(event)
                self._sources["statements", event.database].append(event.seq)
            case events.StatementsMissed():
                self._unusable["statements", event.database] = f"on {event.database}, {event.reason}"
            case events.ChangesRead():
                self.changed(event)
                self._sources["changes", event.database] = [event.seq]
            case events.SerialCompared():
                self.unlike_serial, self._sources[UNLIKE_SERIAL, ""] = event.unlike, [event.seq]
                self._unusable.pop((UNLIKE_SERIAL, ""), None)
                self._unusable |= {(UNLIKE_SERIAL, ""): event.doubt} if event.doubt else {}
            case events.Logged():
                self._logs[event.service].append(event.text)
                self._sources["logs", event.service].append(event.seq)
                if event.truncated:
                    self._unusable["logs", event.service] = "the log was too long to keep whole"

    def _answered(self, event: events.ResponseReceived | events.NoAnswer) -> None:
        if event.step in self._seeded:
            return
        self._sources["steps", event.step].append(event.seq)
        if isinstance(event, events.NoAnswer):
            return
        if event.duplicate and event.step in self.steps:
            self.steps[event.step]["duplicate"] = answer_row(event)
            self.responses.append(self._response(event, answer_row(event)))
        else:
            self._answers[event.step].append(event)

    @staticmethod
    def _response(event: events.ResponseReceived, row: Row) -> Row:
        return {"step": event.step, **row, "lost": event.lost, "duplicate": event.duplicate}

    def _finished(self, event: events.StepFinished) -> None:
        answers = self._answers.pop(event.step, [])
        if event.shape == "polled":
            answers = [answer for answer in answers if answer.lost or answer.duplicate or answer is answers[-1]]
        rows = [(answer, answer_row(answer)) for answer in answers]
        self.responses += [self._response(answer, row) for answer, row in rows]
        seen = [row for answer, row in rows if not answer.lost and not answer.duplicate]
        step = dict(seen[-1]) if seen else {"status": None, "headers": {}, "json": None, "text": None}
        step["complete"] = bool(seen) and not any(answer.cut_short for answer in answers)
        step["lost"] = next((row for answer, row in rows if answer.lost), None)
        step["duplicate"] = next((row for answer, row in rows if answer.duplicate), None)
        if event.shape == "pages":
            step["pages"] = seen
        self.steps[event.step] = step

    def _probed(self, event: events.ProbeRead) -> None:
        root = "before" if event.moment == "before" else "state"
        self._sources[root, event.probe] = [event.seq]
        if event.rows is None:
            self._unusable[root, event.probe] = f"the probe {event.probe} failed: {event.error}"
        else:
            getattr(self, root)[event.probe] = event.rows

    def changed(self, event: events.ChangesRead) -> None:
        self.changes[event.database] = changes_row(event)
        self._unusable.pop(("changes", event.database), None)
        if event.error:
            self._unusable["changes", event.database] = event.error
        self._unread_tables |= {(event.database, name): each.error for name, each in event.tables.items() if each.error}

    def sources(self, expression: str) -> list[int]:
        """The `seq` of each event that the expression's value rests on."""
        wanted = {_origin(place) for place in expressions.read_places(expression)}
        if ("responses", None) in wanted:
            wanted.add(("steps", None))
        found = (seqs for key, seqs in self._sources.items() if key in wanted or (key[0], None) in wanted)
        return sorted({seq for seqs in found for seq in seqs})

    def evaluate(self, expression: str, *, may_be_empty: bool = False) -> Any:
        """An assertion's value, once the run is over. Raises Unmeasured."""
        for place in expressions.read_places(expression):
            if self.phase == "setup":
                raise Unmeasured("the steps never started")
            if (self.broken or self.phase != "settle") and place.root not in _SEEN_AFTER_A_BREAK:
                raise Unmeasured(f"{self.why_broken}, so {place.root} cannot be judged")
        return self.evaluate_now(expression, {}, may_be_empty=may_be_empty)

    def evaluate_now(self, expression: str, given: Mapping[str, Any], *, may_be_empty: bool = False) -> Any:
        """A check's value in mid-run, with `given` in place of the variables of those names. Raises Unmeasured."""
        variables: dict[str, Any] = {}
        for place in expressions.read_places(expression):
            value = given[place.root] if place.root in given else getattr(self, place.root, None)
            if value is None:
                continue
            self._require(place, value)
            if place.name and place.root in _NOUNS:
                # Only what is named crosses to the evaluator: a run may have 100,000 steps.
                value = {**variables.get(place.root, {}), place.name: value[place.name]}
            variables[place.root] = value
        # CEL has no number that is longer than a double.
        variables |= {root: unmarked(variables[root], float) for root in _FROM_DATABASES if root in variables}
        narrowed = Narrowed(expression)
        if "statements" in variables:
            variables["statements"] = {name: narrowed.rows(rows) for name, rows in variables["statements"].items()}
        return narrowed.whole(expressions.evaluate(expression, variables, may_be_empty=may_be_empty))

    def _require(self, place: Read, value: Any) -> None:
        """Refuse up front what `has`, `!=` or `||` would otherwise let through in silence."""
        root, name = _origin(place)
        for (unusable_root, unusable_name), reason in self._unusable.items():
            if unusable_root == root and name in (None, unusable_name):
                raise Unmeasured(reason)
        if root in ("statements", "changes"):
            self._require_database(place)
        if name is None or root not in _NOUNS:
            return
        if name not in value:
            if self.broken:
                raise Unmeasured(f"{self.why_broken}, and step {name} was not answered")
            raise Unmeasured(f"{root} holds no {_NOUNS[root]} {name!r}. {suggest(name, value)}".rstrip("."))
        if root != "steps" or place.field is None:
            return
        step = value[name]
        if place.field in ("json", "text") and place.field not in step:
            raise Unmeasured(f"the body of step {name} was not kept whole")
        if place.field not in step:
            raise Unmeasured(f"steps.{name} has no field {place.field!r}. {suggest(place.field, step)}".rstrip("."))

    def _require_database(self, place: Read) -> None:
        for name, engine in self.manifest.databases.items():
            if place.name not in (name, None):
                continue
            # A target that uses some other database would otherwise show no statement and no change, and pass.
            doubt = why_statements_are_unmeasured(name, engine, bool(self._statements[name]))
            if doubt and (place.root == "statements" or doubt != NO_TAP):
                raise Unmeasured(doubt)
            for (database, table), error in self._unread_tables.items() if place.root == "changes" else ():
                if database == name and place.field in (table, None):
                    raise Unmeasured(f"the changes of {table} are not known: {error}")
            tables = self.changes.get(name, {})
            if place.root == "changes" and place.name and place.field and place.field not in tables:
                raise Unmeasured(f"{name} has no table {place.field!r}. {suggest(place.field, tables)}".rstrip("."))


def _origin(place: Read) -> tuple[str, str | None]:
    return ("logs", TARGET) if place.root == "log" else (place.root, place.name)
