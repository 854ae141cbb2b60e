"""The shapes of the API."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from faultcap.privacy.policy import Rule
from faultcap.privacy.report import Classified, Report
from faultcap.spec.recipe import Recipe
from investigations.workflow import history, progress
from investigations.workflow.models import Entry, Evidence, Investigation, Material, RecipeVersion
from investigations.workflow.reproduction.reproducing import REPEAT
from investigations.workflow.sources import correcting
from projects.api.schema import StructField


def sentences(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **options)


class AdmissionSerializer(serializers.Serializer):
    members = serializers.ListField(child=serializers.UUIDField(), default=list, help_text="Ids of members and tokens.")


class TitleSerializer(serializers.Serializer):
    title = serializers.CharField(allow_blank=True, max_length=300)


class InvestigationMemberSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    name = serializers.CharField(read_only=True)
    kind = serializers.CharField(read_only=True)
    role = serializers.CharField(read_only=True)


class AbandonedSerializer(serializers.Serializer):
    """Nothing of its content, since the admin who reads this is no member."""

    id = serializers.UUIDField()
    admitted_by = serializers.CharField()
    created_at = serializers.DateTimeField()


class InvestigationMembersSerializer(serializers.Serializer):
    results = InvestigationMemberSerializer(many=True)
    candidates = InvestigationMemberSerializer(many=True, help_text="Those who could be added.")


class SourceVerificationSerializer(serializers.Serializer):
    sources = sentences(source="verified.sources")
    coverage = sentences(source="verified.coverage")
    gaps = sentences(source="verified.gaps")
    verified_by = serializers.CharField()
    accepted_by = serializers.CharField(allow_null=True)
    created_at = serializers.DateTimeField()


class GapAcceptanceSerializer(serializers.Serializer):
    reason = serializers.CharField()


class InvestigationRowSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    title = serializers.SerializerMethodField()
    anomaly = serializers.UUIDField(source="anomaly_id", allow_null=True)
    stage = serializers.ChoiceField(Investigation.Stage.values, help_text="The furthest that it has reached.")
    target = serializers.CharField(allow_null=True)
    build = serializers.CharField()
    regression_case = serializers.UUIDField(source="case_id", allow_null=True)
    admitted_by = serializers.CharField()
    created_at = serializers.DateTimeField()
    updated_at = serializers.DateTimeField()

    def get_title(self, row: Investigation) -> str:
        if "headings" not in self.context:
            return row.title
        heading = self.context["headings"].get(row.heading.id)
        return heading.title if heading else ""


class InvestigationSerializer(InvestigationRowSerializer):
    recipe_version = serializers.IntegerField(source="current.number", allow_null=True)
    verification = serializers.SerializerMethodField()

    @extend_schema_field(SourceVerificationSerializer(allow_null=True))
    def get_verification(self, row: Investigation) -> Any:
        verification = progress.latest_verification(row)
        return SourceVerificationSerializer(verification).data if verification else None


class EvidenceSerializer(serializers.Serializer):
    number = serializers.IntegerField()
    contextual = serializers.BooleanField(help_text="No pre-state can be rebuilt from it.")
    source = serializers.CharField(source="origin.source")  # type: ignore[assignment]
    sender = serializers.CharField(source="origin.sender")
    summary = serializers.CharField(source="origin.summary")
    lacks = sentences(source="origin.lacks")
    trace_refs = sentences(source="origin.trace_ids")
    report = StructField(Report, source="origin.report")
    created_at = serializers.DateTimeField()


class WholeEvidenceSerializer(EvidenceSerializer):
    material = StructField(Material)
    kept_fields = serializers.SerializerMethodField()

    @extend_schema_field(serializers.ListField(child=StructField(Classified)))
    def get_kept_fields(self, piece: Evidence) -> list[Classified]:
        return correcting.kept_fields(piece)


class NewEvidenceSerializer(serializers.Serializer):
    file = serializers.FileField(required=False)
    occurrence = serializers.UUIDField(required=False)

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if len(given) != 1:
            raise serializers.ValidationError("Give either a file or an occurrence's id.")
        return given


class CorrectionSerializer(serializers.Serializer):
    rule = StructField(Rule, required=False, help_text="Added to the project's policy first.")


class CorrectedSerializer(serializers.Serializer):
    results = EvidenceSerializer(many=True)


class DraftingSerializer(serializers.Serializer):
    evidence = serializers.IntegerField(required=False, min_value=1, max_value=10**6, help_text="Its number.")
    target = serializers.CharField(required=False)
    seed = serializers.SlugField(required=False)
    host = serializers.CharField(required=False)


class RecipeVersionRowSerializer(serializers.Serializer):
    number = serializers.IntegerField()
    origin = serializers.ChoiceField(RecipeVersion.Way.values)
    author = serializers.CharField()
    created_at = serializers.DateTimeField()


class RecipeVersionSerializer(RecipeVersionRowSerializer):
    recipe = StructField(Recipe, source="written.recipe")
    text = serializers.CharField(source="written.text")
    guesses = sentences(source="written.guesses")
    warnings = sentences(source="written.warnings")


class NewRecipeSerializer(serializers.Serializer):
    recipe = StructField(Recipe, help_text="An object; or YAML as a string, whose errors then give a line.")
    based_on = serializers.IntegerField(required=False, help_text="Refuse if this is no longer the latest version.")


class ReproducingSerializer(serializers.Serializer):
    target = serializers.CharField(required=False)
    build = serializers.CharField(required=False)
    repeat = serializers.IntegerField(default=REPEAT, min_value=1)
    recipe = StructField(Recipe, required=False, help_text="Saved as a new version first.")


class ReproductionSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="run_id", help_text="Of the run.")
    state = serializers.CharField(source="run.state")
    outcome = serializers.SerializerMethodField(help_text="Null until the run has finished.")
    build = serializers.CharField(source="run.build")
    recipe_version = serializers.IntegerField(source="version.number")
    created_at = serializers.DateTimeField()

    def get_outcome(self, reproduction: Any) -> str | None:
        return reproduction.run.outcome or None


class HistoryEntrySerializer(serializers.Serializer):
    id = serializers.UUIDField(read_only=True)
    actor = serializers.CharField(read_only=True)
    action = serializers.CharField(read_only=True)
    summary = serializers.SerializerMethodField()
    text = serializers.SerializerMethodField()
    created_at = serializers.DateTimeField(read_only=True)

    def get_summary(self, entry: Entry) -> str:
        return history.said(entry)

    def get_text(self, entry: Entry) -> str | None:
        return (self.context["texts"] if self.parent else history.texts_of([entry])).get(entry.id)


class NoteSerializer(serializers.Serializer):
    text = serializers.CharField()
