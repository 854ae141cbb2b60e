from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules import runs, vault
from capsules.jobs.api import JobBacked
from capsules.runs.contents import RunInput
from capsules.runs.models import Capsule, Run
from faultcap.search.disguise.report import Disguising
from faultcap.search.provenance import Minimization, Reduction
from faultcap.search.report import Exploration, Tried
from faultcap.spec.loading import recipe_from
from faultcap.spec.recipe import Recipe
from investigations.searches import disguises, investigating, services
from investigations.searches.models import Search, SearchAttempt
from investigations.searches.services import MOST_RUNS, MOST_SECONDS, MOST_SEED, Options
from investigations.workflow.models import Investigation
from projects.api.schema import StructField
from projects.api.views import DetailView, ListView, ProjectView
from projects.models import ProjectQuerySet


class SearchBudgetSerializer(serializers.Serializer):
    max_runs = serializers.IntegerField(min_value=1, max_value=MOST_RUNS, required=False)
    max_seconds = serializers.IntegerField(min_value=1, max_value=MOST_SECONDS, required=False)


class MinimizeOptionsSerializer(SearchBudgetSerializer):
    passes_on = serializers.CharField(required=False, help_text="A build on which the result must pass.")


class ExploreOptionsSerializer(SearchBudgetSerializer):
    build = serializers.CharField(required=False, help_text="A build on which the recipe passes.")
    seed = serializers.IntegerField(min_value=0, max_value=MOST_SEED, required=False)


class NewExplorationSerializer(ExploreOptionsSerializer):
    target = serializers.CharField()
    build = serializers.CharField()
    recipe = StructField(Recipe)


class SearchSerializer(JobBacked):
    target = serializers.CharField(source="target.name")
    build = serializers.CharField()
    max_runs = serializers.IntegerField()
    max_seconds = serializers.IntegerField()
    investigation = serializers.UUIDField(source="investigation_id", allow_null=True)
    report = serializers.SerializerMethodField(help_text="Once it has ended. Left out of lists.")

    def to_representation(self, search: Search) -> dict[str, Any]:
        if not self.parent:
            vault.require(search.content)
        return super().to_representation(search)


class MinimizationSerializer(SearchSerializer):
    passes_on = serializers.CharField()
    original = serializers.UUIDField(source="original_id", help_text="The capsule that it started from.")
    minimized = serializers.UUIDField(source="minimized_id", allow_null=True, help_text="That capsule's new version.")

    @extend_schema_field(StructField(Minimization, allow_null=True))
    def get_report(self, search: Search) -> Minimization | None:
        return None if self.parent else search.minimization


class DisguiseSerializer(SearchSerializer):
    passes_on = serializers.CharField()
    original = serializers.UUIDField(source="original_id", help_text="The capsule that it started from.")

    @extend_schema_field(StructField(Disguising, allow_null=True))
    def get_report(self, search: Search) -> Disguising | None:
        return None if self.parent else search.disguise


class ExplorationSerializer(SearchSerializer):
    seed = serializers.IntegerField()
    anomalies = serializers.ListField(child=serializers.UUIDField(), help_text="One for each of the report's failures.")

    @extend_schema_field(StructField(Exploration, allow_null=True))
    def get_report(self, search: Search) -> Exploration | None:
        return None if self.parent else search.exploration


class MinimizationAttemptSerializer(serializers.Serializer):
    run = serializers.UUIDField(source="run_id")
    attempt = serializers.SerializerMethodField()

    @extend_schema_field(StructField(Reduction, allow_null=True))
    def get_attempt(self, row: SearchAttempt) -> Any:
        return self.context["contents"].get(row)


class ExplorationVariantSerializer(serializers.Serializer):
    run = serializers.UUIDField(source="run_id")
    variant = serializers.SerializerMethodField()

    @extend_schema_field(StructField(Tried, allow_null=True))
    def get_variant(self, row: SearchAttempt) -> Any:
        return self.context["contents"].get(row)


SHAPES: dict[str, type[SearchSerializer]] = {
    Search.Kind.MINIMIZATION: MinimizationSerializer,
    Search.Kind.DISGUISE: DisguiseSerializer,
    Search.Kind.EXPLORATION: ExplorationSerializer,
}


class Starting(ProjectView):
    one_transaction = True

    def started(self, search: Search) -> Response:
        return self.accepted(SHAPES[search.kind](search).data, search.kind, search.id)


