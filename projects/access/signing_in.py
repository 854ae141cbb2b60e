"""One-time sign-in links, so that no store starts with a password."""

from datetime import timedelta
from urllib.parse import urlencode

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.urls import reverse

from faultcap import seam
from faultcap.errors import Refusal
from projects.access.models import SignInLink
from projects.actors.members import OWNER, ensure_user, plain_name
from projects.actors.tokens import digest, new_secret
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
    if member.user is None or settings.SOCIALACCOUNT_PROVIDERS or not _is_new(member):
        return None
    link = sign_in_link(member.user)
    # Access that was granted between the first check and the link's making has not ended this link.
    return link if _is_new(member) else None


def _is_new(member: Actor) -> bool:
    return (
        User.objects.filter(actors=member, last_login=None, is_superuser=False).exists()
        and not Actor.objects.filter(user=member.user_id).exclude(project=member.project).exists()
        and not member.scopes.exists()
    )


def use_link(secret: str) -> User | None:
    usable = SignInLink.objects.filter(digest=digest(secret), expires_at__gt=seam.now())
    # One statement ends all of the user's links, so that of two used at once only one works.
    link, same_user = usable.first(), SignInLink.objects.filter(username__in=usable.values("username"))
    if link and same_user.delete()[0]:
        return User.objects.filter(username=link.username, is_active=True).first()
    return None


def end_links(*usernames: str) -> None:
    """Whoever made a link may have kept it, and must gain nothing that the user is given later."""
    links = SignInLink.objects.filter(username__in=usernames)
    links.delete()
    transaction.on_commit(links.delete)  # For a link made before the change could be seen.
