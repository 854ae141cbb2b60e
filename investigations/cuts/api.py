from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules.jobs.api import JobBacked
from faultcap.cut import result
from investigations.cuts import services, sources
from investigations.cuts.models import Cut, Source
from investigations.workflow.api import Within
from projects.api.schema import StructField
from projects.api.views import DetailView, ListView, ProjectView
from projects.models import Role

LIVE_SOURCES = Source.objects.filter(content__state="live")


def _values(**options: Any) -> serializers.DictField:
    text = "By the `name` of each need. An empty one leaves what sanitizing put there. They are never shown again."
    return serializers.DictField(child=serializers.CharField(allow_blank=True), help_text=text, **options)


class SourceSerializer(serializers.ModelSerializer):
    target = serializers.CharField(source="target_name")

    class Meta:
        model = Source
        fields = read_only_fields = ["id", "name", "target", "build", "database", "daily_cuts", "created_at"]


class SourceBudgetSerializer(serializers.Serializer):
    daily_cuts = serializers.IntegerField(min_value=0, max_value=sources.MOST_DAILY_CUTS, help_text="0 tries none.")


class NewCutSerializer(serializers.Serializer):
    source = serializers.CharField(required=False, help_text="Its name, if the project has several.")  # type: ignore[assignment]
    build = serializers.CharField(required=False, help_text="One with the bug. By default the source's own.")
    passes_on = serializers.CharField(required=False, help_text="A build with the fix, whose rows the case gets too.")
    values = _values(required=False)


class CutValuesSerializer(serializers.Serializer):
    values = _values()


class CutSerializer(JobBacked):
    source = serializers.CharField(source="source.name")  # type: ignore[assignment]
    target = serializers.CharField(source="target.name")
    build = serializers.CharField()
    passes_on = serializers.CharField()
    anomaly = serializers.UUIDField(source="anomaly_id", allow_null=True)
    investigation = serializers.UUIDField(source="investigation_id", allow_null=True)
    automatic = serializers.BooleanField(source="is_automatic")
    reproduced = serializers.BooleanField()
    outcome = serializers.SerializerMethodField(help_text="While it is paused, this gives its `needs`. Not in lists.")

    @extend_schema_field(StructField(result.Cut, allow_null=True))
    def get_outcome(self, cut: Cut) -> result.Cut | None:
        return cut.outcome if not self.parent and cut.job.state in ("paused", "finished") else None


class Sources(ListView):
    """Read-only copies of real data. An operator adds them with `faultcap source add`."""

    queryset = LIVE_SOURCES
    serializer_class = SourceSerializer


class OneSource(DetailView):
    """A source, without its address or password."""

    queryset = LIVE_SOURCES
    serializer_class = SourceSerializer
    write_role = Role.ADMIN

    @extend_schema(request=SourceBudgetSerializer, responses=SourceSerializer)
    def patch(self, request: Request, **route: Any) -> Response:
        """Have new anomalies tried on it, up to this many in 24 hours."""
        source = sources.set_budget(self.get_object(), **self.valid(SourceBudgetSerializer), actor=self.actor)
        return Response(SourceSerializer(source).data)


class StartCut(Within):
    """Reproduce from data. If the failure comes, its recipe becomes the investigation's and is run."""

    one_transaction = True

    @extend_schema(request=NewCutSerializer, responses={202: CutSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        cut = services.start(self.investigation(), **self.valid(NewCutSerializer), actor=self.actor)
        return self.accepted(CutSerializer(cut).data, "cut", cut.id)


class Cuts(ListView):
    """To stop one, cancel its job."""

    queryset = services.CUTS.filter(content__state="live")
    serializer_class = CutSerializer
    filterset_fields = ["anomaly", "investigation", "reproduced"]


class OneCut(DetailView):
    """How far a cut has got. Once it has ended, its explanation and its rows, or why there is no case."""

    queryset = services.CUTS
    serializer_class = CutSerializer

    def get_object(self) -> Cut:
        return services.open_cut(self.kwargs["id"], self.actor)


class SupplyValues(ProjectView):
    """Give a paused cut what its report lacks."""

    one_transaction = True

    @extend_schema(request=CutValuesSerializer, responses={202: CutSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        cut = services.open_cut(route["id"], self.actor)
        services.supply(cut, **self.valid(CutValuesSerializer), actor=self.actor)
        return self.accepted(CutSerializer(cut).data, "cut", cut.id)


class RevokeCut(ProjectView):
    """With the runs and capsules that hold its rows."""

    write_role = Role.APPROVER

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, **route: Any) -> Response:
        services.revoke(services.open_cut(route["id"], self.actor), actor=self.actor)
        return Response(status=204)
