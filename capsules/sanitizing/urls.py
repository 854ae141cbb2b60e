from django.urls import path

from capsules.sanitizing import api, views

api_urls = [
    path("privacy-policy", api.PrivacyPolicy.as_view(), name="privacy-policy"),
    path("privacy-policy/versions", api.PrivacyVersions.as_view(), name="privacy-policy-versions"),
    path("privacy-policy/preview", api.PrivacyPreview.as_view(), name="privacy-policy-preview"),
]
page_urls = [
    path("settings/sanitizing", views.policy_page, name="privacy-policy"),
]
