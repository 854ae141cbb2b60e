"""The inbox page, and moving the anomalies that are selected in it."""

from collections import Counter
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from faultcap.errors import Refusal
from investigations.anomalies import finding, headings, triage
from investigations.anomalies.searching import TITLES_OPENED
from investigations.inbox.forms import EVERY_STATUS, InboxFilters, SelectionForm, UploadForm
from projects.models import Actor
from projects.pages.tiles import count_of
from projects.pages.views import go_to, project_page, refusal_shown_on
from projects.paging import paginate

DONE = {"dismiss": "Dismissed", "resolve": "Resolved", "reopen": "Reopened", "merge": "Merged", "unmerge": "Unmerged"}
UNDONE_BY = {"dismiss": "reopen", "resolve": "reopen", "merge": "unmerge"}


@project_page()
def inbox(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    selection = SelectionForm(request.POST if request.method == "POST" else None)
    if selection.is_valid():
        with refusal_shown_on(selection):
            _move(request, actor, **selection.cleaned_data)
            return go_to(request, request.get_full_path())
    filters = InboxFilters(request.GET)
    filters.is_valid()
    given = filters.cleaned_data
    status = given.get("status") or finding.UNRESOLVED
    found = finding.anomalies(
        given.get("q", ""),
        "" if status == EVERY_STATUS else status,
        source=given.get("source", ""),
        release=given.get("release", ""),
        sort=given.get("sort") or "triage",
        actor=actor,
    )
    page, ticked = paginate(request, found), request.POST.getlist("ids")
    rows: list[dict[str, Any]] = [
        {"row": row, "heading": heading, "is_ticked": str(row.id) in ticked}
        for row, heading in headings.of_each(page.rows)
    ]
    is_whole = not page.next_url and not page.first_url
    context = {
        "filters": filters,
        "is_narrowed": any(given.get(name) for name in ("q", "source", "release")),
        "shows_closed": status in (EVERY_STATUS, "resolved", "dismissed"),
        "titles_opened": TITLES_OPENED,
        "page": page,
        "rows": rows,
        "total": str(len(rows)) if is_whole else count_of(found),
        "sources": sorted({each["heading"].source for each in rows}),
        "has_any": bool(page.rows) or finding.anomalies(actor=actor).exists(),
        "form": UploadForm(),
        "selection": selection,
        "undo": request.session.pop(_undo_key(actor), None),
    }
    return render(request, "investigations/inbox/inbox.html", context, status=400 if selection.errors else 200)


def _move(request: HttpRequest, actor: Actor, action: str, ids: list[UUID], reason: str) -> None:
    if action == "merge":
        taker = triage.merge(ids, actor=actor)
        _offer_undo(request, actor, action, [id for id in ids if id != taker.id], f" into {taker.short_id}")
        return
    moved = triage.move_each(action, ids, reason, actor=actor)
    refused = Counter(refusal.detail for refusal in moved.refused.values())
    said = " ".join(f"{count} of {len(ids)} not changed: {detail}" for detail, count in refused.items())
    if not moved.done:
        raise Refusal(said)
    if said:
        messages.warning(request, said)
    _offer_undo(request, actor, action, moved.done)


def _offer_undo(request: HttpRequest, actor: Actor, action: str, ids: list[UUID], where: str = "") -> None:
    """For the next showing of the inbox. Ids only: a session is not sealed."""
    said = f"{DONE[action]} {len(ids)} {'anomaly' if len(ids) == 1 else 'anomalies'}{where}."
    request.session[_undo_key(actor)] = {"said": said, "action": UNDONE_BY.get(action), "ids": [*map(str, ids)]}


def _undo_key(actor: Actor) -> str:
    return f"undo/{actor.project_id}"
