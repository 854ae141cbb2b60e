from django.urls import path

from investigations.workflow import api
from investigations.workflow.pages import views

ONE = "investigations/<uuid:id>"

api_urls = [
    path("anomalies/<uuid:id>/admit", api.Admit.as_view(), name="admit"),
    path("investigations", api.Investigations.as_view(), name="investigations"),
    path("abandoned-investigations", api.Abandoned.as_view(), name="abandoned-investigations"),
    path(f"{ONE}/hand-over", api.HandOver.as_view(), name="investigation-hand-over"),
    path(ONE, api.OneInvestigation.as_view(), name="investigation"),
    path(f"{ONE}/rename", api.Rename.as_view(), name="investigation-rename"),
    path(f"{ONE}/members", api.Members.as_view(), name="investigation-members"),
    path(f"{ONE}/members/<uuid:member>", api.OneMember.as_view(), name="investigation-member"),
    path(f"{ONE}/evidence", api.AllEvidence.as_view(), name="investigation-evidence"),
    path(f"{ONE}/evidence/<int:number>", api.OnePiece.as_view(), name="investigation-piece"),
    path(f"{ONE}/sanitize", api.Sanitize.as_view(), name="investigation-sanitize"),
    path(f"{ONE}/verify", api.Verify.as_view(), name="investigation-verify"),
    path(f"{ONE}/accept-gaps", api.AcceptGaps.as_view(), name="investigation-accept-gaps"),
    path(f"{ONE}/draft", api.Draft.as_view(), name="investigation-draft"),
    path(f"{ONE}/recipes", api.Recipes.as_view(), name="investigation-recipes"),
    path(f"{ONE}/recipes/<int:number>", api.OneRecipe.as_view(), name="investigation-recipe"),
    path(f"{ONE}/reproduce", api.Reproduce.as_view(), name="investigation-reproduce"),
    path(f"{ONE}/reproductions", api.Reproductions.as_view(), name="investigation-reproductions"),
    path(f"{ONE}/history", api.History.as_view(), name="investigation-history"),
    path(f"{ONE}/notes", api.Notes.as_view(), name="investigation-notes"),
    path(f"{ONE}/notes/<uuid:note>", api.OneNote.as_view(), name="investigation-note"),
]
page_urls = [
    path("anomalies/<uuid:id>/admit", views.admit, name="admit"),
    path("investigations", views.investigation_list, name="investigations"),
    path(ONE, views.overview, name="investigation"),
    path(f"{ONE}/hand-over", views.hand_over, name="investigation-hand-over"),
    path(f"{ONE}/members", views.change_members, name="investigation-members"),
    path(f"{ONE}/evidence", views.evidence_page, name="investigation-evidence"),
    path(f"{ONE}/verify", views.verify, name="investigation-verify"),
    path(f"{ONE}/sanitizing", views.sanitizing_page, name="investigation-sanitizing"),
    path(f"{ONE}/recipe", views.recipe_page, name="investigation-recipe"),
]
