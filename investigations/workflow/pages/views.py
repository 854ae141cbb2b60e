from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render

from capsules import runs, vault
from capsules.sanitizing import rules
from faultcap.errors import InvalidFile, Refusal
from investigations.anomalies.contents import Title
from investigations.anomalies.models import Anomaly
from investigations.workflow import admission, history, members, progress
from investigations.workflow.access import numbered, open_investigation
from investigations.workflow.models import Investigation
from investigations.workflow.pages import forms, presenting
from investigations.workflow.reproduction import recipes, reproducing
from investigations.workflow.sources import correcting, evidence, titles, verifying
from projects.models import Actor, Role
from projects.pages.views import go_to, page_url, project_action, project_page, refusal_shown_on, sent
from projects.paging import paginate

STARTER = """format: 1
title: What goes wrong
steps:
  - id: first
    request: {method: GET, path: /}
assertions:
  - {id: works, observe: steps.first.status, equals: 200}
"""


def show(
    request: HttpRequest, investigation: Investigation, tab: str, feature: str = "workflow", /, **context: Any
) -> HttpResponseBase:
    name = tab.removeprefix("investigation-")
    template = f"investigations/{feature}/{name}.html"
    status = 400 if request.method == "POST" else 200
    return render(request, template, presenting.frame(investigation, tab) | context, status=status)


