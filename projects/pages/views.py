"""The decorator for a project's pages, and what their views have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import unified_diff
from functools import wraps
from typing import Any

from django import forms
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from faultcap.errors import Refusal
from projects.actors.members import join_every_project
from projects.errors import NotFound
from projects.models import Actor, ActorQuerySet, Project, Role
from projects.paging import url_with

View = Callable[..., HttpResponseBase]


def project_page(role: Role = Role.VIEWER, *, write_role: Role = Role.ANALYST) -> Callable[[View], View]:
    """Calls `view(request, actor, **arguments)` for a member with `role`; a POST needs `write_role` as well."""

    def decorate(view: View) -> View:
        @_reloading_when_signed_out
        @login_required
        @wraps(view)
        def page(request: HttpRequest, project: str, **arguments: Any) -> HttpResponseBase:
            actor = memberships(request).filter(project__slug=project).first()
            if actor is None:
                raise NotFound()
            request.actor = actor  # type: ignore[attr-defined]
            actor.require(role)
            if request.method not in ("GET", "HEAD"):
                actor.require(write_role)
            return view(request, actor, **arguments)

        return page

    return decorate


def project_action(role: Role = Role.VIEWER, *, write_role: Role = Role.ANALYST) -> Callable[[View], View]:
    """As `project_page`, for a view that takes only POST."""
    return lambda view: project_page(role, write_role=write_role)(require_POST(view))


def _reloading_when_signed_out(view: View) -> View:
    """htmx would follow the redirect, and put the whole sign-in page where its fragment belongs."""

    @wraps(view)
    def page(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if request.headers.get("HX-Request") and not request.user.is_authenticated:
            return HttpResponseClientRefresh()
        return view(request, **arguments)

    return page


def memberships(request: HttpRequest) -> ActorQuerySet:
    if isinstance(request.user, User) and request.user.is_superuser:
        join_every_project(request.user)
    return Actor.objects.active().filter(kind=Actor.Kind.MEMBER, user=request.user.pk).select_related("project")


def page_url(name: str, project: Project, *args: Any) -> str:
    return reverse(name, args=[project.slug, *args])


@contextmanager
def refusal_shown_on(form: BaseForm, field: str | None = None) -> Iterator[None]:
    """Turn a service's refusal into an error on the form, so that the page comes back with the input kept.

    Look up what the address names before this, so that a missing or restricted page still answers 404.
    """
    try:
        yield
    except Refusal as refusal:
        form.add_error(field, refusal.detail)


@dataclass(frozen=True)
class Tab:
    name: str
    label: str
    url: str
    is_current: bool


def tabs(request: HttpRequest, **labels: str) -> dict[str, Any]:
    current = request.GET.get("tab", "")
    current = current if current in labels else next(iter(labels))
    found = [Tab(name, label, url_with(request, tab=name), name == current) for name, label in labels.items()]
    return {"tab": current, "tabs": found}


def diff_lines(older: str, newer: str) -> list[tuple[str, str]]:
    """Each line's class and text."""
    classes = {"+": "added", "-": "removed", " ": "", "@": "folded"}
    changed = list(unified_diff(older.splitlines(), newer.splitlines(), lineterm=""))[3:]
    return [(classes[line[0]], "…" if line[0] == "@" else line[1:]) for line in changed]


def sent(request: HttpRequest, action: str) -> QueryDict | None:
    """The data of the one form, among a page's several, that was submitted."""
    return request.POST if request.POST.get("action") == action else None


def code_area(rows: int) -> forms.Textarea:
    return forms.Textarea(attrs={"rows": rows, "spellcheck": "false", "wrap": "off"})


def go_to(request: HttpRequest, place: Any) -> HttpResponseBase:
    """Leave for a URL, or for a row's page, after a POST, whether a plain form or htmx sent it."""
    url = place if isinstance(place, str) else place.get_absolute_url()
    return HttpResponseClientRedirect(url) if request.headers.get("HX-Request") else redirect(url)


def attachment(content: str | bytes, content_type: str, name: str) -> HttpResponse:
    return HttpResponse(content, content_type, headers={"Content-Disposition": f'attachment; filename="{name}"'})