class MinimizeCapsule(Starting):
    """Shrink a capsule's recipe. The result is the capsule's next version. Cancel it through its `job`."""

    queryset = Capsule.objects.all()

    @extend_schema(request=MinimizeOptionsSerializer, responses={202: MinimizationSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        capsule, options = self.get_object(), Options(**self.valid(MinimizeOptionsSerializer))
        return self.started(services.minimize_capsule(capsule, options, actor=self.actor))


class MinimizeInvestigation(Starting):
    """Shrink the investigation's reproduced recipe. The result becomes its current one."""

    queryset = Investigation.objects.all()

    @extend_schema(request=MinimizeOptionsSerializer, responses={202: MinimizationSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        investigation, options = self.get_object(), Options(**self.valid(MinimizeOptionsSerializer))
        return self.started(investigating.minimize(investigation, options, actor=self.actor))


class DisguiseCapsule(Starting):
    """Find the recorded values that a capsule needs. Its case and its bundle then hold made-up ones for the rest."""

    queryset = Capsule.objects.all()

    @extend_schema(request=MinimizeOptionsSerializer, responses={202: DisguiseSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        capsule, options = self.get_object(), Options(**self.valid(MinimizeOptionsSerializer))
        return self.started(disguises.disguise_capsule(capsule, options, actor=self.actor))


class DisguiseInvestigation(Starting):
    """Find the recorded values that its case needs, for the approver to see."""

    queryset = Investigation.objects.all()

    @extend_schema(request=MinimizeOptionsSerializer, responses={202: DisguiseSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        investigation, options = self.get_object(), Options(**self.valid(MinimizeOptionsSerializer))
        return self.started(investigating.disguise(investigation, options, actor=self.actor))


class ExploreRun(Starting):
    """Try variants of a run's recipe. Each distinct failure becomes an anomaly."""

    queryset = Run.objects.all()

    @extend_schema(request=ExploreOptionsSerializer, responses={202: ExplorationSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        run, options = self.get_object(), Options(**self.valid(ExploreOptionsSerializer))
        return self.started(services.explore_run(run, options, actor=self.actor))


class ExploreInvestigation(Starting):
    """Try variants of the investigation's recipe, on a build where it passes."""

    queryset = Investigation.objects.all()

    @extend_schema(request=ExploreOptionsSerializer, responses={202: ExplorationSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        investigation, options = self.get_object(), Options(**self.valid(ExploreOptionsSerializer))
        return self.started(investigating.explore(investigation, options, actor=self.actor))


class Minimizations(ListView):
    """The searches for a smaller recipe that fails in the same way."""

    queryset = services.MINIMIZATIONS.filter(content__state="live")
    serializer_class = MinimizationSerializer


class OneMinimization(DetailView):
    """One minimization, with its report once it has finished."""

    queryset = services.MINIMIZATIONS
    serializer_class = MinimizationSerializer


class Disguises(ListView):
    """The searches for the recorded values that a failure needs."""

    queryset = services.DISGUISES.filter(content__state="live")
    serializer_class = DisguiseSerializer


class OneDisguise(DetailView):
    """One disguise, with the values that remain once it has finished."""

    queryset = services.DISGUISES
    serializer_class = DisguiseSerializer


class Explorations(ListView, Starting):
    """The searches for failures among the variants of a passing recipe."""

    queryset = services.EXPLORATIONS.filter(content__state="live")
    serializer_class = ExplorationSerializer

    @extend_schema(request=NewExplorationSerializer, responses={202: ExplorationSerializer})
    def post(self, request: Request) -> Response:
        """Try variants of a passing recipe. Each distinct failure becomes an anomaly."""
        body = self.valid(NewExplorationSerializer)
        target = runs.target_named(body.pop("target"), actor=self.actor)
        given = RunInput(recipe=recipe_from(body.pop("recipe"), "recipe", target.spec))
        return self.started(services.explore_recipe(target, given, Options(**body), actor=self.actor))


class OneExploration(DetailView):
    """One exploration, with its report once it has finished."""

    queryset = services.EXPLORATIONS
    serializer_class = ExplorationSerializer


class AttemptList(ListView):
    queryset = SearchAttempt.objects.all()
    filterset_fields = ["verdict"]
    searches: ProjectQuerySet[Search]
    shape: type

    def get_queryset(self) -> QuerySet:
        return services.attempts_of(self.searches.get_for(self.actor, self.kwargs["id"]))

    def page_context(self, rows: Sequence[Any]) -> dict[str, Any]:
        return {"contents": dict(vault.with_contents(rows, self.shape))}


class MinimizationAttempts(AttemptList):
    """Every candidate in order, each with its parent, its pass, what it removed and its run."""

    searches, shape = services.MINIMIZATIONS, Reduction
    serializer_class = MinimizationAttemptSerializer


class DisguiseAttempts(AttemptList):
    """Every candidate in order, each with the places whose values it replaced, and its run."""

    searches, shape = services.DISGUISES, Reduction
    serializer_class = MinimizationAttemptSerializer


class ExplorationVariants(AttemptList):
    """Every variant that was tried, with its run."""

    searches, shape = services.EXPLORATIONS, Tried
    serializer_class = ExplorationVariantSerializer
