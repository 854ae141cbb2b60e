from projects import features


class ProjectsConfig(features.FeaturesConfig):
    name = "projects"
    verbose_name = "Projects"
