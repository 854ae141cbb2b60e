from django.urls import path

from capsules.webhooks import api, views

api_urls = [
    path("webhooks", api.Webhooks.as_view(), name="webhooks"),
    path("webhook-deliveries", api.Deliveries.as_view(), name="webhook-deliveries"),
]
page_urls = [path("webhooks", views.webhook_list, name="webhooks")]
