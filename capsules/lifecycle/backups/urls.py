from django.urls import path

from capsules.lifecycle.backups import api, views

api_urls = [
    path("snapshots", api.Snapshots.as_view(), name="snapshots"),
    path("key-backups", api.KeyBackups.as_view(), name="key-backups"),
    path("public-key", api.PublicKey.as_view(), name="public-key"),
]
page_urls = [path("snapshots", views.catalog, name="snapshots")]
