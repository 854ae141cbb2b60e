from projects import features


class InvestigationsConfig(features.FeaturesConfig):
    name = "investigations"
    verbose_name = "Investigations"
