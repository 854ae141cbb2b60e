from django.urls import path

from investigations.bundles import api, views

api_urls = [path("capsules/<uuid:id>/bundle", api.CapsuleBundle.as_view(), name="capsule-bundle")]
page_urls = [
    path("capsules/<uuid:id>/bundle", views.export, name="capsule-bundle"),
    path("capsules/import", views.import_page, name="bundle-import"),
]
