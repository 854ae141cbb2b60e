"""Exporting and importing capsules."""

import hashlib
from typing import IO

from django.db import transaction
from django.db.models import QuerySet
from msgspec.structs import replace

from capsules import ledger, runs, vault
from capsules.runs.contents import RunInput, contents_of
from capsules.runs.models import Capsule, Run
from capsules.sanitizing.rules import policy_for
from faultcap.errors import InvalidFile
from faultcap.judge.outcome import judge
from faultcap.privacy.cases import sanitize_case
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.search.disguise.cases import Subject
from faultcap.search.disguise.places import recorded_values
from faultcap.spec.common import Scalar, version_of
from faultcap.spec.fixtures import Fixture
from faultcap.spec.placeholders import as_text
from faultcap.spec.recipe import Need
from fixtures_app.fixtures.models import Reach, ToolFixture
from fixtures_app.fixtures.placing import Place, place_for
from fixtures_app.fixtures.reliance import fixtures_file
from fixtures_app.fixtures.services import add_from_elsewhere
from investigations.anomalies.models import Anomaly, Channel, Occurrence
from investigations.bundles import archive, trust
from investigations.bundles.disguised import disguised_parts
from investigations.bundles.models import ImportedBundle
from investigations.corpus.export import UnsafeExport
from investigations.intake.reporting import report_found
from projects.errors import Conflict
from projects.models import Actor, Role


def export_bundle(capsule: Capsule, *, actor: Actor) -> bytes:
    actor.require(Role.ANALYST)
    vault.require_needs(capsule.content)
    contents, run, policy = capsule.contents, capsule.run, policy_for(capsule.project)
    if contents.recipe.imported_base:
        raise Conflict(
            "This capsule starts from an imported base, and base files never leave the store. "
            "Make its pre-state with set-up steps, and export that.",
            code=UnsafeExport.code,
        )
    sanitizer = Sanitizer.throwaway(policy)
    disguised = disguised_parts(capsule, actor=actor) if run else None
    recipe, fixtures, journal = disguised or (contents.recipe, fixtures_of(capsule), capsule.journal())
    if disguised:  # The patterns are still needed, for what the target added to the journal.
        sanitizer.spared.update(each.value for each in Subject([recipe], fixtures).listed(recorded_values))
    recipe, fixtures, [journal] = sanitize_case(
        sanitizer, recipe, fixtures, [journal], run.target.spec if run else None
    )
    if sanitizer.report.unclassified:
        raise UnsafeExport(sanitizer.report.unclassified)
    if (result := judge(recipe, journal)).outcome != "assertion_failed":
        raise Conflict(
            f"Once sanitized, its journal no longer shows the failure ({result.reason}). "
            "Change the rule or the assertion that this depends on, and run it again.",
            code="failure_lost_in_sanitizing",
        )
    # A capsule's own title may quote a report, whose values the recipe never held.
    own_title = "" if contents.title == contents.result.reason else sanitizer.text(contents.title)
    variables = {
        name: sanitizer.text(value) if isinstance(value, str) else value for name, value in contents.variables.items()
    }
    header = archive.Header(
        format=1,
        key=vault.public_key(),
        title=(recipe.title if disguised else own_title) or result.reason,
        privacy_policy=policy.label,
        repeats=contents.result.repeats,
        disguised=disguised is not None,
        variables=variables,
    )
    data = archive.pack(archive.Bundle(header, replace(recipe, needs=_needs_for(variables)), fixtures, journal))
    ledger.record(capsule.project, actor, "capsule.exported", capsule.id, capsule.content)
    return data


def _needs_for(variables: dict[str, Scalar]) -> list[str | Need]:
    """A recipe cannot set a variable, and without its override a replay would pass."""
    reason = "It failed with this in place of the build's own value."
    return [Need(name=f"a build with {name} = {as_text(value)}", reason=reason) for name, value in variables.items()]


