from django.urls import path

from capsules.lifecycle.access import api, views

REFERENCE = "capsules/<uuid:id>/references/<uuid:target>/revoke"

api_urls = [
    path("pins", api.Pins.as_view(), name="pins"),
    path("suppressed-capsules", api.Suppressed.as_view(), name="suppressed-capsules"),
    path("capsules/<uuid:id>/pin", api.CapsulePin.as_view(), name="capsule-pin"),
    path("capsules/<uuid:id>/revoke", api.Revoke.as_view(), name="capsule-revoke"),
    path("capsules/<uuid:id>/suppress", api.Suppress.as_view(), name="capsule-suppress"),
    path("capsules/<uuid:id>/lift", api.Lift.as_view(), name="capsule-lift"),
    path(REFERENCE, api.RevokeReference.as_view(), name="reference-revoke"),
]
page_urls = [
    path("capsules/<uuid:id>/pin", views.pin, name="capsule-pin"),
    path("capsules/<uuid:id>/unpin", views.unpin, name="capsule-unpin"),
    path("capsules/<uuid:id>/withdraw", views.withdraw, name="capsule-withdraw"),
    path("capsules/<uuid:id>/lift", views.lift, name="capsule-lift"),
    path(REFERENCE, views.revoke_reference, name="reference-revoke"),
]
