"""Walks every route, the admin's too, as callers who must get nothing from it. A new route joins by itself."""

import re
import uuid
from contextlib import suppress
from dataclasses import dataclass

import pytest
from django.apps import apps
from django.contrib.admin import ModelAdmin, site
from django.test import Client
from django.urls import Resolver404, URLResolver, get_resolver, resolve

from projects.actors.members import restrict_to
from projects.models import Actor, ProjectRow, ScopedRow
from tests.support.runs import chat_recipe, stored_capsule
from tests.support.store import signed_in

API, PAGES = "/api/v1/projects/<slug:project>/", "/p/<slug:project>/"
PUBLIC = {
    "/healthz", "/readyz", "/metrics", "/api/v1/schema", "/api/v1/docs",
    "/sign-in", "/sign-in/<slug:secret>", "/sign-out", "/accounts/inactive",
}  # fmt: skip
OPEN_TO_REPORTERS = {
    ("GET", "me"),
    ("POST", "imports"),
    ("GET", "imports/<uuid:id>"),
    ("GET", "anomalies/<uuid:id>"),
    ("POST", "anomalies"),
}
VIEWERS_MAY_POST = {"ledger/verify", "ledger"}
ARGUMENT = re.compile(r"<(?:(\w+):)?(\w+)>")


@dataclass(frozen=True)
class Route:
    pattern: str
    methods: tuple[str, ...]

    def url(self, project="shop", id=None):
        def fill(argument):
            if argument[2] == "project":
                return project
            return "1" if argument[1] == "int" else str(id if id and argument[2] == "id" else uuid.UUID(int=1))

        return ARGUMENT.sub(fill, self.pattern)

    @property
    def owner(self):
        """The route of the thing that this one acts on."""
        return Route(self.pattern.partition("<uuid:id>")[0] + "<uuid:id>", ("GET",))


def walk(patterns, prefix="/"):
    for each in patterns:
        pattern = prefix + re.sub(r"\(\?P<(\w+)>[^)]*\)", r"<\1>", str(each.pattern)).strip("^$")
        if isinstance(each, URLResolver):
            yield from walk(each.url_patterns, pattern)
        elif view := getattr(each.callback, "cls", None):
            yield Route(
                pattern, tuple(m.upper() for m in ("get", "post", "put", "patch", "delete") if hasattr(view, m))
            )
        else:
            yield Route(pattern, ("GET", "POST"))


def calls(prefix):
    found = [route for route in walk(get_resolver().url_patterns) if route.pattern.startswith(prefix)]
    assert found
    return [(method, route) for route in found for method in route.methods]


def send(client, method, url):
    return client.generic(method, url, "{}", "application/json") if "/api/" in url else client.generic(method, url)


def rows_of(project, kind=ProjectRow):
    models = [model for model in apps.get_models() if issubclass(model, kind)]
    return [row for model in models for row in model._default_manager.filter(project=project)]


@pytest.fixture
def insider(api, admin):
    """An admin's token, in a project that holds one of most things, all of them restricted that can be."""
    client = api("admin")
    capsule = stored_capsule(admin, scope=restrict_to(admin, client.actor))
    pair = {"target": "chat", "baseline": "faulty", "candidate": "fixed", "recipe": chat_recipe()}
    anomaly = client.post("anomalies", {"title": "Sent twice", "source": "support"}).json()
    for route, body in [
        (f"anomalies/{anomaly['id']}/admit", {"members": [admin.id]}),
        (f"capsules/{capsule.id}/minimize", {}),
        ("comparisons", pair),
        ("erasures", {"subjects": ["ann@example.test"], "dry_run": True}),
        ("retention/runs", {}),
    ]:
        assert client.post(route, body).status_code in (201, 202), route
    return client


def aimed(insider, rows):
    """Each call with the id of a row that it would really reach, for someone with the right to."""
    reached = {}
    for prefix in (API, PAGES):
        for method, route in calls(prefix):
            owner = Route(route.owner.pattern.replace(PAGES, API), ())
            if "<uuid:id>" in route.pattern and owner not in reached:
                reached[owner] = first_reached(insider, owner, rows)
            if id := reached.get(owner):
                yield method, route, id


def first_reached(insider, owner, rows):
    with suppress(Resolver404):
        queryset = resolve(owner.url()).func.cls.queryset
        likely = [row for row in rows if queryset is None or isinstance(row, queryset.model)]
        return next((row.id for row in likely if insider.get(owner.url(id=row.id)).status_code == 200), None)


def test_without_signing_in_nothing_is_reached(project):
    for method, route in calls("/"):
        if route.pattern not in PUBLIC:
            answer = send(Client(), method, route.url())
            to_sign_in = answer.status_code == 302 and answer["Location"].startswith(("/sign-in", "/admin/"))
            assert to_sign_in or answer.status_code in (401, 405), (method, route)