def fixtures_of(capsule: Capsule) -> list[Fixture]:
    return fixtures_file(capsule.run).fixtures if capsule.run else vault.unseal(capsule.bundle.fixtures, list[Fixture])


def imported_before(file: IO[bytes], actor: Actor) -> Capsule | None:
    return Capsule.objects.visible_to(actor).filter(bundle__digest=_digest(file, actor), content__state="live").first()


def _digest(file: IO[bytes], actor: Actor) -> str:
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    return vault.keyed_digest(actor.project, "bundle", digest)


@transaction.atomic
def import_bundle(file: IO[bytes], actor: Actor) -> Capsule:
    """The capsule is judged afresh from its journal. It must be reproduced here before it can be promoted."""
    actor.require(Role.ANALYST)
    if earlier := imported_before(file, actor):
        return earlier
    bundle = archive.unpack(file)
    header, project = bundle.header, actor.project
    recipe = replace(bundle.recipe, needs=[]) if header.variables else bundle.recipe
    result = judge(recipe, bundle.journal)
    if result.outcome != "assertion_failed":
        raise InvalidFile(archive.SOURCE, f"its journal shows no failed assertion: it ends {result.outcome}.")
    given = RunInput(recipe=recipe, variables=header.variables, privacy_policy=header.privacy_policy)
    contents = contents_of(given, replace(result, repeats=header.repeats), bundle.journal, header.title)
    capsule = runs.store_capsule(contents, bundle.journal, actor=actor)
    fixtures = vault.seal(project, "bundle_fixtures", bundle.fixtures, part_of=capsule.content)
    ImportedBundle.objects.create(capsule=capsule, key=header.key, fixtures=fixtures, digest=_digest(file, actor))
    ledger.record(project, actor, "capsule.imported", capsule.id, capsule.content)
    failed = next(assertion for assertion in result.assertions if assertion.verdict == "failed")
    report_found(
        contents.title,
        "bundle",
        fingerprint=["bundle", version_of(bundle.recipe)],
        payload={"expected": failed.expected, "observed": failed.observed},
        recipe=bundle.recipe,
        target=contents.target,
        build=result.build,
        actor=actor,
        derived_from=[capsule.content],
        refers_to=[capsule.content],
    )
    return capsule


def anomaly_of(capsule: Capsule, actor: Actor) -> Anomaly | None:
    """The one that an imported capsule was reported as."""
    reports = Occurrence.objects.visible_to(actor).filter(channel=Channel.FAULTCAP)
    report = reports.filter(content__edges__parent=capsule.content_id).select_related("anomaly").first()
    return report.anomaly if report else None


def capsules_of(anomaly: Anomaly, actor: Actor) -> QuerySet[Capsule]:
    reports = anomaly.occurrences.filter(channel=Channel.FAULTCAP).values("content")
    imported = Capsule.objects.visible_to(actor).filter(bundle__isnull=False, content__state="live")
    return imported.filter(content__child_edges__child__in=reports).distinct().order_by("created_at")


def added_fixtures(capsule: Capsule, place: Place, actor: Actor) -> list[ToolFixture]:
    rows = ToolFixture.objects.visible_to(actor).current().filter(**place.columns)
    return list(rows.filter(content__edges__parent=capsule.content_id))


@transaction.atomic
def add_fixtures(capsule: Capsule, replay: Run | None, *, actor: Actor) -> list[ToolFixture]:
    """For one run, or else for the project. Asked again, it gives those that it added."""
    actor.require(Role.ANALYST)
    bundle = ImportedBundle.objects.select_for_update().filter(capsule=capsule).first()
    if bundle is None or not (fixtures := fixtures_of(capsule)):
        raise Conflict("This capsule came with no fixtures to add.", code="no_answers")
    place = place_for(None, run=replay) if replay else Place(Reach.PROJECT)
    return added_fixtures(capsule, place, actor) or add_from_elsewhere(
        fixtures, capsule.content, place, is_trusted=trust.is_trusted(bundle.key, actor.project), actor=actor
    )
