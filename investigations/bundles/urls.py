from django.urls import path

from investigations.bundles import api, views

api_urls = [
    path("capsules/<uuid:id>/bundle", api.CapsuleBundle.as_view(), name="capsule-bundle"),
    path("capsules/<uuid:id>/bundle/fixtures", api.BundleFixtures.as_view(), name="bundle-fixtures"),
]
page_urls = [
    path("capsules/<uuid:id>/bundle", views.export, name="capsule-bundle"),
    path("capsules/<uuid:id>/bundle/fixtures", views.add_fixtures, name="bundle-fixtures"),
    path("capsules/import", views.import_page, name="bundle-import"),
]
