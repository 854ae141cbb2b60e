from projects import features


class FixturesConfig(features.FeaturesConfig):
    name = "fixtures_app"
    verbose_name = "Fixtures"
