"""The decorator for a project's pages, and what their views have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from faultcap.errors import Refusal
from projects.access.members import join_every_project
from projects.errors import Forbidden, NotFound
from projects.models import Actor, ActorQuerySet, Project, Role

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


def go_to(request: HttpRequest, url: str) -> HttpResponseBase:
    """Leave for another page after a POST, whether a plain form or htmx sent it."""
    return HttpResponseClientRedirect(url) if request.headers.get("HX-Request") else redirect(url)


@contextmanager
def refusal_shown_on(form: BaseForm, field: str | None = None) -> Iterator[None]:
    """Turn a service's refusal into an error on the form, so that the page comes back with the input kept."""
    try:
        yield
    except (NotFound, Forbidden):
        raise
    except Refusal as refusal:
        form.add_error(field, refusal.detail)
