from typing import Any, cast, get_args

import django_filters
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from capsules.jobs.api import JobBacked
from faultcap.gate.cases import Contents
from faultcap.gate.rules import Status, summary
from faultcap.gate.server import Corpus, Push, Pushed, Recorded, Results
from faultcap.spec.files import documents
from investigations.corpus import losses, pushing, reported, running, services
from investigations.corpus.export import Remains
from investigations.corpus.models import CaseRun, CorpusRun, LostCase, PushedCase, RegressionCase
from investigations.corpus.serving import contents_of, corpus_for_gate
from investigations.corpus.standing import CASES, outcome_of, standings
from investigations.workflow.serializers import TitleSerializer
from projects.api.schema import StructField, struct_response
from projects.api.views import DetailView, ListView, ProjectView
from projects.models import Actor, Role
from projects.pages.views import page_url


class CaseRunSerializer(serializers.ModelSerializer):
    class Meta:
        model = CaseRun
        fields = read_only_fields = ["case", "part", "gates", "outcome", "run"]


class CaseHistorySerializer(serializers.Serializer):
    status = serializers.ChoiceField(get_args(Status))
    build = serializers.CharField()
    version = serializers.CharField()
    at = serializers.DateTimeField()
    reported_by = serializers.CharField(allow_null=True, help_text="Null unless it ran in CI, and so has no `runs`.")
    commit = serializers.CharField(allow_null=True)
    link = serializers.CharField(allow_null=True)
    runs = CaseRunSerializer(source="rows", many=True)


class RegressionCaseSerializer(serializers.Serializer):
    """Serializes a CaseStanding."""

    id = serializers.UUIDField(source="case.id")
    name = serializers.CharField()
    title = serializers.CharField()
    target = serializers.CharField(source="case.target_name")
    capsule = serializers.UUIDField(source="case.capsule_id")
    status = serializers.ChoiceField(get_args(Status), help_text="On the latest candidate that it was run against.")
    obstacle = serializers.CharField(help_text="Why it cannot be run, if it cannot.")
    proof = serializers.ChoiceField(RegressionCase.Proof.values, source="case.proof")
    minimized_gates = serializers.BooleanField(source="case.minimized_gates")
    open_until = serializers.DateField(source="case.open_until", allow_null=True)
    last_passing = CaseHistorySerializer(allow_null=True)
    first_failing = CaseHistorySerializer(allow_null=True)
    history = CaseHistorySerializer(many=True)
    promoted_by = serializers.CharField(source="case.promoted_by")
    created_at = serializers.DateTimeField(source="case.created_at")
    updated_at = serializers.DateTimeField(source="case.updated_at")
    retired_at = serializers.DateTimeField(source="case.retired_at", allow_null=True)


class WholeRegressionCaseSerializer(RegressionCaseSerializer):
    contents = serializers.SerializerMethodField(help_text="Null if it is gone.")
    remains = serializers.SerializerMethodField(help_text="With no `disguise`, the case rests on patterns alone.")
    retirement = serializers.SerializerMethodField()

    @extend_schema_field(StructField(Contents, allow_null=True))
    def get_contents(self, standing: Any) -> Contents | None:
        return None if standing.is_gone else contents_of(standing.case)

    @extend_schema_field(StructField(Remains, allow_null=True))
    def get_remains(self, standing: Any) -> Remains | None:
        return None if standing.is_gone else services.remains_of(standing.case)

    def get_retirement(self, standing: Any) -> str | None:
        return services.retirement_of(standing.case)


class LostCaseSerializer(serializers.ModelSerializer):
    target = serializers.CharField(source="target_name", read_only=True)

    class Meta:
        model = LostCase
        fields = read_only_fields = ["id", "target", "created_at", "updated_at", "retired_at"]


class RetirementSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=2000, allow_blank=True, default="")


class OpenMarkSerializer(serializers.Serializer):
    until = serializers.DateField(allow_null=True, help_text="Null takes the mark off.")


class NewCorpusRunSerializer(serializers.Serializer):
    target = serializers.CharField(max_length=100)
    build = serializers.CharField(max_length=200)
    cases = serializers.ListField(child=serializers.UUIDField(), default=list, max_length=1000, help_text="Or all.")
    variants = serializers.BooleanField(default=False, help_text="Also send each repeatable write simultaneously.")


class CorpusRunSerializer(JobBacked):
    target = serializers.CharField(source="target.name")
    build = serializers.CharField()
    passed = serializers.SerializerMethodField(help_text="True only once every case has run and none blocks.")
    summary = serializers.SerializerMethodField()
    runs = CaseRunSerializer(source="case_runs", many=True)

    def get_passed(self, corpus_run: CorpusRun) -> bool:
        return outcome_of(corpus_run).passed

    def get_summary(self, corpus_run: CorpusRun) -> str:
        return summary(outcome_of(corpus_run).statuses)


class CaseFilter(django_filters.FilterSet):
    target = django_filters.CharFilter("target_name")
    retired = django_filters.BooleanFilter("retired_at", lookup_expr="isnull", exclude=True)


class Cases(ListView):
    """The regression cases."""

    queryset = CASES
    serializer_class = RegressionCaseSerializer
    filterset_class = CaseFilter

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return standings(super().paginate_queryset(queryset) or [])


