from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules import vault
from capsules.jobs.api import JobSerializer
from capsules.lifecycle.backups import snapshots
from capsules.lifecycle.backups.models import KeyBackup, Snapshot
from projects.api.views import ListView, ProjectView
from projects.models import Role


class SnapshotSerializer(serializers.ModelSerializer):
    class Meta:
        model = Snapshot
        fields = ["id", "taken_at", "location", "in_blob_storage", "size", "sha256", "log_position", "removed_at"]


class KeyBackupSerializer(serializers.ModelSerializer):
    opens = serializers.BooleanField(help_text="Whether today's root key opens it.")

    class Meta:
        model = KeyBackup
        fields = ["id", "taken_at", "location", "opens"]


class PublicKeySerializer(serializers.Serializer):
    public_key = serializers.CharField(help_text="Ed25519, in base64.")


class Catalog(ListView):
    role = write_role = Role.ADMIN
    updated_field = "taken_at"

    def get_queryset(self) -> QuerySet:
        assert self.queryset is not None
        return self.queryset.order_by("-taken_at")


class Snapshots(Catalog):
    """The snapshots of the whole store. Only the operator can read or restore one."""

    queryset = Snapshot.objects.all()
    serializer_class = SnapshotSerializer

    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Take a snapshot into blob storage."""
        job = snapshots.start(actor=self.actor)
        return self.accepted(JobSerializer(job).data, "job", job.id)


class KeyBackups(Catalog):
    """The backups of the key store."""

    queryset = KeyBackup.objects.all()
    serializer_class = KeyBackupSerializer


class PublicKey(ProjectView):
    serializer_class = PublicKeySerializer

    def get(self, request: Request) -> Response:
        """The key that this store's receipts and bundles are checked against."""
        return Response({"public_key": vault.public_key()})
