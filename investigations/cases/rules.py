"""A project's privacy policy, and the sanitizer that applies it."""

from capsules import vault
from faultcap.privacy.policy import Policy
from faultcap.privacy.sanitizer import Sanitizer
from investigations.cases.models import PrivacyRules
from projects.models import Project


def policy_for(project: Project) -> Policy:
    """An erasure may take a version that named its subject. The one before it then holds."""
    versions = PrivacyRules.objects.filter(project=project, content__state="live").select_related("content")
    latest = versions.order_by("-number").first()
    return vault.unseal(latest.content, Policy) if latest else Policy()


def sanitizer_for(project: Project) -> Sanitizer:
    return Sanitizer(vault.pseudonym_key(project), policy_for(project))
