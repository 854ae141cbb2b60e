"""Traces. An occurrence or a capsule only refers to one by its id, so revoking it cuts access everywhere at once."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from capsules import ledger, vault
from capsules.vault.models import Sealed, State
from faultcap.importers.types import Failure, Imported, Span, Trace
from faultcap.privacy.recordings import sanitize_trace
from investigations.anomalies.models import TracePart
from investigations.intake.arrivals import Arrival, Sanitizers, arrival_of, subjects_of
from projects.errors import NotFound
from projects.models import AccessScope, Actor, Project, Role

NOT_RECEIVED = "not_received"


class StoredTrace(Trace, frozen=True, kw_only=True):
    policy: str

    @property
    def missing_parents(self) -> int:
        """Spans that others name as their parent, and that were sampled out or have not arrived."""
        return len({span.parent_id for span in self.spans if span.parent_id} - {span.span_id for span in self.spans})


@dataclass(frozen=True)
class Prepared:
    trace: StoredTrace
    subjects: list[str]
    arrivals: list[Arrival]


@dataclass(frozen=True)
class TraceReference:
    reference: str
    state: str
    """That of a sealed object, or `not_received`."""


def prepare(imported: Imported, source: str, sanitizers: Sanitizers) -> list[Prepared]:
    failures: dict[str, list[Failure]] = {}
    for failure in imported.failures:
        for trace_id in failure.trace_ids[:1]:
            failures.setdefault(trace_id, []).append(failure)
    prepared = []
    for trace in imported.traces:
        sanitizer = sanitizers.new()
        spans = sanitize_trace(sanitizer, trace).spans
        stored = StoredTrace(trace_id=trace.trace_id, spans=spans, policy=sanitizer.policy.label)
        arrivals = [arrival_of(failure, source, sanitizer) for failure in failures.get(trace.trace_id, ())]
        prepared.append(Prepared(stored, subjects_of(sanitizer), arrivals))
    return prepared


def apart_from_traces(imported: Imported) -> list[Failure]:
    """The failures that `prepare` leaves out, since their trace did not come with them."""
    held = {trace.trace_id for trace in imported.traces}
    return [failure for failure in imported.failures if held.isdisjoint(failure.trace_ids[:1])]


def store(
    project: Project, prepared: list[Prepared], scope: AccessScope | None = None, raw: Iterable[Sealed] = ()
) -> list[Prepared]:
    """Gives those that were kept, which is all but the traces that name an erased person."""
    drafts = [vault.Draft("trace", each.trace, subjects=each.subjects, extracted_from=raw) for each in prepared]
    sealed = zip(prepared, vault.seal_many(project, drafts), strict=True)
    kept = [(each, content) for each, content in sealed if content]
    TracePart.objects.bulk_create(
        TracePart(project=project, scope=scope, content=content, trace=_digest(project, each.trace.trace_id))
        for each, content in kept
    )
    for each, content in kept:
        for arrival in each.arrivals:
            arrival.lineage["extracted_from"] = [content]
    return [each for each, _ in kept]


def _digest(project: Project, trace_id: str) -> str:
    return vault.keyed_digest(project, "trace", trace_id.lower())


def _parts(trace_ids: Iterable[str], actor: Actor) -> QuerySet[TracePart]:
    digests = [_digest(actor.project, trace_id) for trace_id in trace_ids]
    return TracePart.objects.visible_to(actor).filter(trace__in=digests).select_related("content")


def sealed_for(trace_ids: Iterable[str], *, actor: Actor) -> list[Sealed]:
    """What to name in `refers_to`, so that the references show on a capsule and can be revoked there."""
    return [part.content for part in _parts(trace_ids, actor).defer("content__inline")]


def references(trace_refs: list[str], *, actor: Actor) -> list[TraceReference]:
    states: dict[str | None, str] = {}
    for digest, state in _parts(trace_refs, actor).values_list("trace", "content__state"):
        if states.get(digest, State.LIVE) == State.LIVE:
            states[digest] = state
    return [TraceReference(ref, states.get(_digest(actor.project, ref), NOT_RECEIVED)) for ref in trace_refs]


def spans_kept(project: Project, trace_id: str) -> list[Span]:
    """Whoever may see them, so never to be shown."""
    parts = TracePart.objects.filter(trace=_digest(project, trace_id), content__state=State.LIVE)
    kept = vault.unseal_many([part.content for part in parts.select_related("content")], StoredTrace)
    return [span for part in kept.values() for span in part.spans]


def _contents(trace_id: str, actor: Actor) -> list[Sealed]:
    contents = [part.content for part in _parts([trace_id], actor).order_by("created_at")]
    if not contents:
        raise NotFound("trace")
    return contents


def read(trace_id: str, *, actor: Actor) -> StoredTrace:
    """All its parts as one. Spans that arrive after a revocation do not bring it back."""
    actor.require(Role.VIEWER)
    contents = _contents(trace_id, actor)
    vault.require(*contents)
    parts = list(vault.unseal_many(contents, StoredTrace).values())
    if not parts:
        raise NotFound("trace")
    # An exporter sends a batch again when it misses the answer.
    spans = {(span.span_id, span.name, span.start_ns): span for part in parts for span in part.spans}
    ordered = sorted(spans.values(), key=lambda span: span.start_ns)
    return StoredTrace(trace_id=parts[0].trace_id, spans=ordered, policy=parts[-1].policy)


def revoke(trace_id: str, *, actor: Actor) -> None:
    actor.require(Role.APPROVER)
    contents = _contents(trace_id, actor)
    vault.revoke(actor.project, contents)
    ledger.record(actor.project, actor, "trace.revoked", contents[0].id, parts=len(contents))
