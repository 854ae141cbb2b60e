from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules import runs
from capsules.jobs.api import JobBacked
from capsules.runs.listing import Titled, TitledList
from capsules.runs.models import Run
from faultcap.comparing import Learning
from faultcap.judge.compare import comparison
from faultcap.spec.loading import recipe_from
from faultcap.spec.policy import Policy, policy_from
from faultcap.spec.recipe import Recipe
from fixtures_app.fixtures import reliance
from investigations.comparisons import policies, services
from projects.api.schema import StructField
from projects.api.views import DetailView, ListView, ProjectView
from projects.models import Role

LARGEST_VERSION = 2**31 - 1


class NewComparisonSerializer(serializers.Serializer):
    target = serializers.CharField(required=False, help_text="The name of a registered target.")
    recipe = StructField(Recipe, required=False)
    run = serializers.UUIDField(required=False, help_text="In place of target and recipe: the run to take them from.")
    baseline = serializers.CharField(help_text="The build that the base is made on.")
    candidate = serializers.CharField()
    policy = StructField(
        Policy | int,
        required=False,
        allow_null=True,
        help_text="A version's number, 0 for the default, or, from an approver, a policy. Else the one in force.",
    )

    def validate_policy(self, policy: Any) -> Policy | int | None:
        if policy is None or (type(policy) is int and 0 <= policy <= LARGEST_VERSION):
            return policy
        return policy_from(policy, "policy")

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        if body.keys() & {"target", "recipe", "run"} not in ({"run"}, {"target", "recipe"}):
            raise serializers.ValidationError("Give target and recipe, or give run.")
        return body


class ComparisonSummarySerializer(JobBacked, Titled):
    title = serializers.SerializerMethodField("title_of")
    target = serializers.CharField(source="target.name")
    baseline = serializers.CharField()
    candidate = serializers.CharField()
    policy_version = serializers.IntegerField(source="policy.version", allow_null=True)
    verdict = serializers.SerializerMethodField(help_text="identical, drift or indeterminate, once it has finished.")
    summary = serializers.CharField(allow_null=True, help_text='Such as "identical, both failed".')
    baseline_run = serializers.UUIDField(source="baseline_run_id", allow_null=True)
    candidate_run = serializers.UUIDField(source="candidate_run_id", allow_null=True)
    started_by = serializers.CharField()

    def get_verdict(self, row: Any) -> str | None:
        return row.verdict or None


class ComparisonDetailSerializer(ComparisonSummarySerializer):
    result = StructField(comparison.Comparison, allow_null=True)
    recipe = StructField(Recipe, source="given.recipe")
    policy = StructField(Policy, source="given.policy")
    typed_answers = serializers.SerializerMethodField(help_text="Those that it rests on, which no real service gave.")

    @extend_schema_field(serializers.ListField(child=StructField(reliance.Reliance)))
    def get_typed_answers(self, row: Any) -> list[reliance.Reliance]:
        return reliance.typed_answers(row.sides)


class PolicyProposalSummarySerializer(JobBacked):
    comparison = serializers.UUIDField(source="comparison_id")
    accepted_as = serializers.IntegerField(source="accepted_as.version", allow_null=True)


class PolicyProposalSerializer(PolicyProposalSummarySerializer):
    result = StructField(Learning, allow_null=True)


class AcceptedRulesSerializer(serializers.Serializer):
    rules = serializers.ListField(
        child=serializers.IntegerField(), required=False, help_text="Places in `proposed`, from 0. Without it, all."
    )


class NewComparatorPolicySerializer(serializers.Serializer):
    policy = StructField(Policy)
    based_on = serializers.IntegerField(required=False, help_text="The version edited; 409 if it is no longer newest.")


class ComparatorPolicySummarySerializer(serializers.Serializer):
    id = serializers.UUIDField()
    version = serializers.IntegerField()
    saved_by = serializers.CharField()
    created_at = serializers.DateTimeField()


class ComparatorPolicySerializer(ComparatorPolicySummarySerializer):
    policy = StructField(Policy)


class Comparisons(TitledList):
    """The comparisons of a baseline with a candidate."""

    queryset = services.COMPARISONS
    serializer_class = ComparisonSummarySerializer
    filterset_fields = ["verdict"]
    one_transaction = True

    @extend_schema(request=NewComparisonSerializer, responses={202: ComparisonSummarySerializer})
    def post(self, request: Request) -> Response:
        """Run a recipe on a baseline and a candidate, from one base, and compare what each left."""
        body = self.valid(NewComparisonSerializer)
        if "run" in body:
            subject = services.subject_of(Run.objects.get_for(self.actor, body["run"]), actor=self.actor)
        else:
            target = runs.target_named(body["target"], actor=self.actor)
            subject = services.Subject(target, recipe_from(body["recipe"], "recipe", target.spec))
        started = services.start_comparison(
            subject, body["baseline"], body["candidate"], actor=self.actor, policy=body.get("policy")
        )
        return self.accepted(ComparisonSummarySerializer(started).data, "comparison", started.id)


class OneComparison(DetailView):
    """One comparison, with its result once it has finished."""

    queryset = services.COMPARISONS
    serializer_class = ComparisonDetailSerializer


class Learn(ProjectView):
    queryset = services.COMPARISONS
    one_transaction = True

    @extend_schema(request=None, responses={202: PolicyProposalSummarySerializer})
    def post(self, request: Request, **route: Any) -> Response:
        """Run the baseline against itself, and propose rules for the noise. None applies until it is accepted."""
        proposal = services.start_learning(self.get_object(), actor=self.actor)
        return self.accepted(PolicyProposalSummarySerializer(proposal).data, "policy-proposal", proposal.id)


class Proposals(ListView):
    """The rules for noise that were proposed for the comparator policy."""

    queryset = services.PROPOSALS
    serializer_class = PolicyProposalSummarySerializer


class OneProposal(DetailView):
    """One proposal, with its rules."""

    queryset = services.PROPOSALS
    serializer_class = PolicyProposalSerializer


class Accept(ProjectView):
    queryset = services.PROPOSALS
    write_role = Role.APPROVER
    one_transaction = True

    @extend_schema(request=AcceptedRulesSerializer, responses={201: ComparatorPolicySerializer})
    def post(self, request: Request, **route: Any) -> Response:
        """Add the proposed rules to the policy in force, as a new version."""
        proposal = self.get_object()
        saved = policies.accept(proposal, actor=self.actor, chosen=self.valid(AcceptedRulesSerializer).get("rules"))
        return self.created(ComparatorPolicySerializer(saved).data, "comparator-policy", saved.id)


class Policies(ListView):
    """Every version of the comparator policy, newest first. The newest is in force."""

    queryset = policies.VERSIONS
    serializer_class = ComparatorPolicySummarySerializer
    write_role = Role.APPROVER
    one_transaction = True

    @extend_schema(request=NewComparatorPolicySerializer, responses={201: ComparatorPolicySerializer})
    def post(self, request: Request) -> Response:
        """Save a new version. Earlier comparisons keep the version that judged them."""
        body = self.valid(NewComparatorPolicySerializer)
        policy = policy_from(body["policy"], "policy")
        saved = policies.save_policy(policy, actor=self.actor, based_on=body.get("based_on"))
        return self.created(ComparatorPolicySerializer(saved).data, "comparator-policy", saved.id)


class OnePolicy(DetailView):
    """One version of the comparator policy."""

    queryset = policies.VERSIONS
    serializer_class = ComparatorPolicySerializer
