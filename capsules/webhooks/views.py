from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from capsules.webhooks.models import Delivery
from capsules.webhooks.services import webhooks_of
from projects.models import Actor, Role
from projects.pages.views import project_page
from projects.paging import paginate


@project_page(Role.ADMIN)
def webhook_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    deliveries = Delivery.objects.visible_to(actor).select_related("job", "webhook")
    context = {"webhooks": webhooks_of(actor).order_by("created_at"), "page": paginate(request, deliveries)}
    return render(request, "capsules/webhooks/list.html", context)
