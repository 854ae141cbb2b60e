"""Runs, capsules and targets as the API shows them."""

from datetime import datetime
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from capsules.jobs.models import Job
from capsules.lifecycle.retention.holds import expiry_of
from capsules.runs import contents
from capsules.runs.listing import QueuedRunSerializer, Titled
from capsules.runs.models import OUTCOMES, Capsule, RegisteredTarget, Run
from faultcap.judge.changes import Changes
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Coverage, Result
from investigations.bundles.api import ImportedBundleSerializer
from investigations.runs.target_parts import Parts, parts_of
from projects.api.schema import StructField

OVERRIDES = "Those that replace the build's own."


class NewRunSerializer(serializers.Serializer):
    target = serializers.CharField(help_text="The name of a registered target. Its latest version runs.")
    build = serializers.CharField()
    recipe = StructField(Recipe)
    repeat = serializers.IntegerField(min_value=1, default=1)
    follows = serializers.UUIDField(
        required=False,
        help_text="An earlier run whose access scope it keeps, and on the same build its variables.",
    )
    approve = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="The live_explicit dependencies that this run may call. Needs the approver role.",
    )
    branch = serializers.CharField(
        required=False, allow_null=True, help_text="The id or name of the branch that it is on. A new name makes one."
    )


class RunSummarySerializer(QueuedRunSerializer, Titled):
    title = serializers.SerializerMethodField("title_of")
    target = serializers.CharField(source="target.name")
    target_version = serializers.IntegerField(source="target.version")
    build = serializers.CharField()
    variables = serializers.SerializerMethodField("variables_of", help_text=OVERRIDES)
    repeat = serializers.IntegerField()
    outcome = serializers.ChoiceField(OUTCOMES, allow_null=True)
    paused_requirement = serializers.UUIDField(allow_null=True)
    error = serializers.CharField(source="job.error", allow_null=True, help_text="If its job failed: a code.")
    job = serializers.UUIDField(source="job_id", allow_null=True)
    started_by = serializers.CharField()
    created_at = serializers.DateTimeField()
    updated_at = serializers.DateTimeField()
    ended_at = serializers.DateTimeField(allow_null=True)

    def to_representation(self, run: Run) -> dict[str, Any]:
        shown = super().to_representation(run)
        requirement = shown["paused_requirement"] if run.state == Job.State.PAUSED else None
        return shown | {
            "outcome": run.outcome or None,
            "error": shown["error"] or None,
            "paused_requirement": requirement,
        }


class LiveApprovalSerializer(serializers.Serializer):
    tool = serializers.CharField()
    approved_by = serializers.CharField()


class RunSerializer(RunSummarySerializer):
    detail = serializers.CharField(source="job.detail", allow_null=True, help_text="If its job failed: what happened.")
    progress = serializers.DictField(source="job.progress", allow_null=True)
    result = StructField(Result, allow_null=True)
    capsule = serializers.SerializerMethodField(help_text="The newest capsule sealed from it.")
    recipe = StructField(Recipe)
    variables = serializers.DictField(source="given.variables")  # type: ignore[assignment]
    approved = LiveApprovalSerializer(many=True, source="live_approvals")
    branch = serializers.UUIDField(source="replay.branch", allow_null=True)

    def get_capsule(self, run: Run) -> str | None:
        capsule = run.capsule
        return str(capsule.id) if capsule else None


class NewCapsuleSerializer(serializers.Serializer):
    run = serializers.UUIDField(help_text="A run in which an assertion failed.")
    title = serializers.CharField(required=False, max_length=500)
    supersedes = serializers.UUIDField(required=False, help_text="The capsule that this is a new version of.")


class CapsuleBundleUploadSerializer(serializers.Serializer):
    file = serializers.FileField(help_text="A bundle exported from another store.")


class CapsuleSummarySerializer(Titled):
    id = serializers.UUIDField()
    title = serializers.SerializerMethodField("title_of")
    version = serializers.IntegerField()
    supersedes = serializers.UUIDField(source="supersedes_id", allow_null=True)
    superseded = serializers.BooleanField(source="is_superseded")
    run = serializers.UUIDField(source="run_id", allow_null=True)
    target = serializers.CharField(source="target_name", allow_blank=True)
    build = serializers.CharField(allow_blank=True)
    variables = serializers.SerializerMethodField("variables_of", help_text=OVERRIDES)
    access_scope = serializers.UUIDField(source="scope_id", allow_null=True, help_text="Null if the project sees it.")
    sealed_by = serializers.CharField()
    created_at = serializers.DateTimeField()
    updated_at = serializers.DateTimeField()


class CapsuleReferenceSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="target_id")
    kind = serializers.CharField()
    needed = serializers.BooleanField()
    state = serializers.CharField()


class CapsuleSerializer(CapsuleSummarySerializer):
    target = serializers.CharField(source="contents.target")
    build = serializers.CharField(source="contents.result.build")
    outcome = serializers.ChoiceField(OUTCOMES, source="contents.result.outcome")
    result = StructField(Result, source="contents.result")
    versions = StructField(contents.CapsuleVersions, source="contents.versions")
    principals = StructField(list[contents.PrincipalReference], source="contents.principals")
    workload = StructField(list[contents.Work], source="contents.workload")
    faults = StructField(list[contents.Placement], source="contents.faults")
    changes = StructField(Changes, source="contents.changes")
    trace_refs = serializers.ListField(source="contents.trace_refs")
    coverage = StructField(Coverage, source="contents.result.coverage")
    recipe = StructField(Recipe, source="contents.recipe")
    variables = serializers.DictField(source="contents.variables")  # type: ignore[assignment]
    references = CapsuleReferenceSerializer(many=True)
    expires_at = serializers.SerializerMethodField(help_text="The earliest that retention can take it. Null is never.")
    bundle = ImportedBundleSerializer(allow_null=True)

    def get_expires_at(self, capsule: Capsule) -> datetime | None:
        return expiry_of(capsule.content)


class TargetDependencySerializer(serializers.Serializer):
    name = serializers.CharField()
    mode = serializers.CharField()
    effect = serializers.CharField()
    hosts = serializers.ListField(child=serializers.CharField())


class TargetSerializer(serializers.Serializer):
    """Never its commands, files or environment, which may hold an operator's secrets."""

    id = serializers.UUIDField()
    name = serializers.CharField()
    version = serializers.IntegerField()
    builds = serializers.ListField(child=serializers.CharField())
    registered_by = serializers.CharField()
    created_at = serializers.DateTimeField()


class TargetDetailSerializer(TargetSerializer):
    destinations = TargetDependencySerializer(many=True, source="dependencies")
    probes = serializers.ListField(source="spec.probes", child=serializers.CharField())
    seeds = serializers.ListField(source="spec.seeds", child=serializers.CharField())
    tools = serializers.ListField(source="spec.tools", child=serializers.CharField())
    parts = serializers.SerializerMethodField(help_text="What each database, seed and probe does.")

    @extend_schema_field(StructField(Parts))
    def get_parts(self, target: RegisteredTarget) -> Parts:
        return parts_of(target.spec, with_commands=False)
