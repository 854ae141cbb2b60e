"""The versions of an investigation's recipe. The latest is the one that counts."""

from uuid import UUID

from django.db import transaction

from capsules import vault
from capsules.runs.models import RegisteredTarget, Run
from faultcap.drafting.drafting import draft
from faultcap.spec.files import documents
from faultcap.spec.loading import parse_recipe, recipe_from
from faultcap.spec.recipe import Recipe
from investigations.workflow import history
from investigations.workflow.access import add_part, lock
from investigations.workflow.models import Investigation, RecipeVersion, Reproduction, Written
from investigations.workflow.sources.evidence import gather
from investigations.workflow.stages import advance
from projects.errors import Conflict, NotFound
from projects.models import Actor
from projects.pages.views import page_url

Way = RecipeVersion.Way


def draft_recipe(
    investigation: Investigation,
    *,
    actor: Actor,
    evidence: int | None = None,
    target: RegisteredTarget | None = None,
    seed: str | None = None,
    host: str | None = None,
) -> RecipeVersion:
    """From the evidence of that number, or else the latest recording."""
    gather(investigation, actor=actor)
    pieces = investigation.evidence.order_by("number")
    piece = pieces.filter(contextual=False).last() if evidence is None else pieces.filter(number=evidence).first()
    if piece is None and evidence is not None:
        raise NotFound("evidence")
    if piece is None or piece.material.recording is None:
        raise Conflict(
            "Contextual evidence holds no requests to draft from. "
            "Reproduce from data, attach a recording, or write the recipe.",
            code="recording_missing",
        )
    target = target or investigation.target
    made = draft(piece.material.recording, target=target.spec if target else None, seed=seed, host=host)
    written = Written(
        text=documents.dump(made.recipe),
        recipe=made.recipe,
        guesses=made.guesses,
        warnings=made.warnings,
        privacy_policy=piece.origin.report.policy,
    )
    with transaction.atomic():
        lock(investigation, actor)
        if target and target != investigation.target:
            investigation.target, investigation.build = target, ""
            investigation.save(update_fields=["target", "build"])
        return _add(investigation, written, Way.DRAFTED, actor)


@transaction.atomic
def save_recipe(
    investigation: Investigation, given: object, *, actor: Actor, based_on: int | None = None
) -> RecipeVersion:
    """`given` is YAML text, whose errors have a line, or decoded JSON."""
    lock(investigation, actor)
    if isinstance(given, str):
        text = given.replace("\r\n", "\n").rstrip("\n") + "\n"
        recipe = parse_recipe(text, "The recipe")
    else:
        recipe = recipe_from(given, "The recipe")
        text = documents.dump(recipe)
    current = investigation.current
    if current and (current.written.text == text or (not isinstance(given, str) and current.written.recipe == recipe)):
        return current
    if current and based_on not in (None, current.number):
        detail = f"{current.author} saved version {current.number} meanwhile. Save again to put yours after it."
        raise Conflict(detail, code="recipe_changed")
    policy = current.written.privacy_policy if current else None
    return _add(investigation, Written(text=text, recipe=recipe, privacy_policy=policy), Way.WRITTEN, actor)


@transaction.atomic
def adopt(
    investigation: Investigation, recipe: Recipe, *, actor: Actor, origin: str, link: str = "", run: Run | None = None
) -> RecipeVersion:
    """Make a recipe that was found elsewhere the current one. `run` is a finished run of it, with a capsule."""
    lock(investigation, actor)
    current = investigation.current
    policy = current.written.privacy_policy if current else None
    written = Written(text=documents.dump(recipe), recipe=recipe, privacy_policy=policy)
    version = _add(investigation, written, Way(origin), actor, link)
    if run and run.capsule and origin == Way.MINIMIZED:
        vault.link(version.content, derived_from=[run.capsule.content])
    if run and run.recipe == recipe:
        add_part(Reproduction, investigation, version=version, run=run)
    if origin == Way.MINIMIZED:
        advance(investigation, Investigation.Stage.MINIMIZED)
    return version


def forget_versions(destroyed: list[UUID]) -> None:
    """An erasure can take one version alone. The one before it is then current again."""
    RecipeVersion.objects.filter(content__in=destroyed).delete()


def _add(investigation: Investigation, written: Written, origin: Way, actor: Actor, link: str = "") -> RecipeVersion:
    content = vault.seal(investigation.project, "recipe", written, part_of=investigation.content)
    version = add_part(RecipeVersion, investigation, content=content, origin=origin, author=actor)
    link = (
        link or f"{page_url('investigation-recipe', investigation.project, investigation.id)}?version={version.number}"
    )
    history.record(investigation, actor, f"recipe_{origin}", figure=version.number, link=link)
    return version
