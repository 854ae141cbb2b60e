from importlib import import_module

from django.apps import AppConfig
from django.contrib.admin import apps as admin
from django.utils.module_loading import autodiscover_modules


class SiteConfig(AppConfig):
    name = "faultcap_site"

    def ready(self) -> None:
        autodiscover_modules("hooks")
        import_module("faultcap_site.celery")


class AdminConfig(admin.AdminConfig):
    default = False
    default_site = "faultcap_site.admin_site.Site"
