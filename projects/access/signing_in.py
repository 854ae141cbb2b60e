"""One-time sign-in links, so that no store starts with a password."""

from datetime import timedelta
from urllib.parse import urlencode

from django.conf import settings
from django.contrib.auth.models import User
from django.urls import reverse

from faultcap import seam
from faultcap.errors import Refusal
from projects.access.members import OWNER, ensure_user, plain_name
from projects.access.models import SignInLink
from projects.access.tokens import digest, new_secret
from projects.models import Actor

LINK_LASTS = timedelta(hours=24)


def owner() -> User:
    return ensure_user(OWNER)


def user_named(name: str) -> User:
    if user := User.objects.filter(username=plain_name(name)).first():
        return user
    raise Refusal("There is no such user. `faultcap user add NAME --project P` makes one.", code="unknown_user")


def sign_in_link(user: User, next_path: str = "") -> str:
    SignInLink.objects.filter(expires_at__lte=seam.now()).delete()
    secret = new_secret()
    SignInLink.objects.create(digest=digest(secret), username=user.username, expires_at=seam.now() + LINK_LASTS)
    query = f"?{urlencode({'next': next_path}, safe='/')}" if next_path else ""
    return f"{settings.FAULTCAP_URL}{reverse('sign-in-link', args=[secret])}{query}"


def invitation(member: Actor) -> str | None:
    """A link for a member who is new to the store. For anyone else it would let an admin act as them."""
    user = member.user
    if user is None or user.last_login or user.is_superuser or settings.SOCIALACCOUNT_PROVIDERS:
        return None
    if user.actors.exclude(project=member.project).exists() or member.scopes.exists():
        return None
    return sign_in_link(user)


def use_link(secret: str) -> User | None:
    usable = SignInLink.objects.filter(digest=digest(secret), expires_at__gt=seam.now())
    link = usable.first()
    return User.objects.filter(username=link.username, is_active=True).first() if link and usable.delete()[0] else None
