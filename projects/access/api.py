from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from projects.access.signing_in import invitation
from projects.actors import dsn, members, tokens
from projects.api.views import ListView, ProjectView
from projects.models import Actor, Role


class ActorSerializer(serializers.ModelSerializer):
    changed_by = serializers.CharField(allow_null=True)
    active = serializers.BooleanField(source="is_active")

    class Meta:
        model = Actor
        fields = ["id", "kind", "name", "role", "active", "expires_at", "changed_by", "created_at", "updated_at"]


class TokenSerializer(ActorSerializer):
    class Meta(ActorSerializer.Meta):
        fields = [*ActorSerializer.Meta.fields, "used_as_dsn_at"]


class CallerSerializer(TokenSerializer):
    project = serializers.CharField()
    project_id = serializers.IntegerField(source="project.number", help_text="For a Sentry DSN.")

    class Meta(ActorSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "project", "project_id"]


class DSNSerializer(serializers.Serializer):
    dsn = serializers.CharField(help_text="For a Sentry SDK. It is public, and can only report.")
    created_at = serializers.DateTimeField()


class NewMemberSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="An email address or a user name.")
    role = serializers.ChoiceField(Role.choices[1:])


class InvitedMemberSerializer(ActorSerializer):
    sign_in_url = serializers.URLField(read_only=True, allow_null=True, help_text="For someone new. It works once.")

    class Meta(ActorSerializer.Meta):
        fields = [*ActorSerializer.Meta.fields, "sign_in_url"]


class NewTokenSerializer(serializers.Serializer):
    role = serializers.ChoiceField(Role.choices)
    name = serializers.RegexField(tokens.LABEL, default="")
    days = serializers.IntegerField(min_value=1, max_value=tokens.MOST_DAYS, default=None, allow_null=True)


class IssuedTokenSerializer(TokenSerializer):
    token = serializers.CharField(read_only=True, allow_null=True, help_text="Shown this once, and not on a replay.")

    class Meta(ActorSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]


class Caller(ProjectView):
    """The token that asks, and its project."""

    role = Role.REPORTER

    @extend_schema(responses=CallerSerializer)
    def get(self, request: Request) -> Response:
        return Response(CallerSerializer(self.actor).data)


class ActorList(ListView):
    queryset = Actor.objects.none()
    serializer_class: type[ActorSerializer] = ActorSerializer
    write_role = Role.ADMIN


class Members(ActorList):
    """The project's members, with their roles."""

    def get_queryset(self) -> QuerySet:
        return members.members_of(self.actor)

    @extend_schema(request=NewMemberSerializer, responses={201: InvitedMemberSerializer})
    def post(self, request: Request) -> Response:
        """Add a member, or change the role of one."""
        body = self.valid(NewMemberSerializer)
        member = members.set_member(body["name"], Role(body["role"]), actor=self.actor)
        return self.created({**ActorSerializer(member).data, "sign_in_url": invitation(member)}, "member", member.id)


class OneMember(ProjectView):
    write_role = Role.ADMIN

    @extend_schema(responses=ActorSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """One member of the project."""
        return Response(ActorSerializer(members.members_of(self.actor).get(pk=id)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        """Remove a member from the project."""
        members.remove_member(id, actor=self.actor)
        return Response(status=204)


class Tokens(ActorList):
    """The project's API tokens, without their secrets."""

    role = Role.ADMIN
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet:
        return tokens.tokens_of(self.actor)

    @extend_schema(request=NewTokenSerializer, responses={201: IssuedTokenSerializer})
    def post(self, request: Request) -> Response:
        """Make a token. Its secret is shown only in this answer."""
        body = self.valid(NewTokenSerializer)
        token, secret = tokens.create_token(Role(body["role"]), name=body["name"], days=body["days"], actor=self.actor)
        return self.created({**TokenSerializer(token).data, "token": secret}, "token", token.id)


class OneToken(ProjectView):
    """One token, without its secret."""

    role = write_role = Role.ADMIN

    @extend_schema(responses=TokenSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(TokenSerializer(tokens.tokens_of(self.actor).get(pk=id)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        """Revoke it. No restore brings it back."""
        tokens.revoke_token(id, actor=self.actor)
        return Response(status=204)


class DSN(ProjectView):
    """The project's public Sentry DSN."""

    @extend_schema(responses=DSNSerializer)
    def get(self, request: Request) -> Response:
        return Response(_described(dsn.current_key(self.actor.project), request))


class ReplaceDSN(ProjectView):
    write_role = Role.ADMIN

    @extend_schema(request=None, responses={201: DSNSerializer})
    def post(self, request: Request) -> Response:
        """Make a new DSN. The old one stops working at once."""
        return self.created(_described(dsn.replace_key(actor=self.actor), request), "dsn")


def _described(key: Actor, request: Request) -> dict[str, object]:
    address = dsn.address_of(key, request.build_absolute_uri("/"))
    return DSNSerializer({"dsn": address, "created_at": key.created_at}).data
