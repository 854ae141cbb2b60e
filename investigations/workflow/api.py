"""The routes of investigations."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from capsules import runs, vault
from capsules.sanitizing import rules
from investigations.anomalies.contents import Title
from investigations.workflow import admission, history, members
from investigations.workflow import serializers as shapes
from investigations.workflow.access import numbered, open_investigation
from investigations.workflow.models import Entry, Evidence, Investigation, RecipeVersion, Reproduction
from investigations.workflow.reproduction import recipes, reproducing
from investigations.workflow.sources import correcting, evidence, titles, verifying
from projects.api.views import ListView, ProjectView
from projects.models import Role


class Within(ProjectView):
    """A route below one investigation."""

    def investigation(self) -> Investigation:
        return open_investigation(self.kwargs["id"], self.actor)

    def get_queryset(self) -> QuerySet:
        return super().get_queryset().filter(investigation=self.investigation())


class Admit(ProjectView):
    """Opens a restricted investigation, which only the caller and the `members` given can see."""

    one_transaction = True

    @extend_schema(request=shapes.AdmissionSerializer, responses={201: shapes.InvestigationSerializer})
    def post(self, request: Request, id: UUID) -> Response:
        made = admission.admit(id, actor=self.actor, member_ids=self.valid(shapes.AdmissionSerializer)["members"])
        return self.created(shapes.InvestigationSerializer(made).data, "investigation", made.id)


class Investigations(ListView):
    """Those of which the caller is a member."""

    queryset = Investigation.objects.filter(content__state="live").select_related(
        "content", "new_title", "target", "admitted_by"
    )
    serializer_class = shapes.InvestigationRowSerializer
    filterset_fields = ["stage"]

    def page_context(self, rows: Sequence[Any]) -> dict[str, Any]:
        return {"headings": vault.unseal_many([row.heading for row in rows], Title)}


class Abandoned(ListView):
    """Investigations that have no analyst left, which an admin can hand over."""

    role = Role.ADMIN
    queryset = Investigation.objects.none()
    serializer_class = shapes.AbandonedSerializer

    def get_queryset(self) -> QuerySet:
        return members.abandoned(self.actor.project)


class HandOver(ProjectView):
    """Gives an abandoned investigation to a member or a token."""

    write_role = Role.ADMIN

    @extend_schema(request=shapes.InvestigationMemberSerializer, responses=shapes.InvestigationMemberSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        member = members.hand_over(id, self.valid(shapes.InvestigationMemberSerializer)["id"], actor=self.actor)
        return Response(shapes.InvestigationMemberSerializer(member).data)


class OneInvestigation(Within):
    """One investigation of which the caller is a member."""

    @extend_schema(responses=shapes.InvestigationSerializer)
    def get(self, request: Request, **route: Any) -> Response:
        return Response(shapes.InvestigationSerializer(self.investigation()).data)


class Rename(Within):
    """Its anomaly keeps its own title."""

    @extend_schema(request=shapes.TitleSerializer, responses=shapes.InvestigationSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        investigation = self.investigation()
        titles.rename(investigation, **self.valid(shapes.TitleSerializer), actor=self.actor)
        return Response(shapes.InvestigationSerializer(investigation).data)


class Members(Within):
    @extend_schema(responses=shapes.InvestigationMembersSerializer)
    def get(self, request: Request, **route: Any) -> Response:
        """The investigation's members, and those who could be added."""
        investigation = self.investigation()
        both = {"results": members.members_of(investigation), "candidates": members.candidates(investigation)}
        return Response(shapes.InvestigationMembersSerializer(both).data)

    @extend_schema(request=shapes.InvestigationMemberSerializer, responses={201: shapes.InvestigationMemberSerializer})
    def post(self, request: Request, id: UUID) -> Response:
        """Let a member or a token of the project into the investigation."""
        member = members.add_member(
            self.investigation(), self.valid(shapes.InvestigationMemberSerializer)["id"], actor=self.actor
        )
        return self.created(shapes.InvestigationMemberSerializer(member).data, "investigation-members", id)


class OneMember(Within):
    """Take a member out of the investigation."""

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID, member: UUID) -> Response:
        members.remove_member(self.investigation(), member, actor=self.actor)
        return Response(status=204)


class AllEvidence(Within, ListView):
    """The investigation's pieces of evidence."""

    queryset = Evidence.objects.select_related("details").order_by("number")
    serializer_class = shapes.EvidenceSerializer
    parser_classes = [*ProjectView.parser_classes, MultiPartParser]
    body_limit = "upload_bytes"

    @extend_schema(request=shapes.NewEvidenceSerializer, responses={201: shapes.EvidenceSerializer})
    def post(self, request: Request, id: UUID) -> Response:
        """Attach a file or an occurrence as evidence."""
        investigation, given = self.investigation(), self.valid(shapes.NewEvidenceSerializer)
        if file := given.get("file"):
            piece = evidence.attach_file(investigation, file, file.name, actor=self.actor)
        else:
            piece = evidence.attach_occurrence(investigation, given["occurrence"], actor=self.actor)
        return self.created(shapes.EvidenceSerializer(piece).data, "investigation-piece", id, piece.number)


