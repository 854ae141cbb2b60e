from uuid import UUID

from django.http import HttpRequest, HttpResponseBase

from capsules.runs.models import Run
from fixtures_app.live import approvals
from projects.models import Actor, Role
from projects.pages.views import go_to, project_action


@project_action(Role.APPROVER)
def run_again_approved(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    run = approvals.run_again_approved(Run.objects.get_for(actor, id), request.POST.getlist("tool"), actor=actor)
    return go_to(request, run)
