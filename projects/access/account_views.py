"""The pages outside any project: signing in, one's own account, and choosing a project."""

import logging
from typing import cast

import requests
from allauth.socialaccount.providers.openid_connect import views as openid_connect
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET

from projects.access.forms import ProjectForm
from projects.access.signing_in import use_link
from projects.actors.members import create_project
from projects.errors import Forbidden, Gone, Unavailable
from projects.pages.views import memberships, page_url, refusal_shown_on

logger = logging.getLogger(__name__)
CAME_BY_LINK = "came_by_link"
"""Whoever did may have forgotten their password, so they can set one without it, once."""


@require_GET
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    if user := use_link(secret):
        auth.login(request, user)
        request.session[CAME_BY_LINK] = True
    elif not request.user.is_authenticated:
        raise Gone(
            "This link has expired, or its user has signed in or been given other access since it was made. "
            "`faultcap user link NAME` prints a new one."
        )
    next_path = request.GET.get("next", "")
    return redirect(next_path if next_path[:1] == "/" and url_has_allowed_host_and_scheme(next_path, None) else "/")


def through_provider(request: HttpRequest, step: str, provider_id: str) -> HttpResponse:
    """allauth's `login` or `callback`, which let a provider's outage or a malformed answer through as a fault."""
    try:
        return getattr(openid_connect, step)(request, provider_id)
    except (requests.RequestException, KeyError, AttributeError) as error:
        logger.exception("The OpenID Connect provider gave no usable answer.")
        raise Unavailable(
            "Your company's provider is not answering as expected. "
            "Try again shortly, or ask an operator to check FAULTCAP_OIDC_ISSUER.",
            code="provider_unavailable",
        ) from error


@login_required
def home(request: HttpRequest) -> HttpResponse:
    mine = list(memberships(request)[:2])
    return redirect(page_url("overview", mine[0].project) if len(mine) == 1 else "projects")


@login_required
def projects(request: HttpRequest) -> HttpResponse:
    form = ProjectForm(request.POST if request.method == "POST" else None)
    if form.is_bound and not request.user.is_superuser:
        raise Forbidden("Only the store's owner makes projects.")
    if form.is_valid():
        with refusal_shown_on(form, "name"):
            return redirect(page_url("overview", create_project(form.cleaned_data["name"])))
    context = {"memberships": memberships(request).order_by("project__slug"), "form": form}
    return render(request, "projects/access/projects.html", context)


@login_required
def account(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    knows_password = user.has_usable_password() and CAME_BY_LINK not in request.session
    shape = PasswordChangeForm if knows_password else SetPasswordForm
    form = shape(user, request.POST if request.method == "POST" else None)
    form.fields["new_password1"].help_text = "At least 12 characters."
    form.fields["new_password2"].help_text = ""
    if form.is_valid():
        auth.update_session_auth_hash(request, form.save())
        request.session.pop(CAME_BY_LINK, None)
        messages.success(request, "Your password is set.")
        return redirect("account")
    return render(request, "projects/access/account.html", {"form": form})
