from django.urls import path

from capsules.lifecycle.erasure import api, views

api_urls = [
    path("erasures", api.Erasures.as_view(), name="erasures"),
    path("erasures/<uuid:id>", api.OneErasure.as_view(), name="erasure"),
    path("erasures/<uuid:id>/confirm", api.Confirm.as_view(), name="erasure-confirm"),
    path("erasures/<uuid:id>/retry", api.Retry.as_view(), name="erasure-retry"),
    path("erasures/<uuid:id>/lift", api.Lift.as_view(), name="erasure-lift"),
]
page_urls = [
    path("erasures", views.erasures, name="erasures"),
    path("erasures/<uuid:id>", views.erasure, name="erasure"),
    path("erasures/<uuid:id>/receipt", views.receipt, name="erasure-receipt"),
    path("erasures/<uuid:id>/retry", views.retry, name="erasure-retry"),
    path("erasures/<uuid:id>/lift", views.lift, name="erasure-lift"),
]
