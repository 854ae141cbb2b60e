from django.urls import path

from investigations.cuts import api, views

api_urls = [
    path("sources", api.Sources.as_view(), name="sources"),
    path("sources/<uuid:id>", api.OneSource.as_view(), name="source"),
    path("investigations/<uuid:id>/cut", api.StartCut.as_view(), name="investigation-cut"),
    path("cuts", api.Cuts.as_view(), name="cuts"),
    path("cuts/<uuid:id>", api.OneCut.as_view(), name="cut"),
    path("cuts/<uuid:id>/values", api.SupplyValues.as_view(), name="cut-values"),
    path("cuts/<uuid:id>/revoke", api.RevokeCut.as_view(), name="cut-revoke"),
]
page_urls = [
    path("sources", views.source_list, name="sources"),
    path("sources/<uuid:id>/budget", views.set_budget, name="source-budget"),
    path("investigations/<uuid:id>/cut", views.start, name="investigation-cut"),
    path("cuts/<uuid:id>", views.cut_page, name="cut"),
    path("cuts/<uuid:id>/revoke", views.revoke, name="cut-revoke"),
]
