"""Shows how evidence was classified, and sanitizes it again once a rule corrects that."""

import io

from django.db import transaction
from msgspec.structs import replace

from capsules import vault
from capsules.sanitizing import rules
from capsules.sanitizing.corrections import Corrections
from faultcap.importers.reading import read_stream
from faultcap.privacy.policy import Policy, Rule
from faultcap.privacy.recordings import sanitize_recording
from faultcap.privacy.report import Classified, Report
from faultcap.privacy.sanitizer import Sanitizer
from investigations.anomalies.models import Anomaly
from investigations.workflow import history
from investigations.workflow.access import lock
from investigations.workflow.models import Evidence, Investigation, Material
from investigations.workflow.sources import titles
from investigations.workflow.sources.evidence import seal_piece
from projects.models import Actor

EXCHANGES_LISTED = 200


def kept_fields(piece: Evidence) -> list[Classified]:
    """The fields whose values were kept as they are, for someone to look through."""
    sanitizer = Sanitizer(bytes(32), rules_only=True, list_plain=True)
    material = piece.material
    if material.recording:
        material = replace(
            material, recording=replace(material.recording, exchanges=material.recording.exchanges[:EXCHANGES_LISTED])
        )
    _apply(sanitizer, material)
    classified = {finding.field for finding in piece.origin.report.findings}
    kept = (finding for finding in sanitizer.report.findings if finding.field and finding.field not in classified)
    return sorted(kept, key=lambda finding: finding.field.lower())


def correct(investigation: Investigation, rule: Rule | None, *, actor: Actor) -> list[Evidence]:
    """Add a rule to the project's policy, if one is given, and bring the evidence and titles up to that policy."""
    with transaction.atomic():
        lock(investigation, actor)
        policy = rules.add_rule(rule, actor=actor) if rule else rules.policy_for(actor.project)
    pieces = list(investigation.evidence.select_related("content", "details", "raw").order_by("number"))
    for piece in pieces:
        if piece.origin.report.policy != policy.label:
            _sanitize_again(investigation, piece, policy, actor)
    own = Investigation.objects.filter(id=investigation.id)
    titles.clean(actor.project, Anomaly.objects.filter(id__in=own.values("anomaly")), own)
    return pieces


def _sanitize_again(investigation: Investigation, piece: Evidence, policy: Policy, actor: Actor) -> None:
    key, earlier = vault.pseudonym_key(actor.project), piece.origin.report
    on_top = Corrections(actor.project).new_rules(earlier.policy)
    material = _apply(on_top, piece.material)
    report = _merged(earlier, on_top.report)
    if material.recording and piece.raw and piece.raw.is_live:
        afresh = Sanitizer(key, policy)
        original = read_stream(io.BytesIO(vault.unseal(piece.raw, bytes)), "The upload").recording
        material = replace(material, recording=original and sanitize_recording(afresh, original))
        report = afresh.report
    replaced = [piece.content, piece.details]
    with transaction.atomic():
        lock(investigation, actor)
        piece.origin = origin = replace(piece.origin, report=report)
        piece.material = material
        piece.content, piece.details = seal_piece(investigation, material, origin, [])
        piece.save()
        history.record(investigation, actor, "evidence_sanitized", figure=piece.number)
    vault.destroy(actor.project, replaced)


def _apply(sanitizer: Sanitizer, material: Material) -> Material:
    recording = material.recording and sanitize_recording(sanitizer, material.recording)
    return Material(recording=recording, payload=sanitizer.json(material.payload))


def _merged(earlier: Report, later: Report) -> Report:
    hidden = [finding for finding in later.findings if finding.treatment != "plain"]
    fields = {finding.field for finding in hidden if finding.field}
    return replace(
        later,
        findings=[*(finding for finding in earlier.findings if finding.field not in fields), *hidden],
        unclassified=[media for media in later.unclassified if media in earlier.unclassified],
    )
