from django.urls import path

from capsules.lifecycle.retention import api, views

api_urls = [
    path("retention", api.Policy.as_view(), name="retention"),
    path("retention/versions", api.Versions.as_view(), name="retention-versions"),
    path("retention/preview", api.Preview.as_view(), name="retention-preview"),
    path("retention/runs", api.Runs.as_view(), name="retention-runs"),
    path("retention/runs/<uuid:id>", api.OneRun.as_view(), name="retention-run"),
]
page_urls = [
    path("retention", views.retention, name="retention"),
    path("retention/change", views.change, name="retention-change"),
    path("retention/apply", views.apply_now, name="retention-apply"),
]
