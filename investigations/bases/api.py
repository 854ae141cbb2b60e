from collections.abc import Sequence
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from investigations.bases import services
from investigations.bases.models import BaseDetails, ImportedBase
from projects.api.schema import StructField
from projects.api.views import DetailView, ListView, ProjectView
from projects.models import Role


class NewImportedBaseSerializer(serializers.Serializer):
    file = serializers.FileField(help_text="A SQLite database.")
    target = serializers.CharField(max_length=100)
    path = serializers.CharField(default="", help_text="Which database it replaces, if the target has several.")
    title = serializers.CharField(default="", max_length=200)
    treat = serializers.ListField(child=serializers.CharField(), default=list, help_text="Each TABLE.COLUMN=HOW.")


class ImportedBaseSerializer(serializers.ModelSerializer):
    target = serializers.CharField(source="target_name")
    details = serializers.SerializerMethodField()

    class Meta:
        model = ImportedBase
        fields = read_only_fields = ["id", "target", "rows", "reduced_from", "details", "created_at"]

    @extend_schema_field(StructField(BaseDetails, allow_null=True))
    def get_details(self, base: ImportedBase) -> BaseDetails | None:
        return self.context["details"].get(base.id) if self.parent else base.details


class ImportedBases(ListView):
    """Databases imported as bases. A recipe names one by its id, as `imported_base`."""

    queryset = services.BASES.filter(content__state="live")
    serializer_class = ImportedBaseSerializer
    parser_classes = [MultiPartParser]
    body_limit = "imported_base_bytes"

    def page_context(self, rows: Sequence[Any]) -> dict[str, Any]:
        return {"details": services.details_of(rows)}

    @extend_schema(request=NewImportedBaseSerializer, responses={201: ImportedBaseSerializer})
    def post(self, request: Request) -> Response:
        """Sanitize a SQLite database by column and seal it. The file itself is not kept."""
        body = self.valid(NewImportedBaseSerializer)
        base = services.import_base(body.pop("file").read(), **body, actor=self.actor)
        return self.created(ImportedBaseSerializer(base).data, "imported-base", base.id)


class OneImportedBase(DetailView):
    """One imported database, and what was done to each column."""

    queryset = services.BASES
    serializer_class = ImportedBaseSerializer
    write_role = Role.ADMIN

    @extend_schema(responses={204: None})
    def delete(self, request: Request, **route: Any) -> Response:
        """Destroy its key and those of its frozen copies, so that no snapshot can show it either."""
        services.delete_base(self.get_object(), actor=self.actor)
        return Response(status=204)


class RevokeImportedBase(ProjectView):
    """From then on, a run that names it is `capture_incomplete`."""

    queryset = services.BASES
    write_role = Role.APPROVER

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, **route: Any) -> Response:
        services.revoke_base(self.get_object(), actor=self.actor)
        return Response(status=204)
