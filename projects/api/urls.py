from csp.decorators import csp_update
from django.urls import path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

browsable = SpectacularSwaggerSplitView.as_view(url_name="schema", title="Faultcap API")

root_urls = [
    path("api/v1/schema", SpectacularJSONAPIView.as_view(), name="schema"),
    # Swagger UI styles itself inline. The page shows no recorded content outside its own text boxes.
    path("api/v1/docs", csp_update({"style-src": ["'unsafe-inline'"]})(browsable), name="api-docs"),
]
