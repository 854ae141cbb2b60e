from django.urls import path

from investigations.intake import protocols

root_urls = [
    path("api/<int:number>/envelope/", protocols.sentry_envelope, name="sentry-envelope"),
    path("v1/traces", protocols.otlp_traces, name="otlp-traces"),
]
