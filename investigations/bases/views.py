from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from capsules import runs
from faultcap.imported_bases.contents import require_size
from investigations.bases import services
from projects.models import Actor, Role
from projects.pages.views import go_to, page_url, project_action, project_page, refusal_shown_on
from projects.paging import paginate


class ImportForm(forms.Form):
    file = forms.FileField(label="SQLite database", help_text="Only the sanitized copy is kept.")
    target = forms.ChoiceField()
    title = forms.CharField(required=False, max_length=200)
    path = forms.CharField(required=False, help_text="Which database it replaces, if the target has several.")
    treat = forms.CharField(
        label="Columns",
        required=False,
        widget=forms.Textarea({"rows": 3, "placeholder": "message.body=omit"}),
        help_text="One TABLE.COLUMN=HOW a line: omit, personal, secret or plain. Others follow the privacy policy.",
    )

    def __init__(self, data: Any, files: Any, actor: Actor) -> None:
        super().__init__(data, files)
        names = runs.targets_of(actor.project).values_list("name", flat=True)
        self.fields["target"] = forms.ChoiceField(choices=[(name, name) for name in names])

    def clean_treat(self) -> list[str]:
        return [line for line in self.cleaned_data["treat"].splitlines() if line.strip()]


@project_page()
def base_list(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    form = ImportForm(request.POST or None, request.FILES or None, actor)
    if form.is_valid():
        with refusal_shown_on(form):
            file = form.cleaned_data.pop("file")
            require_size(file.size, "The file")
            return go_to(request, services.import_base(file.read(), **form.cleaned_data, actor=actor))
    page = paginate(request, services.BASES.visible_to(actor))
    details = services.details_of(page.rows)
    context = {"form": form, "page": page, "rows": [(base, details.get(base.id)) for base in page.rows]}
    return render(request, "investigations/bases/list.html", context, status=400 if form.errors else 200)


@project_page()
def base_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    base = services.BASES.get_for(actor, id)
    return render(request, "investigations/bases/base.html", {"base": base, "details": base.details})


@project_action(write_role=Role.APPROVER)
def revoke(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    services.revoke_base(services.BASES.get_for(actor, id), actor=actor)
    return go_to(request, page_url("imported-bases", actor.project))


@project_action(write_role=Role.ADMIN)
def delete(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    services.delete_base(services.BASES.get_for(actor, id), actor=actor)
    return go_to(request, page_url("imported-bases", actor.project))
