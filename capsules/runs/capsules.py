"""Sealing a reproduced failure. A capsule never changes: a new version supersedes it."""

from typing import Unpack

from django.db import transaction

from capsules import ledger, vault
from capsules.runs.contents import CapsuleContents, Headline, contents_of
from capsules.runs.models import Capsule, Run, capsule_sealed
from capsules.vault.lineage import Lineage
from capsules.vault.models import Sealed
from faultcap.spec.journal import Journal
from projects.errors import Conflict
from projects.models import AccessScope, Actor, Role


@transaction.atomic
def seal_capsule(
    run: Run, *, actor: Actor, title: str | None = None, supersedes: Capsule | None = None, **lineage: Unpack[Lineage]
) -> Capsule:
    actor.require(Role.ANALYST)
    result = run.result
    if result is None or result.outcome != "assertion_failed":
        standing = f"ended {run.get_outcome_display()}" if result else f"is {run.state}"
        raise Conflict(
            f"A capsule holds a reproduced failure, and this run {standing}. Seal a run in which an assertion failed.",
            code="run_not_reproduced",
        )
    if supersedes and supersedes.scope_id != run.scope_id:
        raise Conflict("A new version has the access scope of the old. Seal a run of the same investigation.")
    journal = run.journal()
    base = [run.base.content] if run.base and run.base.content.is_live else []
    lineage["derived_from"] = [run.content, *lineage.get("derived_from", ())]
    lineage["needs"] = [run.content, *base, *lineage.get("needs", ())]
    contents = contents_of(run.given, result, journal, title)
    return store_capsule(contents, journal, actor=actor, scope=run.scope, run=run, supersedes=supersedes, **lineage)


@transaction.atomic
def store_capsule(
    contents: CapsuleContents,
    journal: Journal,
    *,
    actor: Actor,
    scope: AccessScope | None = None,
    run: Run | None = None,
    supersedes: Capsule | None = None,
    **lineage: Unpack[Lineage],
) -> Capsule:
    """With no `run`, the capsule came from elsewhere and has not been reproduced here."""
    actor.require(Role.ANALYST)
    project, headline = actor.project, Headline(contents.title, contents.result.reason, contents.variables)
    content = vault.seal(project, "capsule", contents, words=f"{headline.title} {headline.reason}", **lineage)
    capsule = Capsule.objects.create(
        project=project,
        scope=scope,
        run=run,
        target_name=run.target.name if run else "",
        build=run.build if run else "",
        version=_next_version(supersedes) if supersedes else 1,
        supersedes=supersedes,
        sealed_by=actor,
        content=content,
        headline=vault.seal(project, "headline", headline, part_of=content),
        sealed_journal=vault.seal(project, "journal", journal, part_of=content),
    )
    facts = {"supersedes": supersedes.id} if supersedes else {}
    ledger.record(project, actor, "capsule.sealed", capsule.id, content, version=capsule.version, **facts)
    capsule_sealed.send(Capsule, capsule=capsule)
    return capsule


@transaction.atomic
def capsule_for(run: Run, *, actor: Actor, title: str | None = None, supersedes: Capsule | None = None) -> Capsule:
    """What asking for a run's capsule gives: the one that it has, or a new version if something is to change."""
    actor.require(Role.ANALYST)
    Run.objects.select_for_update(no_key=True).get(pk=run.pk)
    existing = run.capsule
    if not existing:  # Sealing it again must not undo an approver's decision.
        vault.require(*(one.content for one in run.capsules.filter(content__state__in=["suppressed", "revoked"])))
    if existing and not supersedes and title in (None, existing.contents.title):
        return existing
    carried: Lineage = {"refers_to": _referred_to(existing)} if existing else {}
    return seal_capsule(run, actor=actor, title=title, supersedes=supersedes or existing, **carried)


def _next_version(supersedes: Capsule) -> int:
    """One past the highest, since a version can be superseded more than once."""
    first = Capsule.objects.select_for_update(no_key=True).get(pk=versions_of(supersedes)[0].pk)
    return max(each.version for each in versions_of(first)) + 1


def _referred_to(capsule: Capsule) -> list[Sealed]:
    live = [reference.target_id for reference in vault.references(capsule.content) if reference.state == "live"]
    return list(Sealed.objects.filter(id__in=live).exclude(kind__in=["run", "base"]))


def versions_of(capsule: Capsule) -> list[Capsule]:
    """The capsule with all that it supersedes and all that supersede it, oldest first."""
    first = capsule
    while first.supersedes:
        first = first.supersedes
    versions = [first]
    for version in versions:
        versions.extend(version.successors.select_related("content", "sealed_by").order_by("created_at"))
    return versions
