"""Every route. A feature's `urls.py` joins by itself, with any of these lists:

- `api_urls`, under /api/v1/projects/{project}/, named `api:NAME`;
- `page_urls`, under /p/{project}/;
- `root_urls`, under /.
"""

from django.contrib import admin
from django.urls import URLPattern, include, path

from faultcap_site.entry import APPS
from projects.features import feature_modules
from projects.pages import errors


def routes(kind: str) -> list[URLPattern]:
    return [route for app in APPS for module in feature_modules(app, "urls") for route in getattr(module, kind, [])]


urlpatterns = [
    path("api/v1/projects/<slug:project>/", include((routes("api_urls"), "api"))),
    path("p/<slug:project>/", include(routes("page_urls"))),
    path("admin/", admin.site.urls),
    *routes("root_urls"),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