class OnePiece(Within):
    """The sanitized evidence itself, with the fields that were kept as they are."""

    @extend_schema(responses=shapes.WholeEvidenceSerializer)
    def get(self, request: Request, id: UUID, number: int) -> Response:
        piece = numbered(self.investigation().evidence.all(), number)
        return Response(shapes.WholeEvidenceSerializer(piece).data)


class Sanitize(Within):
    """Sanitizes all the evidence again under the project's policy."""

    @extend_schema(request=shapes.CorrectionSerializer, responses=shapes.CorrectedSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        investigation, given = self.investigation(), self.valid(shapes.CorrectionSerializer)
        rule = rules.rule_from(given["rule"]) if "rule" in given else None
        return Response(
            shapes.CorrectedSerializer({"results": correcting.correct(investigation, rule, actor=self.actor)}).data
        )


class Verify(Within):
    """Works out who sent the evidence and what it lacks. A gap blocks promotion until an approver accepts it."""

    @extend_schema(request=None, responses=shapes.SourceVerificationSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        return Response(
            shapes.SourceVerificationSerializer(verifying.verify(self.investigation(), actor=self.actor)).data
        )


class AcceptGaps(Within):
    """Accept what the verified evidence lacks, so that it no longer blocks promotion."""

    write_role = Role.APPROVER

    @extend_schema(request=shapes.GapAcceptanceSerializer, responses=shapes.SourceVerificationSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        accepted = verifying.accept_gaps(
            self.investigation(), **self.valid(shapes.GapAcceptanceSerializer), actor=self.actor
        )
        return Response(shapes.SourceVerificationSerializer(accepted).data)


class Draft(Within):
    """Drafts a new version of the recipe from a recording."""

    @extend_schema(request=shapes.DraftingSerializer, responses={201: shapes.RecipeVersionSerializer})
    def post(self, request: Request, id: UUID) -> Response:
        investigation, given = self.investigation(), self.valid(shapes.DraftingSerializer)
        target = runs.target_named(given.pop("target"), actor=self.actor) if "target" in given else None
        version = recipes.draft_recipe(investigation, actor=self.actor, target=target, **given)
        return self.created(shapes.RecipeVersionSerializer(version).data, "investigation-recipe", id, version.number)


class Recipes(Within, ListView):
    """The versions of the recipe. The latest is the one that is run and promoted."""

    queryset = RecipeVersion.objects.select_related("author").order_by("-number")
    serializer_class = shapes.RecipeVersionRowSerializer
    one_transaction = True

    @extend_schema(request=shapes.NewRecipeSerializer, responses={201: shapes.RecipeVersionSerializer})
    def post(self, request: Request, id: UUID) -> Response:
        """Save a new version of the recipe."""
        investigation, given = self.investigation(), self.valid(shapes.NewRecipeSerializer)
        version = recipes.save_recipe(investigation, given["recipe"], actor=self.actor, based_on=given.get("based_on"))
        return self.created(shapes.RecipeVersionSerializer(version).data, "investigation-recipe", id, version.number)


class OneRecipe(Within):
    """One version of the investigation's recipe."""

    @extend_schema(responses=shapes.RecipeVersionSerializer)
    def get(self, request: Request, id: UUID, number: int) -> Response:
        return Response(shapes.RecipeVersionSerializer(numbered(self.investigation().versions.all(), number)).data)


class Reproduce(Within):
    """Runs the latest recipe. `Location` is the run."""

    one_transaction = True

    @extend_schema(request=shapes.ReproducingSerializer, responses={202: shapes.ReproductionSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        reproduction = reproducing.reproduce(
            self.investigation(), actor=self.actor, **self.valid(shapes.ReproducingSerializer)
        )
        return self.accepted(shapes.ReproductionSerializer(reproduction).data, "run", reproduction.run_id)


class Reproductions(Within, ListView):
    """The runs of the investigation's recipe, newest first."""

    queryset = Reproduction.objects.select_related("run__job", "version").order_by("-number")
    serializer_class = shapes.ReproductionSerializer


class History(Within, ListView):
    """Notes and actions, newest first."""

    queryset = Entry.objects.select_related("actor", "subject", "content").order_by("-number")
    serializer_class = shapes.HistoryEntrySerializer

    def page_context(self, rows: Sequence[Any]) -> dict[str, Any]:
        return {"texts": history.texts_of(rows)}


class Notes(Within):
    """Add a note to the investigation's history."""

    one_transaction = True

    @extend_schema(request=shapes.NoteSerializer, responses={201: shapes.HistoryEntrySerializer})
    def post(self, request: Request, id: UUID) -> Response:
        entry = history.add_note(self.investigation(), **self.valid(shapes.NoteSerializer), actor=self.actor)
        return self.created(shapes.HistoryEntrySerializer(entry).data, "investigation-note", id, entry.id)


class OneNote(Within):
    """One entry of the investigation's history."""

    @extend_schema(responses=shapes.HistoryEntrySerializer)
    def get(self, request: Request, id: UUID, note: UUID) -> Response:
        entry = Entry.objects.filter(investigation=self.investigation()).get_for(self.actor, note)
        return Response(shapes.HistoryEntrySerializer(entry).data)
