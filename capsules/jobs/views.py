from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from capsules import jobs
from capsules.jobs.models import Job
from projects.models import Actor
from projects.pages.views import go_to, project_page
from projects.paging import paginate


@project_page()
def job_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    rows = Job.objects.visible_to(actor).select_related("actor")
    if state := request.GET.get("state"):
        rows = rows.filter(state=state)
    return render(request, "capsules/jobs/list.html", {"page": paginate(request, rows), "states": Job.State.choices})


@project_page()
def job_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    return render(request, "capsules/jobs/job.html", {"job": Job.objects.get_for(actor, id)})


@project_page()
def status(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    """The fragment that a page polls. Once the work stops it has no trigger, and the page is loaded again."""
    job = Job.objects.get_for(actor, id)
    response = render(request, "capsules/jobs/status.html", {"job": job})
    if not job.in_progress:
        response["HX-Refresh"] = "true"
    return response


@project_page()
@require_POST
def cancel(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    job = jobs.cancel(Job.objects.get_for(actor, id), actor=actor)
    back = request.headers.get("Referer", "")
    return go_to(request, back if url_has_allowed_host_and_scheme(back, request.get_host()) else job.get_absolute_url())
