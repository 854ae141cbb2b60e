from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules.runs.models import Capsule, Run
from faultcap.spec.fixtures import Fixture
from investigations.bundles import services, trust
from investigations.bundles.models import ImportedBundle
from investigations.bundles.views import download
from projects.api.schema import StructField
from projects.api.views import ProjectView
from projects.models import Role


class ImportedBundleSerializer(serializers.Serializer):
    """The bundle that an imported capsule came in."""

    key = serializers.CharField(help_text="The public key that signed it.")
    trusted = serializers.SerializerMethodField(help_text="Unless an operator trusts that key, it proves nothing.")
    fixtures = serializers.SerializerMethodField(help_text="They answer no run until someone adds them.")

    def get_trusted(self, bundle: ImportedBundle) -> bool:
        return trust.is_trusted(bundle.key, bundle.capsule.project)

    @extend_schema_field(serializers.ListField(child=StructField(Fixture)))
    def get_fixtures(self, bundle: ImportedBundle) -> list[Fixture]:
        return services.fixtures_of(bundle.capsule)


class CapsuleBundle(ProjectView):
    """A signed zip. It waits for a disguise. 409 if that takes long, or something in it cannot be classified."""

    queryset = Capsule.objects.select_related("content")
    role = Role.ANALYST

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # A client may ask for application/zip.

    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request, **route: Any) -> HttpResponse:
        return download(self.get_object(), self.actor)


class BundleFixturesSerializer(serializers.Serializer):
    replay = serializers.UUIDField(required=False, write_only=True, help_text="One run. Without it, the project.")
    fixtures = serializers.ListField(child=serializers.UUIDField(), read_only=True)


class BundleFixtures(ProjectView):
    """Add the fixtures of an imported capsule. Unless its key is trusted, recorded answers count as typed by you."""

    queryset = Capsule.objects.select_related("content")
    serializer_class = BundleFixturesSerializer
    role = Role.ANALYST

    @extend_schema(responses={201: BundleFixturesSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        capsule, replay = self.get_object(), self.valid(BundleFixturesSerializer).get("replay")
        added = services.add_fixtures(capsule, replay and Run.objects.get_for(self.actor, replay), actor=self.actor)
        return Response({"fixtures": [row.id for row in added]}, status=201)
