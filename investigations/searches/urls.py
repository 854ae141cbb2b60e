from django.urls import path

from investigations.searches import api, views

api_urls = [
    path("capsules/<uuid:id>/minimize", api.MinimizeCapsule.as_view(), name="capsule-minimize"),
    path("runs/<uuid:id>/explore", api.ExploreRun.as_view(), name="run-explore"),
    path("investigations/<uuid:id>/minimize", api.MinimizeInvestigation.as_view(), name="investigation-minimize"),
    path("investigations/<uuid:id>/explore", api.ExploreInvestigation.as_view(), name="investigation-explore"),
    path("minimizations", api.Minimizations.as_view(), name="minimizations"),
    path("minimizations/<uuid:id>", api.OneMinimization.as_view(), name="minimization"),
    path("minimizations/<uuid:id>/attempts", api.MinimizationAttempts.as_view(), name="minimization-attempts"),
    path("explorations", api.Explorations.as_view(), name="explorations"),
    path("explorations/<uuid:id>", api.OneExploration.as_view(), name="exploration"),
    path("explorations/<uuid:id>/variants", api.ExplorationVariants.as_view(), name="exploration-variants"),
    path("capsules/<uuid:id>/disguise", api.DisguiseCapsule.as_view(), name="capsule-disguise"),
    path("investigations/<uuid:id>/disguise", api.DisguiseInvestigation.as_view(), name="investigation-disguise"),
    path("disguises", api.Disguises.as_view(), name="disguises"),
    path("disguises/<uuid:id>", api.OneDisguise.as_view(), name="disguise"),
    path("disguises/<uuid:id>/attempts", api.DisguiseAttempts.as_view(), name="disguise-attempts"),
]
page_urls = [
    path("searches", views.search_list, name="searches"),
    path("capsules/<uuid:id>/minimize", views.minimize_capsule, name="capsule-minimize"),
    path("runs/<uuid:id>/explore", views.explore_run, name="run-explore"),
    path("investigations/<uuid:id>/minimize", views.minimize_investigation, name="investigation-minimize"),
    path("investigations/<uuid:id>/explore", views.explore_investigation, name="investigation-explore"),
    path("minimizations/<uuid:id>", views.minimization_page, name="minimization"),
    path("explorations/<uuid:id>", views.exploration_page, name="exploration"),
    path("capsules/<uuid:id>/disguise", views.disguise_capsule, name="capsule-disguise"),
    path("investigations/<uuid:id>/disguise", views.disguise_investigation, name="investigation-disguise"),
    path("disguises/<uuid:id>", views.disguise_page, name="disguise"),
]
