from django.urls import path

from capsules.jobs import api, views

api_urls = [
    path("jobs", api.Jobs.as_view(), name="jobs"),
    path("jobs/<uuid:id>", api.OneJob.as_view(), name="job"),
    path("jobs/<uuid:id>/cancel", api.Cancel.as_view(), name="job-cancel"),
]
page_urls = [
    path("jobs", views.job_list, name="jobs"),
    path("jobs/<uuid:id>", views.job_page, name="job"),
    path("jobs/<uuid:id>/status", views.status, name="job-status"),
    path("jobs/<uuid:id>/cancel", views.cancel, name="job-cancel"),
]
