from importlib import import_module

from projects import features


class SiteConfig(features.FeaturesConfig):
    name = "faultcap_site"

    def ready(self) -> None:
        super().ready()
        import_module("faultcap_site.celery")
