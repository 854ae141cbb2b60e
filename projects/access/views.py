"""A project's overview, members and tokens."""

from uuid import UUID, uuid5

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from projects.access.forms import MemberForm, TokenForm
from projects.access.signing_in import invitation
from projects.actors import dsn, members, tokens
from projects.models import Actor, Role
from projects.pages.views import page_url, project_action, project_page, refusal_shown_on
from projects.paging import paginate


@project_page()
def overview(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "projects/overview.html")


@project_page(write_role=Role.ADMIN)
def member_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    form, invited = MemberForm(request.POST if request.method == "POST" else None), {}
    if form.is_valid():
        with refusal_shown_on(form):
            member = members.set_member(form.cleaned_data["name"], Role(form.cleaned_data["role"]), actor=actor)
            link = invitation(member)
            if link is None:
                messages.success(request, "The member's role is saved.")
                return redirect(request.path)
            form, invited = MemberForm(), {"invited": member, "link": link}
    page = paginate(request, members.members_of(actor).order_by("name"))
    context = {"form": form, "page": page, "roles": Role.choices[1:], **invited}
    return render(request, "projects/access/members.html", context)


@project_action(Role.ADMIN)
def remove_member(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    removed = members.remove_member(id, actor=actor)
    messages.success(request, "The member is removed.")
    return redirect("projects" if removed == actor else page_url("members", actor.project))


@project_page(Role.ADMIN)
def token_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    form, secret = TokenForm(request.POST if request.method == "POST" else None), None
    if form.is_valid():
        with refusal_shown_on(form):
            role, name, days = (form.cleaned_data[field] for field in ("role", "name", "days"))
            # Each showing of the form has a CSRF token of its own, so only a reload sends the same fields again.
            token_id = uuid5(actor.id, request.POST.urlencode())
            _, secret = tokens.create_token(Role(role), name=name, days=days, token_id=token_id, actor=actor)
            form = TokenForm()
    context = {
        "form": form,
        "secret": secret,
        "page": paginate(request, tokens.tokens_of(actor)),
        "dsn": dsn.address_of(dsn.current_key(actor.project), request.build_absolute_uri("/")),
        "exposed": dsn.exposed_tokens(actor),
    }
    return render(request, "projects/access/tokens.html", context)


@project_action(Role.ADMIN)
def revoke_token(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    tokens.revoke_token(id, actor=actor)
    messages.success(request, "The token is revoked, and no longer works.")
    return redirect(page_url("tokens", actor.project))


@project_action(Role.ADMIN)
def replace_dsn(request: HttpRequest, actor: Actor) -> HttpResponse:
    dsn.replace_key(actor=actor)
    messages.success(request, "The DSN is replaced. Give your applications the new one.")
    return redirect(page_url("tokens", actor.project))
