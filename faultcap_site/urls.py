"""Every route. A feature's `urls.py` has any of these lists:

- `api_urls`, under /api/v1/projects/{project}/, named `api:NAME`;
- `page_urls`, under /p/{project}/;
- `root_urls`, under /.
"""

from django.contrib import admin
from django.urls import URLPattern, include, path

import capsules.audit.urls
import capsules.jobs.urls
import capsules.lifecycle.access.urls
import capsules.lifecycle.backups.urls
import capsules.lifecycle.erasure.urls
import capsules.lifecycle.retention.urls
import capsules.sanitizing.urls
import capsules.webhooks.urls
import faultcap_site.operations.urls
import fixtures_app.live.urls
import fixtures_app.requirements.urls
import investigations.bases.urls
import investigations.branches.urls
import investigations.bundles.urls
import investigations.comparisons.urls
import investigations.corpus.urls
import investigations.cuts.urls
import investigations.fixtures.urls
import investigations.inbox.urls
import investigations.intake.urls
import investigations.promotion.urls
import investigations.runs.urls
import investigations.searches.urls
import investigations.workflow.urls
import projects.access.urls
import projects.api.urls
from projects.pages import errors

FEATURES = [
    projects.access.urls,
    projects.api.urls,
    capsules.audit.urls,
    capsules.jobs.urls,
    capsules.lifecycle.access.urls,
    capsules.lifecycle.backups.urls,
    capsules.lifecycle.erasure.urls,
    capsules.lifecycle.retention.urls,
    capsules.sanitizing.urls,
    capsules.webhooks.urls,
    fixtures_app.live.urls,
    fixtures_app.requirements.urls,
    investigations.bases.urls,
    investigations.branches.urls,
    investigations.bundles.urls,
    investigations.comparisons.urls,
    investigations.corpus.urls,
    investigations.cuts.urls,
    investigations.fixtures.urls,
    investigations.inbox.urls,
    investigations.intake.urls,
    investigations.promotion.urls,
    investigations.runs.urls,
    investigations.searches.urls,
    investigations.workflow.urls,
    faultcap_site.operations.urls,
]


def routes(kind: str) -> list[URLPattern]:
    return [route for feature in FEATURES for route in getattr(feature, kind, [])]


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
