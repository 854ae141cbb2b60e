from dataclasses import dataclass
from typing import Any
from uuid import UUID

import msgspec
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from faultcap.errors import Refusal
from faultcap.spec.fixtures import STRENGTH, explain
from faultcap.spec.target import Respond
from fixtures_app.fixtures.forms import AnswerForm, RecordedForm, ScopedAnswerForm
from fixtures_app.fixtures.models import ToolFixture
from fixtures_app.fixtures.placing import reaches_from
from fixtures_app.requirements import services
from fixtures_app.requirements.models import FixtureRequirement
from projects.models import Actor
from projects.pages.views import go_to, project_page

OUT_OF_REACH_SHOWN = 3


@dataclass(frozen=True)
class Near:
    row: ToolFixture
    reasons: list[str]


@project_page()
def requirement_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    requirement = FixtureRequirement.objects.for_reading().get_for(actor, id)
    action = request.POST.get("action", "type") if request.method == "POST" else None
    nearest = _nearest(requirement, actor)
    start = next((near.row.fixture for near in nearest if str(near.row.id) == request.GET.get("from")), None)
    typed = ScopedAnswerForm(
        request.POST if action == "type" else None,
        reaches=reaches_from(requirement.run),
        initial=AnswerForm.starting_from(start, actor),
    )
    recorded = RecordedForm(request.POST, request.FILES) if action == "record" else RecordedForm()
    if action and _resumed(request, requirement, action, typed, recorded, actor):
        return go_to(request, requirement.run)
    context: dict[str, Any] = {
        "requirement": requirement,
        "miss": requirement.miss,
        "nearest": nearest,
        "form": typed,
        "recorded": recorded,
        "can_go_live": services.can_go_live(requirement),
        "strength": STRENGTH,
    }
    return render(request, "fixtures_app/requirements/requirement.html", context)


def _resumed(
    request: HttpRequest,
    requirement: FixtureRequirement,
    action: str,
    typed: ScopedAnswerForm,
    recorded: RecordedForm,
    actor: Actor,
) -> bool:
    form = recorded if action == "record" else typed
    if action != "live" and not form.is_valid():
        return False
    try:
        if action == "live":
            services.approve_live_call(requirement, actor=actor)
        elif action == "record":
            services.answer_as_recorded(requirement, recorded.source(actor), None, actor=actor)
        else:
            services.answer(requirement, typed.fixture(), typed.cleaned_data["scope"], actor=actor)
    except services.NotOpen as late:
        requirement.refresh_from_db()
        # The second half of a double click goes where the first would have. Any other answer stays on the page.
        if requirement.answered_by == actor and _is_the_answer(requirement.fixture, action, typed):
            return True
        messages.warning(request, late.detail)
        return False
    except Refusal as refusal:
        if action == "live":
            raise
        form.add_error(None, refusal.detail)
        return False
    return True


def _is_the_answer(given: ToolFixture | None, action: str, typed: ScopedAnswerForm) -> bool:
    if given is None or not given.content.is_live:
        return given is None and action == "live"
    if action != "type":
        return action == "record" and given.provenance == "recorded"
    stored, sent = msgspec.to_builtins(given.fixture), typed.fixture()
    is_same = msgspec.convert(sent.pop("output"), Respond) == given.fixture.output
    return is_same and given.reach == typed.cleaned_data["scope"] and sent.items() <= stored.items()


def _nearest(requirement: FixtureRequirement, actor: Actor) -> list[Near]:
    rows = ToolFixture.objects.for_reading().visible_to(actor).filter(content__state="live")
    compared = {UUID(near["fixture"]): near["differences"] for near in requirement.miss.call.nearest if near["fixture"]}
    found = rows.in_bulk(compared)
    elsewhere = rows.current().filter(call_key=requirement.call_key, created_at__lt=requirement.created_at)
    return [
        *(
            Near(row, [f"the arguments are the same, but it is for another {row.reach}"])
            for row in elsewhere.exclude(pk__in=compared).order_by("-created_at")[:OUT_OF_REACH_SHOWN]
        ),
        *(Near(found[id], [*map(explain, differences)]) for id, differences in compared.items() if id in found),
    ]