class CaseView(ProjectView):
    queryset = CASES
    write_role = Role.APPROVER

    def shown(self) -> Response:
        return Response(WholeRegressionCaseSerializer(standings([self.get_object()])[0]).data)


class OneCase(CaseView):
    """One regression case, with its history."""

    @extend_schema(responses=WholeRegressionCaseSerializer)
    def get(self, request: Request, **route: Any) -> Response:
        return self.shown()


class Retire(CaseView):
    """Take a case out of every gate."""

    @extend_schema(request=RetirementSerializer, responses=WholeRegressionCaseSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        services.retire(self.get_object(), self.valid(RetirementSerializer)["reason"], actor=self.actor)
        return self.shown()


class RenameCase(CaseView):
    """In the store only. Its folder in git keeps its name."""

    @extend_schema(request=TitleSerializer, responses=WholeRegressionCaseSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        services.rename(self.get_object(), **self.valid(TitleSerializer), actor=self.actor)
        return self.shown()


class MarkOpen(CaseView):
    """Let a case fail without blocking, until a date."""

    @extend_schema(request=OpenMarkSerializer, responses=WholeRegressionCaseSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        services.mark_open(self.get_object(), self.valid(OpenMarkSerializer)["until"], actor=self.actor)
        return self.shown()


class LostCases(ListView):
    """Cases that were promoted after the snapshot that the store was restored from."""

    queryset = LostCase.objects.all()
    serializer_class = LostCaseSerializer


class RetireLostCase(ProjectView):
    """Stop a lost case from blocking every gate."""

    queryset = LostCase.objects.all()
    write_role = Role.APPROVER

    @extend_schema(request=None, responses=LostCaseSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        return Response(LostCaseSerializer(losses.retire(self.get_object(), actor=self.actor)).data)


class PushedCaseSerializer(serializers.Serializer):
    """Serializes an Offer."""

    id = serializers.UUIDField(source="row.id")
    name = serializers.CharField(source="push.name")
    target = serializers.CharField(source="row.target.name")
    build = serializers.CharField(source="push.build")
    contents = StructField(Contents, source="push.contents")
    run = serializers.UUIDField(source="row.run_id", allow_null=True)
    obstacle = serializers.CharField(help_text="Why it cannot be accepted, if it cannot.")
    pushed_by = serializers.CharField(source="row.pushed_by")
    created_at = serializers.DateTimeField(source="row.created_at")
    updated_at = serializers.DateTimeField(source="row.updated_at")


class PushedCases(ListView):
    """Cases from git that await an approver."""

    queryset = pushing.PUSHED
    serializer_class = PushedCaseSerializer

    def get_queryset(self) -> Any:
        return pushing.undecided(self.actor)

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return pushing.offers(super().paginate_queryset(queryset) or [])


class AcceptPushedCase(ProjectView):
    """Add a pushed case to the corpus. It must have failed here as it claims to."""

    queryset = PushedCase.objects.all()
    write_role = Role.APPROVER

    @extend_schema(request=None, responses={201: WholeRegressionCaseSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        case = pushing.accept(self.get_object(), actor=self.actor)
        return self.created(WholeRegressionCaseSerializer(standings([case])[0]).data, "regression-case", case.id)


class DeclinePushedCase(ProjectView):
    """Leave a pushed case out of the corpus."""

    queryset = PushedCase.objects.all()
    write_role = Role.APPROVER

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, **route: Any) -> Response:
        pushing.decline(self.get_object(), actor=self.actor)
        return Response(status=204)


CORPUS_RUNS = CorpusRun.objects.select_related("job", "target").prefetch_related("cases", "case_runs")


class CorpusRuns(ListView):
    """The runs of the corpus against candidates."""

    queryset = CORPUS_RUNS
    serializer_class = CorpusRunSerializer
    one_transaction = True

    @extend_schema(request=NewCorpusRunSerializer, responses={202: CorpusRunSerializer})
    def post(self, request: Request) -> Response:
        """Run the corpus, or some of it, against a candidate."""
        corpus_run = running.start(**self.valid(NewCorpusRunSerializer), actor=self.actor)
        return self.accepted(CorpusRunSerializer(corpus_run).data, "corpus-run", corpus_run.id)


class OneCorpusRun(DetailView):
    """One run of the corpus, with the results of its cases."""

    queryset = CORPUS_RUNS
    serializer_class = CorpusRunSerializer


class GateCases(APIView):
    """What `faultcap gate --server` and `faultcap cases pull` read. The token names the project."""

    @extend_schema(parameters=[OpenApiParameter("target", str)], responses=struct_response(Corpus))
    def get(self, request: Request) -> Response:
        return Response(corpus_for_gate(request.query_params.get("target"), actor=cast(Actor, request.auth)))


class GateResults(APIView):
    """What `faultcap gate` sends for the cases' history."""

    @extend_schema(request=struct_response(Results), responses=struct_response(Recorded))
    def post(self, request: Request) -> Response:
        results = documents.convert(request.data, Results, "The body")
        return Response(reported.record(results, actor=cast(Actor, request.auth)))


class GatePushes(APIView):
    """What `faultcap cases push` sends."""

    @extend_schema(request=struct_response(Push), responses=struct_response(Pushed))
    def post(self, request: Request) -> Response:
        row = pushing.receive(documents.convert(request.data, Push, "The body"), actor=cast(Actor, request.auth))
        return Response(Pushed(id=row.id, url=request.build_absolute_uri(page_url("corpus", row.project))))
