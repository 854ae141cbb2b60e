from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from capsules.runs.models import Capsule, Run
from faultcap.errors import Refusal
from investigations.bundles import services
from projects.models import Actor, Role
from projects.pages.views import attachment, go_to, project_action, project_page, refusal_shown_on


class BundleForm(forms.Form):
    file = forms.FileField(label="Bundle", help_text="A zip that another Faultcap exported from a capsule's page.")


def download(capsule: Capsule, actor: Actor) -> HttpResponse:
    return attachment(
        services.export_bundle(capsule, actor=actor), "application/zip", f"capsule-{capsule.short_id}.zip"
    )


@project_action(Role.ANALYST)
def export(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    return download(Capsule.objects.get_for(actor, id), actor)


@project_page(Role.ANALYST)
def import_page(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    form = BundleForm(request.POST, request.FILES) if request.method == "POST" else BundleForm()
    if form.is_valid():
        with refusal_shown_on(form, "file"):
            if services.imported_before(form.cleaned_data["file"], actor):
                messages.info(request, "This bundle was imported before, so nothing was counted again.")
            return go_to(request, services.import_bundle(form.cleaned_data["file"], actor))
    return render(request, "investigations/bundles/import.html", {"form": form})


@project_action(Role.ANALYST)
def add_fixtures(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    capsule, replay = Capsule.objects.get_for(actor, id), request.POST.get("replay")
    run = Run.objects.get_for(actor, replay) if replay else None
    try:
        services.add_fixtures(capsule, run, actor=actor)
    except Refusal as refusal:
        messages.error(request, refusal.detail)
        return go_to(request, capsule)
    return go_to(request, run or capsule)
