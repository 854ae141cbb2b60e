from django.apps import AppConfig


class FixturesConfig(AppConfig):
    name = "fixtures_app"
    verbose_name = "Fixtures"
