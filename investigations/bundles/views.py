from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_POST

from capsules.runs.models import Capsule
from investigations.bundles import services
from projects.models import Actor, Role
from projects.pages.views import go_to, project_page, refusal_shown_on


class BundleForm(forms.Form):
    file = forms.FileField(label="Bundle", help_text="A zip that another Faultcap exported from a capsule's page.")


def download(capsule: Capsule, actor: Actor) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="capsule-{capsule.short_id}.zip"'}
    return HttpResponse(services.export_bundle(capsule, actor=actor), content_type="application/zip", headers=headers)


@project_page(Role.ANALYST)
@require_POST
def export(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    return download(Capsule.objects.get_for(actor, id), actor)


@project_page(Role.ANALYST)
def import_page(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    form = BundleForm(request.POST, request.FILES) if request.method == "POST" else BundleForm()
    if form.is_valid():
        with refusal_shown_on(form, "file"):
            return go_to(request, services.import_bundle(form.cleaned_data["file"], actor).get_absolute_url())
    return render(request, "investigations/bundles/import.html", {"form": form})
