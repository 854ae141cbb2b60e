from django.urls import path

from capsules.runs.models import Capsule, Run
from investigations.anomalies.models import Anomaly
from investigations.branches import api, views

api_urls = [
    path("branches", api.Branches.as_view(), name="branches"),
    path("branches/<uuid:id>", api.OneBranch.as_view(), name="branch"),
    path("branches/<uuid:id>/runs", api.BranchRuns.as_view(), name="branch-runs"),
    path("runs/<uuid:id>/alternatives", api.Alternatives.as_view(), name="run-alternatives"),
]
page_urls = [
    path("runs/branches/<uuid:id>", views.branch_page, name="branch"),
    path("runs/<uuid:id>/branch", views.new_branch, name="branch-new"),
    path("runs/<uuid:id>/alternatives/<uuid:fixture>", views.alternative, name="run-alternative"),
]

for folder, model in (("runs", Run), ("capsules", Capsule), ("anomalies", Anomaly)):
    route, name, rows = f"{folder}/<uuid:id>/finding", f"{model._meta.model_name}-finding", model.objects.all()
    api_urls += [
        path(route, api.FindingAsJson.as_view(queryset=rows), name=name),
        path(f"{route}.md", api.FindingAsMarkdown.as_view(queryset=rows), name=f"{name}-md"),
    ]
    page_urls += [
        path(route, views.finding_page, {"rows": rows}, name=name),
        path(f"{route}.md", views.finding_page, {"rows": rows, "shape": "md"}, name=f"{name}-md"),
        path(f"{route}.json", views.finding_page, {"rows": rows, "shape": "json"}, name=f"{name}-json"),
    ]
