from typing import Any

from django.http import HttpResponseBase, JsonResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from investigations.comparisons.tester.declared import ExactRefusal
from investigations.comparisons.tester.service import TENANT_HEADER, Caller, ReplayAndCompare, replay_and_compare
from projects.api.schema import struct_response

LONGEST_RUN_ID = 1024


class ReplayAndCompareRequestSerializer(serializers.Serializer):
    runIdA = serializers.CharField(max_length=LONGEST_RUN_ID, trim_whitespace=False)
    runIdB = serializers.CharField(max_length=LONGEST_RUN_ID, trim_whitespace=False)
    scope = serializers.ListField(
        child=serializers.CharField(allow_blank=True, trim_whitespace=False),
        min_length=1,
        help_text="responses, state, effects, streams, or the name of an upstream scope.",
    )


class ReplayAndCompareView(APIView):
    # The bearer may be another service's, so the service decides whose it is.
    authentication_classes = ()
    permission_classes = ()

    @extend_schema(
        request=ReplayAndCompareRequestSerializer,
        responses=struct_response(ReplayAndCompare),
        parameters=[OpenApiParameter(TENANT_HEADER, str, OpenApiParameter.HEADER, description="Relayed as given.")],
        auth=[{"token": []}],  # type: ignore[list-item]
    )
    def post(self, request: Request) -> Response:
        """Say whether two runs left the same artefacts. Upstream scopes are read with the caller's own bearer."""
        caller = Caller(request.headers.get("Authorization", ""), request.headers.get(TENANT_HEADER))
        if isinstance(request.data, dict) and not request.data.get("scope"):
            raise ExactRefusal(400, "scope_required", "Give `scope`: a list of at least one name.")
        body = ReplayAndCompareRequestSerializer(data=request.data)
        body.is_valid(raise_exception=True)
        given: dict[str, Any] = body.validated_data
        return Response(replay_and_compare(caller, (given["runIdA"], given["runIdB"]), given["scope"]))

    def handle_exception(self, exc: Exception) -> HttpResponseBase:  # type: ignore[override]
        if not isinstance(exc, ExactRefusal):
            return super().handle_exception(exc)
        headers = {"Faultcap-Detail": exc.detail} | ({"WWW-Authenticate": "Bearer"} if exc.status == 401 else {})
        return JsonResponse(exc.body, status=exc.status, headers=headers)
