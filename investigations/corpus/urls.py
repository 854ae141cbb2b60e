from django.urls import path

from faultcap.gate.server import PUSH_ROUTE, RESULTS_ROUTE, ROUTE
from investigations.corpus import api, views

api_urls = [
    path("regression-cases", api.Cases.as_view(), name="regression-cases"),
    path("regression-cases/<uuid:id>", api.OneCase.as_view(), name="regression-case"),
    path("regression-cases/<uuid:id>/rename", api.RenameCase.as_view(), name="regression-case-rename"),
    path("regression-cases/<uuid:id>/retire", api.Retire.as_view(), name="regression-case-retire"),
    path("regression-cases/<uuid:id>/open", api.MarkOpen.as_view(), name="regression-case-open"),
    path("lost-cases", api.LostCases.as_view(), name="lost-cases"),
    path("lost-cases/<uuid:id>/retire", api.RetireLostCase.as_view(), name="lost-case-retire"),
    path("pushed-cases", api.PushedCases.as_view(), name="pushed-cases"),
    path("pushed-cases/<uuid:id>/accept", api.AcceptPushedCase.as_view(), name="pushed-case-accept"),
    path("pushed-cases/<uuid:id>/decline", api.DeclinePushedCase.as_view(), name="pushed-case-decline"),
    path("corpus-runs", api.CorpusRuns.as_view(), name="corpus-runs"),
    path("corpus-runs/<uuid:id>", api.OneCorpusRun.as_view(), name="corpus-run"),
]
page_urls = [
    path("corpus", views.corpus, name="corpus"),
    path("corpus/<uuid:id>", views.case_page, name="regression-case"),
    path("corpus/lost/<uuid:id>/retire", views.retire_lost_case, name="lost-case-retire"),
    path("corpus/pushed/<uuid:id>/decide", views.decide_on_pushed_case, name="pushed-case-decide"),
    path("corpus/runs/<uuid:id>", views.corpus_run_page, name="corpus-run"),
]
root_urls = [
    path(ROUTE.removeprefix("/"), api.GateCases.as_view(), name="gate-cases"),
    path(RESULTS_ROUTE.removeprefix("/"), api.GateResults.as_view(), name="gate-results"),
    path(PUSH_ROUTE.removeprefix("/"), api.GatePushes.as_view(), name="gate-pushed-cases"),
]
