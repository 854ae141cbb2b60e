"""Who is calling, and how often they may."""

import math

from django.core.cache import caches
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from faultcap import seam
from faultcap.errors import Refusal
from faultcap.limits import limit, setting
from projects.actors.tokens import actor_for_token
from projects.models import Actor


class Unauthorized(Refusal):
    code = "authorization_required"
    status = 401


class RateLimited(Refusal):
    code = "rate_limited"
    status = 429

    def __init__(self, retry_after: int) -> None:
        name = "requests_per_minute"
        super().__init__(
            f"This token has sent {limit(name):,} requests this minute. Wait {retry_after} s, or raise {setting(name)}."
        )
        self.retry_after = retry_after


def authenticate(secret: str, *, or_dsn_key: bool = False) -> Actor:
    """The token's actor, counting this request against its rate."""
    actor = actor_for_token(secret, or_dsn_key=or_dsn_key)
    if actor is None:
        raise Unauthorized("This token is unknown, expired or revoked. Ask an admin for one.", code="invalid_token")
    minute, second = divmod(seam.now().timestamp(), 60)
    cache, counter = caches["rates"], f"{actor.id}:{minute}"
    cache.add(counter, 0, timeout=120)
    if cache.incr(counter) > limit("requests_per_minute"):
        raise RateLimited(math.ceil(60 - second))
    return actor


def bearer_secret(authorization: str) -> str:
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Actor]:
        if not (secret := bearer_secret(request.headers.get("Authorization", ""))):
            raise Unauthorized("Send a token, as `Authorization: Bearer TOKEN`. `faultcap token create` makes one.")
        return None, authenticate(secret)
