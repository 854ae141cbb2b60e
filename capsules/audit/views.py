import msgspec
from django import forms
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from capsules.audit import services
from capsules.audit.holders import pages_of
from capsules.audit.verifying import Report
from capsules.ledger.models import Verification, subjects_of
from projects.models import Actor, Role
from projects.pages.views import go_to, project_page
from projects.paging import paginate


class LedgerFilter(forms.Form):
    action = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "capsule.sealed"}))
    object_id = forms.CharField(required=False, label="Object id")
    actor = forms.CharField(required=False)

    def lookups(self) -> dict[str, str]:
        columns = {"action": "action__startswith", "object_id": "object_id__startswith", "actor": "actor__name"}
        return {columns[name]: value for name, value in self.cleaned_data.items() if value}


@project_page(write_role=Role.VIEWER)
def ledger(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    if request.method == "POST":
        services.start(actor=actor, deep="deep" in request.POST)
        return go_to(request, request.path)
    filters = LedgerFilter(request.GET)
    entries = services.entries_for(actor)
    page = paginate(request, entries.filter(**filters.lookups()) if filters.is_valid() else entries.none())
    links = pages_of([entry.sealed_id for entry in page.rows if entry.sealed_id], actor)
    subjects = subjects_of(page.rows)
    latest = Verification.objects.visible_to(actor).select_related("job").order_by("-created_at").first()
    context = {
        "filters": filters,
        "page": page,
        "rows": [
            (each, each.sealed_id and links.get(each.sealed_id), subjects.get(each.subject_id)) for each in page.rows
        ],
        "verification": latest,
        "report": latest and msgspec.convert(latest.report, Report | None),
    }
    return render(request, "capsules/audit/ledger.html", context)
