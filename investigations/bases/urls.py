from django.urls import path

from investigations.bases import api, views

api_urls = [
    path("imported-bases", api.ImportedBases.as_view(), name="imported-bases"),
    path("imported-bases/<uuid:id>", api.OneImportedBase.as_view(), name="imported-base"),
    path("imported-bases/<uuid:id>/revoke", api.RevokeImportedBase.as_view(), name="imported-base-revoke"),
]
page_urls = [
    path("imported-bases", views.base_list, name="imported-bases"),
    path("imported-bases/<uuid:id>", views.base_page, name="imported-base"),
    path("imported-bases/<uuid:id>/revoke", views.revoke, name="imported-base-revoke"),
    path("imported-bases/<uuid:id>/delete", views.delete, name="imported-base-delete"),
]
