from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from capsules.runs import listing
from capsules.runs.capsules import capsule_for, versions_of
from capsules.runs.models import Capsule, Run
from faultcap.spec.files import documents
from investigations.runs.pages import evidence, opening
from projects.models import Actor
from projects.pages.views import project_action, project_page, tabs
from projects.paging import paginate


@project_page()
def capsule_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    chosen = listing.CapsuleFilter(request.GET, listing.live(listing.CAPSULES, actor), request=request)
    page = paginate(request, chosen.qs)
    context = {"filters": chosen.form, "page": page, "rows": listing.with_headlines(page.rows)}
    return render(request, "investigations/runs/capsules.html", context)


@project_page()
def capsule_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    capsule = listing.CAPSULES.get_for(actor, id)
    contents, versions = capsule.contents, versions_of(capsule)
    context = {"capsule": capsule, "contents": contents, "result": contents.result, "versions": versions}
    context["happened"] = opening.what_happened(contents.recipe, contents.result, contents.target)
    context["actions"] = opening.actions_of_capsule(capsule, versions[-1], actor)
    if capsule.withheld:
        return render(request, "investigations/runs/capsule.html", context | {"yaml": documents.dump(contents.recipe)})
    context |= tabs(request, summary="Summary", timeline="Timeline", recipe="Recipe")
    if context["tab"] == "summary":
        context |= evidence.verdicts(request, contents.recipe, contents.result, capsule.journal())
        context |= evidence.diffs(contents.changes) | {"repeats": evidence.repeats(contents.result)}
        context["workload"] = contents.workload[: evidence.MOST_ROWS]
    elif context["tab"] == "timeline":
        context |= evidence.inspector(request, capsule.journal(), contents.result)
    else:
        context["yaml"] = documents.dump(contents.recipe)
    return render(request, "investigations/runs/capsule.html", context)


@project_page()
def journal(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    capsule = Capsule.objects.get_for(actor, id)
    return evidence.journal_download(capsule.journal(), capsule.short_id)


@project_action()
def seal(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    return redirect(capsule_for(Run.objects.get_for(actor, id), actor=actor))