@project_action()
def admit(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    return go_to(request, admission.admit(id, actor=actor))


@project_page()
def investigation_list(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    rows = Investigation.objects.visible_to(actor).filter(content__state="live")
    if (stage := request.GET.get("stage")) in Investigation.Stage.values:
        rows = rows.filter(stage=stage)
    page = paginate(request, rows.select_related("content", "new_title", "target", "admitted_by"))
    headings = vault.unseal_many([row.heading for row in page.rows], Title)
    listed = [(row, headings[row.heading.id].title) for row in page.rows if row.heading.id in headings]
    context: dict[str, Any] = {"page": page, "listed": listed, "stages": Investigation.Stage.values}
    if actor.has(Role.ADMIN) and (abandoned := members.abandoned(actor.project).order_by("created_at")[:20]):
        anomalies = Anomaly.objects.visible_to(actor).filter(pk__in=[row.anomaly_id for row in abandoned])
        context["abandoned"], context["open_anomalies"] = abandoned, set(anomalies.values_list("pk", flat=True))
        context["successors"] = members.successors(actor.project)
    return render(request, "investigations/workflow/list.html", context)


@project_action(Role.ADMIN)
def hand_over(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    members.hand_over(id, _chosen_member(request), actor=actor)
    messages.success(request, "The investigation is handed over.")
    return go_to(request, page_url("investigations", actor.project))


def _chosen_member(request: HttpRequest) -> UUID:
    form = forms.MemberForm(request.POST)
    if not form.is_valid():
        raise Refusal("Choose a member or a token.", code="invalid_member")
    return form.cleaned_data["member"]


@project_page()
def overview(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    investigation, note = open_investigation(id, actor), forms.NoteForm(sent(request, "note"))
    if note.is_valid():
        with refusal_shown_on(note, "text"):
            history.add_note(investigation, note.cleaned_data["text"], actor=actor)
            return go_to(request, investigation)
    renaming = forms.TitleForm(sent(request, "rename"), initial={"title": investigation.title})
    if renaming.is_valid():
        with refusal_shown_on(renaming, "title"):
            titles.rename(investigation, renaming.cleaned_data["title"], actor=actor)
            return go_to(request, investigation)
    page = paginate(request, investigation.history.select_related("actor", "subject", "content").order_by("-number"))
    texts, reproductions = history.texts_of(page.rows), presenting.reproductions(investigation)
    failed = next((row for row, result, _ in reproductions if result and result.outcome == "assertion_failed"), None)
    return show(
        request,
        investigation,
        "investigation",
        note=note,
        renaming=renaming,
        page=page,
        entries=[(entry, history.said(entry), texts.get(entry.id)) for entry in page.rows],
        reproductions=reproductions,
        failed=failed,
        command=presenting.replay_command(failed) if failed else "",
        searches=presenting.searches(investigation),
        members=members.members_of(investigation),
        candidates=members.candidates(investigation),
        has_approver=presenting.has_approver(investigation),
    )


@project_action()
def change_members(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    investigation, member = open_investigation(id, actor), _chosen_member(request)
    (members.remove_member if sent(request, "remove") else members.add_member)(investigation, member, actor=actor)
    has_left = member == actor.id and sent(request, "remove")
    return go_to(request, page_url("investigations", actor.project) if has_left else investigation)


@project_action()
def verify(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    verifying.verify(open_investigation(id, actor), actor=actor)
    return go_to(request, page_url("investigation-evidence", actor.project, id))


@project_page()
def evidence_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    investigation, gaps = open_investigation(id, actor), forms.GapsForm(sent(request, "accept"))
    upload = forms.EvidenceForm(request.POST, request.FILES) if sent(request, "attach") else forms.EvidenceForm()
    if upload.is_valid():
        with refusal_shown_on(upload, "file"):
            file = upload.cleaned_data["file"]
            evidence.attach_file(investigation, file, file.name, actor=actor)
            return go_to(request, request.path)
    if gaps.is_valid():
        with refusal_shown_on(gaps):
            verifying.accept_gaps(investigation, gaps.cleaned_data["reason"], actor=actor)
            return go_to(request, request.path)
    pieces = list(investigation.evidence.select_related("details", "added_by").order_by("number"))
    verification = progress.latest_verification(investigation)
    is_stale = bool(verification and verification.pieces != len(pieces))
    context = {"pieces": pieces, "verification": verification, "is_stale": is_stale, "upload": upload, "gaps": gaps}
    return show(request, investigation, "investigation-evidence", **context)


@project_page()
def recipe_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    page = _RecipePage(request, open_investigation(id, actor), actor)
    if request.method != "POST" or not page.saved():
        return page.show()
    if (onward := request.POST.get("onward", "")).startswith(page_url("investigation", actor.project, id) + "/"):
        return redirect(onward, preserve_request=True)  # The page's next action, now that the edit is safe.
    return go_to(request, request.path) if sent(request, "save") or page.drafted() or page.ran() else page.show()


def _lines(text: str) -> list[str]:
    """Without what a browser changes by itself."""
    return [line for line in text.splitlines() if line]


class _RecipePage:
    """Its three forms: editing, drafting and running. Every button saves the edit first."""

    def __init__(self, request: HttpRequest, investigation: Investigation, actor: Actor) -> None:
        self.request, self.investigation, self.actor = request, investigation, actor
        self.current = current = investigation.current
        asked = request.GET.get("version", "")
        self.shown = numbered(investigation.versions.all(), int(asked[:9])) if asked.isdecimal() else current
        self.excerpt: list[tuple[int, str, bool]] = []
        self.targets = targets = list(runs.targets_of(actor.project))
        pieces = investigation.evidence.filter(contextual=False).select_related("details").order_by("-number")
        self.recordings = [(piece.number, f"Evidence {piece.number}: {piece.origin.summary}") for piece in pieces]
        chosen = investigation.target.name if investigation.target else ""
        self.drafting = forms.DraftForm(sent(request, "draft"), self.recordings, targets, initial={"target": chosen})
        written = {"text": self.shown.written.text if self.shown else STARTER, "based_on": current and current.number}
        typed = forms.RecipeForm(request.POST)["text"].data or ""
        is_edited = _lines(typed) not in ([], _lines(str(written["text"])))
        to_save = request.POST if is_edited else sent(request, "save") or sent(request, "run")
        self.editing = forms.RecipeForm(to_save, initial=written)
        last = {"build": f"{chosen} / {investigation.build}"}
        self.running = forms.ReproduceForm(sent(request, "run"), targets, initial=last)

    def drafted(self) -> bool:
        if self.drafting.is_valid():
            given = {name: value for name, value in self.drafting.cleaned_data.items() if value}
            with refusal_shown_on(self.drafting):
                target = runs.target_named(given.pop("target"), actor=self.actor) if "target" in given else None
                return bool(recipes.draft_recipe(self.investigation, actor=self.actor, target=target, **given))
        return False

    def saved(self) -> bool:
        if self.editing.is_valid():
            text, based_on = self.editing.cleaned_data["text"], self.editing.cleaned_data["based_on"]
            # After a warning that someone else saved meanwhile, saving again is meant.
            self.editing.data = {"text": text, "based_on": self.current and self.current.number}
            with refusal_shown_on(self.editing):
                try:
                    version = recipes.save_recipe(self.investigation, text, actor=self.actor, based_on=based_on)
                except InvalidFile as error:
                    self.excerpt = presenting.excerpt(text, error)
                    raise
                self.current = self.shown = version
                self.editing = forms.RecipeForm(initial={"text": text, "based_on": version.number})
                if not sent(self.request, "save") and not sent(self.request, "run"):
                    messages.info(self.request, f"Your edit is saved as version {version.number}.")
                return True
        return not self.editing.is_bound

    def ran(self) -> bool:
        if self.running.is_valid():
            target, _, build = self.running.cleaned_data["build"].partition(" / ")
            with refusal_shown_on(self.running):
                repeat = self.running.cleaned_data["repeat"]
                return bool(
                    reproducing.reproduce(
                        self.investigation, actor=self.actor, target=target, build=build, repeat=repeat
                    )
                )
        return False

    def show(self) -> HttpResponseBase:
        versions = self.investigation.versions.select_related("author").order_by("-number")[:20]
        context = {"editor": self, "versions": versions, "reproductions": presenting.reproductions(self.investigation)}
        return show(self.request, self.investigation, "investigation-recipe", **context)


@project_page()
def sanitizing_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    investigation = open_investigation(id, actor)
    form = forms.RuleForm(sent(request, "correct"), initial=request.GET.dict())
    pieces = investigation.evidence.select_related("details").order_by("number")
    asked = request.GET.get("evidence", "")
    recording = pieces.filter(contextual=False).last()
    piece = numbered(pieces, int(asked[:9])) if asked.isdecimal() else recording or numbered(pieces, 1)
    here = f"{request.path}?evidence={piece.number}"
    if sent(request, "again"):
        correcting.correct(investigation, None, actor=actor)
        return go_to(request, here)
    if form.is_valid():
        with refusal_shown_on(form):
            given = form.cleaned_data
            rule = rules.rule_from({given["by"]: given["match"], "treat": given["treat"]})
            correcting.correct(investigation, rule, actor=actor)
            return go_to(request, here)
    return show(
        request,
        investigation,
        "investigation-sanitizing",
        form=form,
        pieces=pieces,
        piece=piece,
        findings=sorted(
            piece.origin.report.findings, key=lambda finding: (finding.treatment != "secret", finding.treatment)
        ),
        kept=correcting.kept_fields(piece),
        policy=rules.policy_for(actor.project),
    )
