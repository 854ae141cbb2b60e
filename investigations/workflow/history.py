"""Notes and actions, in one dated list."""

from collections.abc import Sequence
from uuid import UUID

from django.db import transaction

from capsules import ledger, vault
from faultcap.errors import Refusal
from investigations.workflow.access import add_part, lock
from investigations.workflow.models import Entry, Investigation
from projects.models import Actor

LONGEST_NOTE = 20_000
SAID = {
    "admitted": "admitted the anomaly",
    "renamed": "changed the title",
    "noted": "wrote a note",
    "member_added": "added {subject}",
    "handed_over": "handed the investigation over to {subject}",
    "member_removed": "removed {subject}",
    "evidence_attached": "attached evidence {figure}",
    "evidence_sanitized": "sanitized evidence {figure} again",
    "source_verified": "verified source and coverage",
    "gaps_accepted": "accepted the gaps",
    "recipe_drafted": "drafted recipe version {figure}",
    "recipe_written": "saved recipe version {figure}",
    "recipe_reported": "took recipe version {figure} from the report",
    "recipe_minimized": "minimized the recipe to version {figure}",
    "recipe_explored": "took recipe version {figure} from an exploration",
    "cut_started": "began to reproduce it from data",
    "recipe_cut": "took recipe version {figure} from a cut",
    "reproduction_started": "ran recipe version {figure}",
    "reproduced": "reproduced the failure with version {figure}",
    "not_reproduced": "did not reproduce the failure with version {figure}",
    "promoted": "promoted version {figure} to a regression case",
    "case_retired": "retired the regression case",
}


def record(
    investigation: Investigation,
    actor: Actor,
    action: str,
    *,
    link: str = "",
    figure: int | None = None,
    subject: Actor | None = None,
    text: str = "",
) -> Entry:
    content = vault.seal(investigation.project, "note", text, part_of=investigation.content) if text else None
    facts = {"link": link, "figure": figure, "subject": subject, "content": content}
    entry = add_part(Entry, investigation, actor=actor, action=action, **facts)
    about = {"subject": subject.id} if subject else {"number": figure} if figure else {}
    ledger.record(investigation.project, actor, f"investigation.{action}", investigation.id, content, **about)
    return entry


@transaction.atomic
def add_note(investigation: Investigation, text: str, *, actor: Actor) -> Entry:
    lock(investigation, actor)
    return record(investigation, actor, "noted", text=checked(text, "A note"))


def checked(text: str, what: str) -> str:
    if not 0 < len(text.strip()) <= LONGEST_NOTE:
        raise Refusal(f"{what} needs some text, of {LONGEST_NOTE:,} characters at most.", code="invalid_text")
    return text.strip()


def said(entry: Entry) -> str:
    return SAID.get(entry.action, entry.action.replace("_", " ")).format(subject=entry.subject, figure=entry.figure)


def texts_of(entries: Sequence[Entry]) -> dict[UUID, str]:
    """By entry. A note that was erased says so."""
    texts = vault.unseal_many([entry.content for entry in entries], str)
    return {
        entry.id: texts.get(entry.content.id, f"This note was {entry.content.state}.")
        for entry in entries
        if entry.content
    }
