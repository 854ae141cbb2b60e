from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

from capsules import jobs
from capsules.jobs.models import Job
from projects.models import Actor
from projects.pages.views import go_to, project_action, project_page
from projects.paging import paginate


@project_page()
def job_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    rows = Job.objects.visible_to(actor).select_related("actor")
    if state := request.GET.get("state"):
        rows = rows.filter(state=state)
    return render(request, "capsules/jobs/list.html", {"page": paginate(request, rows), "states": Job.State.choices})


@project_page()
def job_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    job = Job.objects.get_for(actor, id)
    owners = (getattr(job, link.name, None) for link in Job._meta.related_objects if link.one_to_one)
    subject = next((row for row in owners if hasattr(row, "get_absolute_url")), None)
    return render(request, "capsules/jobs/job.html", {"job": job, "subject": subject})


@project_page()
def status(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    """The fragment that a page polls.

    Once the work stops it has no trigger, and the page is loaded again, unless that would lose what someone typed.
    """
    job = Job.objects.get_for(actor, id)
    is_editing = not job.in_progress and "Faultcap-Editing" in request.headers
    response = render(request, "capsules/jobs/status.html", {"job": job, "is_editing": is_editing})
    if not job.in_progress and not is_editing:
        response["HX-Refresh"] = "true"
    return response


@project_action()
def cancel(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    job = jobs.cancel(Job.objects.get_for(actor, id), actor=actor)
    back = request.headers.get("Referer", "")
    return go_to(request, back if url_has_allowed_host_and_scheme(back, request.get_host()) else job)
