from django.urls import path

from fixtures_app.requirements import api, views

api_urls = [
    path("fixture-requirements", api.Requirements.as_view(), name="fixture-requirements"),
    path("fixture-requirements/<uuid:id>", api.OneRequirement.as_view(), name="fixture-requirement"),
    path("fixture-requirements/<uuid:id>/approve", api.ApproveLiveCall.as_view(), name="fixture-requirement-approve"),
]
page_urls = [path("fixtures/requirements/<uuid:id>", views.requirement_page, name="fixture-requirement")]
