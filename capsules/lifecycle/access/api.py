from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules import vault
from capsules.lifecycle.access import services
from capsules.lifecycle.retention import holds
from capsules.lifecycle.retention.models import Pin
from capsules.runs.models import Capsule
from projects.api.views import ListView, ProjectView
from projects.models import Role


class NewPinSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=1000)
    until = serializers.DateTimeField(help_text="A date or a time, within the project's longest pin.")


class PinSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    capsule = serializers.UUIDField()
    reason = serializers.SerializerMethodField()
    owner = serializers.CharField()
    until = serializers.DateTimeField()

    def get_reason(self, pin: Pin) -> str | None:
        return self.context["reasons"].get(pin.reason_id)


class CapsuleStandingSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    state = serializers.CharField(source="content.state")
    changed_at = serializers.DateTimeField(source="content.changed_at", allow_null=True)


class RevokeReferenceSerializer(serializers.Serializer):
    everywhere = serializers.BooleanField(default=False, help_text="Revoke the thing itself. Needs the admin role.")


def _with_capsules(pins: QuerySet[Pin]) -> QuerySet:
    return pins.annotate(capsule=Subquery(Capsule.objects.filter(content=OuterRef("content")).values("id")[:1]))


def _reasons(pins: Sequence[Pin]) -> dict[str, Any]:
    return {"reasons": vault.unseal_many((pin.reason for pin in pins), str)}


class Pins(ListView):
    """The pins that have not ended."""

    queryset = Pin.objects.all()
    serializer_class = PinSerializer

    def get_queryset(self) -> QuerySet:
        return _with_capsules(holds.pins_for(self.actor))

    def page_context(self, rows: Sequence[Pin]) -> dict[str, Any]:
        return _reasons(rows)


class CapsuleView(ProjectView):
    queryset = Capsule.objects.select_related("content")


class CapsulePin(CapsuleView):
    @extend_schema(responses=PinSerializer(many=True))
    def get(self, request: Request, **route: Any) -> Response:
        """The capsule's pins, one for each owner."""
        content = self.get_object().content
        vault.require(content)
        pins = list(_with_capsules(holds.pins_for(self.actor).filter(content=content)))
        return Response({"results": PinSerializer(pins, many=True, context=_reasons(pins)).data, "next": None})

    @extend_schema(request=NewPinSerializer, responses=PinSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        """Keep the capsule, and what it needs, past its retention period. A pin never outranks an erasure."""
        capsule = self.get_object()
        made = services.pin(capsule, **self.valid(NewPinSerializer), actor=self.actor)
        pin = _with_capsules(Pin.objects.all()).get(id=made.id)
        return Response(PinSerializer(pin, context=_reasons([pin])).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, **route: Any) -> Response:
        """End your pin. An admin ends everyone's."""
        services.unpin(self.get_object(), actor=self.actor)
        return Response(status=204)


class Revoke(CapsuleView):
    write_role = Role.APPROVER

    @extend_schema(request=None, responses=CapsuleStandingSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        """Cut all access to the capsule, for good. It answers 410 from now on."""
        services.revoke(capsule := self.get_object(), actor=self.actor)
        return Response(CapsuleStandingSerializer(capsule).data)


class Suppress(CapsuleView):
    write_role = Role.APPROVER

    @extend_schema(request=None, responses=CapsuleStandingSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        """Hide and block the capsule until an admin lifts the suppression."""
        services.suppress(capsule := self.get_object(), actor=self.actor)
        return Response(CapsuleStandingSerializer(capsule).data)


class Lift(CapsuleView):
    write_role = Role.ADMIN

    @extend_schema(request=None, responses=CapsuleStandingSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        """Make a suppressed capsule readable again."""
        services.lift(capsule := self.get_object(), actor=self.actor)
        return Response(CapsuleStandingSerializer(capsule).data)


class RevokeReference(CapsuleView):
    write_role = Role.APPROVER

    @extend_schema(request=RevokeReferenceSerializer, responses={204: None})
    def post(self, request: Request, target: UUID, **route: Any) -> Response:
        """Cut the capsule's reference to a base, run, trace, fixture or other evidence."""
        services.revoke_reference(self.get_object(), target, actor=self.actor, **self.valid(RevokeReferenceSerializer))
        return Response(status=204)


class Suppressed(ListView):
    """The capsules whose suppression can be lifted."""

    queryset = Capsule.objects.filter(content__state="suppressed").select_related("content")
    serializer_class = CapsuleStandingSerializer
