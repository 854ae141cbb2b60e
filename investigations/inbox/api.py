from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from capsules import vault
from faultcap.importers.types import Failure
from investigations.anomalies import finding, headings, triage
from investigations.anomalies.contents import Captured, Details, Heading, Summary
from investigations.anomalies.models import Anomaly, Import, Occurrence
from investigations.inbox import serializers as shapes
from investigations.inbox.views import raw_download
from investigations.intake import importing, reporting, traces
from investigations.workflow.serializers import TitleSerializer
from projects.api.lists import CursorWithTotal
from projects.api.schema import struct_response
from projects.api.views import ListView, ProjectView
from projects.errors import NotFound
from projects.models import Actor, Role


class SealedList(ListView):
    """A list whose rows are shown with their content. A row whose content has just gone is left out."""

    content_name: str
    content_type: Any

    def get_serializer(self, *args: Any, **options: Any) -> Any:
        if not args:
            return super().get_serializer(**options)
        rows = [{"row": row, self.content_name: content} for row, content in self.opened(args[0])]
        return super().get_serializer(rows, **options)

    def opened(self, rows: Any) -> list[Any]:
        return vault.with_contents(rows, self.content_type)


@extend_schema_view(get=extend_schema(parameters=[shapes.AnomalyQuerySerializer]))
class Anomalies(SealedList):
    """Reported failures, newest first unless they are sorted otherwise."""

    queryset = Anomaly.objects.all()
    serializer_class = shapes.AnomalySerializer
    content_name, content_type = "heading", Heading
    write_role = Role.REPORTER
    pagination_class = CursorWithTotal
    body_limit = "report_bytes"
    one_transaction = True

    def get_queryset(self) -> QuerySet:
        query = shapes.AnomalyQuerySerializer(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        given = dict(query.validated_data)
        return finding.anomalies(given.pop("q"), **given, actor=self.actor)

    def opened(self, rows: Any) -> list[Any]:
        return headings.of_each(rows)

    @extend_schema(request=shapes.NewAnomalySerializer, responses={201: shapes.ReportedSerializer})
    def post(self, request: Request) -> Response:
        """Report a failure. The answer comes once it is sanitized, sealed and committed."""
        given = self.valid(shapes.NewAnomalySerializer)
        failure = Failure(
            title=given["title"],
            fingerprint=given.get("fingerprint") or [given["title"]],
            payload=given.get("payload"),
            trace_ids=given.get("trace_refs") or [],
            exchange=given.get("failed_request"),
        )
        receipt = reporting.report(
            failure,
            given["source"],
            subjects=given.get("subjects") or (),
            recording=given.get("recording"),
            dropped_reports=given["dropped_reports"],
            actor=self.actor,
        )
        return self.created({"id": receipt.anomaly, "occurrence": receipt.occurrence}, "anomaly", receipt.anomaly)


def described(anomaly: Anomaly, actor: Actor) -> Response:
    shown: dict[str, Any] = {"row": anomaly}
    if actor.has(Role.VIEWER):
        chosen = finding.notable(anomaly)
        details = finding.details_of(chosen["latest"])
        shown |= {
            "heading": headings.of(anomaly),
            "merged": anomaly.merged.values_list("id", flat=True),
            "details": details,
            "traces": traces.references(details.trace_refs, actor=actor),
            "occurrences": {name: occurrence.id for name, occurrence in chosen.items()},
            "attachments": finding.attachments(anomaly, actor=actor).values_list("id", flat=True),
            "reason": triage.reason_for(anomaly),
        }
    return Response(shapes.AnomalyDetailSerializer(shown).data)


class OneAnomaly(ProjectView):
    """One anomaly, with its latest report. A reporter sees only the state of one that it reported."""

    role = Role.REPORTER

    @extend_schema(responses=shapes.AnomalyDetailSerializer)
    def get(self, request: Request, id: Any) -> Response:
        return described(finding.anomaly(id, actor=self.actor), self.actor)


class Dismiss(ProjectView):
    """Later occurrences are still kept and counted."""

    @extend_schema(request=shapes.DismissalSerializer, responses=shapes.AnomalyDetailSerializer)
    def post(self, request: Request, id: Any) -> Response:
        finding.anomaly(id, actor=self.actor)
        reason = self.valid(shapes.DismissalSerializer)["reason"]
        return described(triage.dismiss(id, reason, actor=self.actor), self.actor)


class Resolve(ProjectView):
    """Its next occurrence marks it as regressed."""

    @extend_schema(request=None, responses=shapes.AnomalyDetailSerializer)
    def post(self, request: Request, id: Any) -> Response:
        return described(triage.resolve(id, actor=self.actor), self.actor)


class Reopen(ProjectView):
    """Undo a dismissal or a resolution."""

    @extend_schema(request=None, responses=shapes.AnomalyDetailSerializer)
    def post(self, request: Request, id: Any) -> Response:
        return described(triage.reopen(id, actor=self.actor), self.actor)


class Rename(ProjectView):
    """An empty title brings back the reported one."""

    @extend_schema(request=TitleSerializer, responses=shapes.AnomalyDetailSerializer)
    def post(self, request: Request, id: Any) -> Response:
        finding.anomaly(id, actor=self.actor)
        return described(triage.rename(id, **self.valid(TitleSerializer), actor=self.actor), self.actor)


class Merge(ProjectView):
    """Merge others into this one, all or none. Their later reports join it too."""

    @extend_schema(request=shapes.AnomalyIdsSerializer, responses=shapes.AnomalyDetailSerializer)
    def post(self, request: Request, id: Any) -> Response:
        finding.anomaly(id, actor=self.actor)
        ids = self.valid(shapes.AnomalyIdsSerializer)["ids"]
        return described(triage.merge(ids, into=id, actor=self.actor), self.actor)


class Unmerge(ProjectView):
    """Undo this one's merge. It takes back its status and its occurrences, those that came since too."""

    @extend_schema(request=None, responses=shapes.AnomalyDetailSerializer)
    def post(self, request: Request, id: Any) -> Response:
        return described(triage.unmerge(id, actor=self.actor), self.actor)


class Triage(ProjectView):
    """Move several anomalies. One that is refused does not hold back the others."""

    @extend_schema(request=shapes.TriageSerializer, responses=shapes.TriagedSerializer)
    def post(self, request: Request) -> Response:
        given = self.valid(shapes.TriageSerializer)
        moved = triage.move_each(given["action"], given["ids"], given["reason"], actor=self.actor)
        refused = [{"id": id, "error": why.code, "detail": why.detail} for id, why in moved.refused.items()]
        return Response(shapes.TriagedSerializer({"done": moved.done, "refused": refused}).data)


class Occurrences(SealedList):
    """Every report of one anomaly, newest first."""

    queryset = Occurrence.objects.all()
    serializer_class = shapes.OccurrenceSerializer
    content_name, content_type = "details", Details
    updated_field = "created_at"

    def get_queryset(self) -> QuerySet:
        return finding.occurrences(finding.anomaly(self.kwargs["id"], actor=self.actor))

    def opened(self, rows: Any) -> list[Any]:
        return finding.with_details(rows, self.actor.project)


class OneOccurrence(ProjectView):
    """One report, as it was sanitized."""

    queryset = Occurrence.objects.select_related("content", "sender")

    @extend_schema(responses=shapes.OccurrenceSerializer)
    def get(self, request: Request, id: Any) -> Response:
        row = self.get_object()
        return Response(shapes.OccurrenceSerializer({"row": row, "details": finding.details_of(row)}).data)


class OccurrenceRecording(ProjectView):
    """The sanitized requests that it came with."""

    queryset: QuerySet = Occurrence.objects.select_related("recording")

    @extend_schema(responses=struct_response(Captured))
    def get(self, request: Request, id: Any) -> Response:
        captured = finding.captured_in(self.get_object())
        if captured is None:
            raise NotFound("recording")
        return Response(captured)


class ImportRecording(OccurrenceRecording):
    """The sanitized requests that the file held."""

    queryset = Import.objects.select_related("recording")


class Imports(SealedList):
    """The uploaded files, each with a summary of what it held."""

    queryset = Import.objects.filter(content__state="live").select_related("content", "sender")
    serializer_class = shapes.ImportSerializer
    content_name, content_type = "summary", Summary
    parser_classes = [MultiPartParser]
    write_role = Role.REPORTER

    @extend_schema(request=shapes.NewImportSerializer, responses={201: shapes.ImportSerializer})
    def post(self, request: Request) -> Response:
        """Upload a HAR, OTLP, Jaeger, JUnit, VCR, Keploy, Sentry, k6 or ZAP file. All of it is stored, or none."""
        given = self.valid(shapes.NewImportSerializer)
        file = given["file"]
        upload = importing.import_file(file.file, file.name, anomaly_id=given.get("anomaly"), actor=self.actor)
        return self.created(shapes.ImportSerializer(importing.described(upload, self.actor)).data, "import", upload.id)


class OneImport(ProjectView):
    """One uploaded file's summary."""

    role = Role.REPORTER

    @extend_schema(responses=shapes.ImportSerializer)
    def get(self, request: Request, id: Any) -> Response:
        upload = importing.own_or_visible(id, actor=self.actor)
        return Response(shapes.ImportSerializer(importing.described(upload, self.actor)).data)


class RawUpload(ProjectView):
    """The file as it came, not sanitized. Each download is written in the ledger."""

    role = Role.ADMIN

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def get(self, request: Request, id: Any) -> HttpResponseBase:
        return raw_download(id, self.actor)


class OneTrace(ProjectView):
    """A stored trace, with its sanitized spans."""

    @extend_schema(responses=struct_response(traces.StoredTrace))
    def get(self, request: Request, trace_id: str) -> Response:
        return Response(traces.read(trace_id, actor=self.actor))


class RevokeTrace(ProjectView):
    """Nobody can read it again, through any occurrence or capsule that refers to it."""

    write_role = Role.APPROVER

    @extend_schema(request=None, responses=shapes.TraceReferenceSerializer)
    def post(self, request: Request, trace_id: str) -> Response:
        traces.revoke(trace_id, actor=self.actor)
        return Response(shapes.TraceReferenceSerializer(traces.references([trace_id], actor=self.actor)[0]).data)
