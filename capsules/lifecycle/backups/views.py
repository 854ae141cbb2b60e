from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from capsules import vault
from capsules.jobs.models import Job
from capsules.lifecycle.backups import keybackups, snapshots
from capsules.lifecycle.backups.models import KeyBackup, Snapshot
from projects.models import Actor, Role
from projects.pages.views import go_to, project_page
from projects.paging import paginate


@project_page(Role.ADMIN, write_role=Role.ADMIN)
def catalog(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    if request.method == "POST":
        snapshots.start(actor=actor)
        return go_to(request, request.path)
    context = {
        "page": paginate(request, Snapshot.objects.order_by("-taken_at")),
        "key_backups": KeyBackup.objects.order_by("-taken_at")[:20],
        "warning": keybackups.warning(),
        "job": Job.objects.visible_to(actor).filter(kind=snapshots.JOB).order_by("-created_at").first(),
        "hours": settings.FAULTCAP_SNAPSHOT_HOURS,
        "kept": settings.FAULTCAP_SNAPSHOTS_KEPT,
        "public_key": vault.public_key(),
    }
    return render(request, "capsules/lifecycle/snapshots.html", context)
