from django.urls import path

from faultcap.importers.telemetry.otlp_wire import LOGS, TRACES
from investigations.intake import protocols

root_urls = [
    path("api/<int:number>/envelope/", protocols.sentry_envelope, name="sentry-envelope"),
    path("api/<int:number>/store/", protocols.sentry_store, name="sentry-store"),
    path("v1/traces", protocols.otlp, {"signal": TRACES}, name="otlp-traces"),
    path("v1/logs", protocols.otlp, {"signal": LOGS}, name="otlp-logs"),
]