def test_a_session_is_no_token_and_a_token_is_no_session(api, admin):
    assert signed_in(admin).get("/api/v1/projects/shop/runs").status_code == 401
    assert api("admin").get("/p/shop/runs").status_code == 302


def test_another_projects_admin_finds_nothing(insider, project, other_project, api, member):
    strangers = {API: api("admin", other_project), PAGES: signed_in(member("admin", other_project))}
    for prefix, stranger in strangers.items():
        for method, route in calls(prefix):
            assert send(stranger, method, route.url()).status_code == 404, (method, route)

    tried = list(aimed(insider, [*rows_of(project), *Actor.objects.filter(project=project)]))
    assert len(tried) > 50
    for method, route, id in tried:
        assert_told_nothing(strangers, method, route, "other", id)


def test_an_admin_outside_an_investigation_finds_nothing_of_it(insider, project, api, member):
    outsiders = {API: api("admin"), PAGES: signed_in(member("admin"))}
    restricted = [row for row in rows_of(project, ScopedRow) if row.scope_id]

    tried = list(aimed(insider, restricted))
    assert len(tried) > 50
    for method, route, id in tried:
        assert_told_nothing(outsiders, method, route, "shop", id)
    for prefix, outsider in outsiders.items():
        for method, route in calls(prefix):
            if method == "GET" and "<uuid:" not in route.pattern:
                shown = outsider.get(route.url()).text
                assert [row for row in restricted if f"/{row.id}" in shown or f'"id":"{row.id}' in shown] == [], route


def assert_told_nothing(clients, method, route, project, id):
    """The answer is the one that an id which never existed gets."""
    client = clients[API if route.pattern.startswith(API) else PAGES]
    real, missing = (send(client, method, route.url(project, each)) for each in (id, None))
    assert real.status_code == missing.status_code, (method, route)
    assert real.status_code in (400, 404, 405), (method, route)
    if route.pattern.startswith(API):
        assert real.content == missing.content, (method, route)


def test_a_role_that_is_too_low_is_refused(api, member):
    reporter, viewers = api("reporter"), {API: api("viewer"), PAGES: signed_in(member("viewer"))}

    for method, route in calls(API):
        if (method, route.pattern.removeprefix(API)) not in OPEN_TO_REPORTERS:
            assert send(reporter, method, route.url()).status_code == 403, (method, route)
    for prefix, viewer in viewers.items():
        for method, route in calls(prefix):
            if method != "GET" and route.pattern.removeprefix(prefix) not in VIEWERS_MAY_POST:
                assert send(viewer, method, route.url()).status_code == 403, (method, route)
    for method, route in calls("/admin/"):
        answer = send(viewers[PAGES], method, route.url())
        assert answer.status_code == 403 or answer["Location"].startswith("/admin/"), (method, route)


def test_the_admin_site_shows_members_their_own_rows_and_edits_none(insider, project, other_project, admin, member):
    inside, strangers = signed_in(admin), [signed_in(member("admin", other_project))]
    outsider = signed_in(member("admin"))
    shown = 0

    for model, model_admin in site._registry.items():
        listing = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        assert inside.get(listing).status_code == 200, model
        if type(model_admin).add_view is ModelAdmin.add_view:  # A form of its own calls a service.
            assert inside.get(f"{listing}add/").status_code == 403, model
        for row in model._default_manager.filter(project=project)[:1]:
            page = f"{listing}{row.pk}/change/"
            assert inside.get(page).status_code == 200, model
            assert inside.post(page).status_code == inside.post(f"{listing}{row.pk}/delete/").status_code == 403, model
            for stranger in strangers + [outsider] * bool(getattr(row, "scope_id", None)):
                assert stranger.get(page).status_code != 200, model
                assert f"{row.pk}/change" not in stranger.get(listing).text, model
            shown += 1
    assert shown >= 5


def test_every_page_opens_with_the_headers_that_keep_recorded_text_inert(insider, project, admin):
    browser = signed_in(admin)
    plain = [
        route.url() for method, route in calls(PAGES) if method == "GET" and "<" not in route.pattern[len(PAGES) :]
    ]
    found = aimed(insider, rows_of(project))
    with_ids = [route.url(id=id) for method, route, id in found if method == "GET" and route.pattern.startswith(PAGES)]

    for url in plain + with_ids:
        page = browser.get(url)
        assert page.status_code < 500, url
        assert page["Cache-Control"] == "no-store", url
        assert "script-src 'self'" in page["Content-Security-Policy"], url
        assert "unsafe" not in page["Content-Security-Policy"], url
        if not page["Content-Type"].startswith("text/html"):
            assert page["Content-Disposition"].startswith("attachment"), url
        else:
            assert not re.search(r"<[^>]+\s(style|on[a-z]+)=|<style|<script(?![^>]*\ssrc=)", page.text), url
