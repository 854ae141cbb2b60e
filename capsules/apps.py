from projects import features


class CapsulesConfig(features.FeaturesConfig):
    name = "capsules"
    verbose_name = "Capsules"
