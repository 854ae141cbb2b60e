"""A project's privacy policy, and the sanitizer that applies it."""

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from msgspec.structs import replace

from capsules import ledger, vault
from capsules.sanitizing.models import PrivacyRules
from capsules.vault.models import Sealed
from faultcap.privacy.fields import Class, class_by_name, classifier_for, snake
from faultcap.privacy.policy import STRENGTH, Policy, Rule, check_policy, last_name_in, rule_problems
from faultcap.privacy.report import Report
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.spec.files import documents
from faultcap.spec.files.documents import Problem
from projects.actors.members import lock_project
from projects.errors import Conflict
from projects.models import Actor, Project, Role

policy_saved = Signal()
"""Sent inside the transaction that saves a new version, with `actor`."""


def versions_of(project: Project) -> QuerySet[PrivacyRules]:
    """Newest first. An erasure may take a version that named its subject, and the one before it then holds."""
    versions = PrivacyRules.objects.filter(project=project, content__state="live")
    return versions.select_related("content").order_by("-number")


def policy_for(project: Project) -> Policy:
    # The first of `versions_of`, in plain SQL: every report asks, and building the query costs more than running it.
    newest = Sealed.objects.raw(
        "SELECT sealed.* FROM investigations_privacyrules rules "
        "JOIN capsules_sealed sealed ON sealed.id = rules.content_id "
        "WHERE rules.project_id = %s AND sealed.state = 'live' ORDER BY rules.number DESC LIMIT 1",
        [project.pk.hex],
    )
    return next((vault.unseal(content, Policy) for content in newest), Policy())


def policy_labelled(project: Project, label: str) -> Policy:
    number = label.partition(".")[2]
    version = versions_of(project).filter(number=number).first() if number.isdecimal() else None
    return version.policy if version else Policy()


def ever_replaced(project: Project, identifier_type: str) -> bool:
    """Whether some version of the policy gave pseudonyms to ids of this type."""
    for policy in (version.policy for version in versions_of(project)):
        names = [identifier_type, *policy.identifier_fields(identifier_type)]
        selectors = [f"_{snake(rule.field or rule.path or '')}" for rule in policy.rules if rule.treat == "personal"]
        # A rule on `user` or on `id` covers `user.id`.
        endings = tuple(f"_{snake(part)}" for name in names for part in (name, *name.split(".")))
        if any(selector.endswith(endings) for selector in selectors):
            return True
    return False


def sanitizer_for(project: Project) -> Sanitizer:
    return Sanitizer(vault.pseudonym_key(project), policy_for(project))


def policy_from(given: object) -> Policy:
    """From YAML text, or from JSON that is already decoded."""
    if isinstance(given, str):
        return documents.parse(given, Policy, "The policy", check_policy)
    return documents.convert(given, Policy, "The policy", check_policy)


def rule_from(given: object) -> Rule:
    return documents.convert(given, Rule, "The rule", lambda rule: (Problem((), text) for text in rule_problems(rule)))


@transaction.atomic
def save_policy(policy: Policy, *, actor: Actor, based_on: int | None = None) -> Policy:
    """An analyst may add rules that hide more. Anything that could show more needs an approver."""
    lock_project(actor.project)
    current = policy_for(actor.project)
    actor.require(Role.ANALYST if _only_hides_more(current, policy) else Role.APPROVER)
    if based_on not in (None, current.version):
        detail = f"Someone saved version {current.version} meanwhile. Make your change to that version."
        raise Conflict(detail, code="policy_changed")
    if replace(policy, version=current.version) == current:
        return current
    last = PrivacyRules.objects.filter(project=actor.project).order_by("number").last()
    policy = replace(policy, version=last.number + 1 if last else 1)
    content = vault.seal(actor.project, "privacy_policy", policy)
    row = PrivacyRules.objects.create(project=actor.project, number=policy.version, content=content, changed_by=actor)
    ledger.record(actor.project, actor, "privacy_policy.saved", row.id, content, version=policy.version)
    policy_saved.send(PrivacyRules, actor=actor)
    return policy


@transaction.atomic
def add_rule(rule: Rule, *, actor: Actor) -> Policy:
    lock_project(actor.project)
    current = policy_for(actor.project)
    rules = current.rules if current.rules[-1:] == [rule] else [*current.rules, rule]
    return save_policy(replace(current, rules=rules), actor=actor)


def preview(policy: Policy, sample: object) -> tuple[object, Report]:
    """Under a throwaway key, so that a preview cannot be used to test guesses against stored pseudonyms."""
    sanitizer = Sanitizer.throwaway(policy)
    sanitizer.hides_usernames = True
    return sanitizer.json(sample), sanitizer.report


def _only_hides_more(current: Policy, new: Policy) -> bool:
    kept, added = new.rules[: len(current.rules)], new.rules[len(current.rules) :]
    has_identifiers = all(
        set(fields) <= set(new.identifiers.get(kind, ())) for kind, fields in current.identifiers.items()
    )
    return (
        kept == current.rules
        and has_identifiers
        and not any(_weakens(rule, [*kept, *added[:place]]) for place, rule in enumerate(added))
    )


def _weakens(rule: Rule, earlier: list[Rule]) -> bool:
    """Whether it names something that was hidden better. The sanitizer lets no rule weaken what it does not name."""
    same = [each for each in earlier if replace(each, treat=rule.treat) == rule]
    before: list[Class | None] = [Class(each.treat, "") for each in same[-1:]]
    if name := rule.field or last_name_in(rule.path or ""):
        classifier, (parent, _, last) = classifier_for(Policy(rules=earlier)), name.rpartition(".")
        before += [classifier.of(parent, last), classifier.of("", last), classifier.of("", name), class_by_name(name)]
    return rule.treat == "plain" or any(found and STRENGTH[found.treatment] > STRENGTH[rule.treat] for found in before)
