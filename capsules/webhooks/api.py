from django.db.models import QuerySet
from rest_framework import serializers

from capsules.jobs.api import JobBacked
from capsules.webhooks.models import Delivery, Event, Webhook
from capsules.webhooks.services import webhooks_of
from projects.api.views import ListView
from projects.models import Role


class WebhookSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    host = serializers.CharField()
    events = serializers.ListField(child=serializers.ChoiceField(Event.values))
    created_at = serializers.DateTimeField()


class WebhookDeliverySerializer(JobBacked):
    webhook = serializers.UUIDField(source="webhook_id")
    event = serializers.ChoiceField(Event.values)
    subject_id = serializers.UUIDField()
    attempts = serializers.IntegerField(source="job.attempts")


class Webhooks(ListView):
    """An operator registers them, with `faultcap webhook add`."""

    role = Role.ADMIN
    queryset = Webhook.objects.all()
    serializer_class = WebhookSerializer

    def get_queryset(self) -> QuerySet:
        return webhooks_of(self.actor)


class Deliveries(ListView):
    """The events that were sent to webhooks, or are waiting to be."""

    role = Role.ADMIN
    queryset = Delivery.objects.select_related("job")
    serializer_class = WebhookDeliverySerializer
