from django.urls import path

from investigations.inbox import api, listing, views

api_urls = [
    path("anomalies", api.Anomalies.as_view(), name="anomalies"),
    path("anomalies/<uuid:id>", api.OneAnomaly.as_view(), name="anomaly"),
    path("anomalies/<uuid:id>/dismiss", api.Dismiss.as_view(), name="anomaly-dismiss"),
    path("anomalies/<uuid:id>/resolve", api.Resolve.as_view(), name="anomaly-resolve"),
    path("anomalies/<uuid:id>/reopen", api.Reopen.as_view(), name="anomaly-reopen"),
    path("anomalies/<uuid:id>/rename", api.Rename.as_view(), name="anomaly-rename"),
    path("anomalies/<uuid:id>/merge", api.Merge.as_view(), name="anomaly-merge"),
    path("anomalies/<uuid:id>/unmerge", api.Unmerge.as_view(), name="anomaly-unmerge"),
    path("anomalies/triage", api.Triage.as_view(), name="anomalies-triage"),
    path("anomalies/<uuid:id>/occurrences", api.Occurrences.as_view(), name="occurrences"),
    path("occurrences/<uuid:id>", api.OneOccurrence.as_view(), name="occurrence"),
    path("occurrences/<uuid:id>/recording", api.OccurrenceRecording.as_view(), name="occurrence-recording"),
    path("imports", api.Imports.as_view(), name="imports"),
    path("imports/<uuid:id>", api.OneImport.as_view(), name="import"),
    path("imports/<uuid:id>/recording", api.ImportRecording.as_view(), name="import-recording"),
    path("imports/<uuid:id>/raw", api.RawUpload.as_view(), name="import-raw"),
    path("traces/<slug:trace_id>", api.OneTrace.as_view(), name="trace"),
    path("traces/<slug:trace_id>/revoke", api.RevokeTrace.as_view(), name="trace-revoke"),
]
page_urls = [
    path("anomalies", listing.inbox, name="inbox"),
    path("anomalies/<uuid:id>", views.anomaly_page, name="anomaly"),
    path("anomalies/<uuid:id>/dismiss", views.dismiss, name="anomaly-dismiss"),
    path("anomalies/<uuid:id>/resolve", views.resolve, name="anomaly-resolve"),
    path("anomalies/<uuid:id>/reopen", views.reopen, name="anomaly-reopen"),
    path("anomalies/<uuid:id>/rename", views.rename, name="anomaly-rename"),
    path("anomalies/<uuid:id>/unmerge", views.unmerge, name="anomaly-unmerge"),
    path("imports", views.imports, name="imports"),
    path("imports/<uuid:id>", views.import_page, name="import"),
    path("imports/<uuid:id>/raw", views.raw, name="import-raw"),
    path("traces/<slug:trace_id>", views.trace_page, name="trace"),
    path("traces/<slug:trace_id>/revoke", views.revoke_trace, name="trace-revoke"),
]
