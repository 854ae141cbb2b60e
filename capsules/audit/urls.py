from django.urls import path

from capsules.audit import api, views

api_urls = [
    path("ledger", api.Entries.as_view(), name="ledger"),
    path("ledger/verify", api.Verify.as_view(), name="ledger-verify"),
    path("ledger/verifications", api.Verifications.as_view(), name="verifications"),
    path("ledger/verifications/<uuid:id>", api.OneVerification.as_view(), name="verification"),
]
page_urls = [path("ledger", views.ledger, name="ledger")]
