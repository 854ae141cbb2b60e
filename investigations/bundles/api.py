from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from capsules.runs.models import Capsule
from investigations.bundles.views import download
from projects.api.views import ProjectView
from projects.models import Role


class CapsuleBundle(ProjectView):
    """A signed zip under throwaway pseudonyms. 409 if something in it cannot be classified."""

    queryset = Capsule.objects.select_related("content")
    role = Role.ANALYST

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # A client may ask for application/zip.

    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request, **route: Any) -> HttpResponse:
        return download(self.get_object(), self.actor)
