from importlib import import_module

from django.contrib.admin import apps as admin

from projects import features


class SiteConfig(features.FeaturesConfig):
    name = "faultcap_site"

    def ready(self) -> None:
        super().ready()
        import_module("faultcap_site.celery")


class AdminConfig(admin.AdminConfig):
    default = False
    default_site = "faultcap_site.admin_site.Site"
