from django.urls import path

from investigations.runs import api
from investigations.runs.pages import capsules, runs

api_urls = [
    path("runs", api.Runs.as_view(), name="runs"),
    path("runs/<uuid:id>", api.OneRun.as_view(), name="run"),
    path("runs/<uuid:id>/journal", api.RunJournal.as_view(), name="run-journal"),
    path("runs/<uuid:id>/cancel", api.CancelRun.as_view(), name="run-cancel"),
    path("capsules", api.Capsules.as_view(), name="capsules"),
    path("capsules/<uuid:id>", api.OneCapsule.as_view(), name="capsule"),
    path("capsules/<uuid:id>/journal", api.CapsuleJournal.as_view(), name="capsule-journal"),
    path("targets", api.Targets.as_view(), name="targets"),
    path("targets/<uuid:id>", api.OneTarget.as_view(), name="target"),
]
page_urls = [
    path("runs", runs.run_list, name="runs"),
    path("runs/new", runs.new_run, name="run-new"),
    path("runs/<uuid:id>", runs.run_page, name="run"),
    path("runs/<uuid:id>/journal", runs.journal, name="run-journal"),
    path("runs/<uuid:id>/seal", capsules.seal, name="run-seal"),
    path("capsules", capsules.capsule_list, name="capsules"),
    path("capsules/<uuid:id>", capsules.capsule_page, name="capsule"),
    path("capsules/<uuid:id>/journal", capsules.journal, name="capsule-journal"),
    path("targets", runs.target_list, name="targets"),
]
