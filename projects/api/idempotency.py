"""A POST that is sent again with the same `Idempotency-Key` makes nothing more.

No payload is kept. An answer that held more than ids, states and counts is read again from its `Location`.
"""

import copy
import hashlib
import hmac
import json
import re
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db import IntegrityError, transaction
from django.http import HttpResponseBase
from django.urls import resolve
from rest_framework.request import Request
from rest_framework.response import Response

from faultcap import seam
from faultcap.errors import Refusal
from projects.api.json import Encoder
from projects.api.models import IdempotencyRecord
from projects.errors import Conflict
from projects.models import Actor

KEPT_FOR = timedelta(hours=24)
WAIT_SECONDS = 30
ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class KeyReused(Refusal):
    code = "idempotency_key_reused"
    status = 422


def record_of(request: Request, actor: Actor, key: str) -> IdempotencyRecord:
    """This waits for the whole body, so call it outside any transaction."""
    return IdempotencyRecord(key=_keyed(f"{actor.id} {key}"), request=_keyed(f"{key} {_fingerprint(request)}"))


def once(request: Request, record: IdempotencyRecord, work: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    if earlier := _claim(record):
        return _replay(earlier, request)
    try:
        response = work()
    except Exception:
        # Inside a transaction, the rollback takes the record with it.
        if not transaction.get_connection().in_atomic_block:
            record.delete()
        raise
    if response.status_code >= 400:
        record.delete()
        return response
    answer = json.loads(json.dumps(getattr(response, "data", None), cls=Encoder))
    record.status, record.location = response.status_code, urlsplit(response.get("Location", "")).path
    record.outline = _outline(answer)
    record.outline_is_whole = record.outline == answer
    record.save(force_update=True)
    return response


def forget_old_keys() -> None:
    IdempotencyRecord.objects.filter(created_at__lt=seam.now() - KEPT_FOR).delete()


def _claim(record: IdempotencyRecord) -> IdempotencyRecord | None:
    """Store the record, or give the finished one that has its key."""
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            with transaction.atomic():
                record.save(force_insert=True)
            return None
        except IntegrityError:
            earlier = IdempotencyRecord.objects.filter(pk=record.key).first()
        if earlier and earlier.request != record.request:
            raise KeyReused("This Idempotency-Key was used for a different request. Give each request its own key.")
        if earlier and earlier.status:
            return earlier
        time.sleep(0.1)
    raise Conflict(
        "The first request with this Idempotency-Key has not finished. Try again later; "
        "if the server was stopped meanwhile, look at what was made and then use a new key.",
        code="idempotency_key_in_use",
    )


def _replay(record: IdempotencyRecord, request: Request) -> HttpResponseBase:
    headers = {"Idempotent-Replayed": "true"}
    answer = record.outline
    if record.location:
        headers["Location"] = request.build_absolute_uri(record.location)
        if not record.outline_is_whole and (current := _read(record.location, request)) is not None:
            answer = current
    if record.status == 202:
        headers["Retry-After"] = "1"
    return Response(answer, status=record.status, headers=headers)


def _read(location: str, request: Request) -> Any:
    reading = copy.copy(request._request)
    reading.method, reading.path = "GET", location
    route = resolve(location)
    response = route.func(reading, *route.args, **route.kwargs)
    return getattr(response, "data", None) if response.status_code == 200 else None


def _outline(answer: Any) -> Any:
    if not isinstance(answer, dict):
        return None
    outline = {}
    for name, value in answer.items():
        if value is None or isinstance(value, int) or _is_id(value) or name in ("state", "status", "counts"):
            outline[name] = value
        elif isinstance(value, list):
            outline[name] = [
                member if _is_id(member) else {"id": member["id"]}
                for member in value
                if _is_id(member.get("id") if isinstance(member, dict) else member)
            ]
    return outline


def _is_id(value: Any) -> bool:
    return isinstance(value, str) and bool(ID.fullmatch(value))


def _fingerprint(request: Request) -> str:
    digest = hashlib.sha256(request.get_full_path().encode())
    if not request.content_type.startswith("multipart/"):
        digest.update(request.body)
        return digest.hexdigest()
    # A client picks a new boundary each time, so only the parts count.
    digest.update(repr(sorted(request.POST.lists())).encode())
    for upload in (upload for _, uploads in request.FILES.lists() for upload in uploads):
        for chunk in upload.chunks():
            digest.update(chunk)
        upload.seek(0)
    return digest.hexdigest()


def _keyed(text: str) -> str:
    return hmac.new(str(settings.SECRET_KEY).encode(), text.encode(), "sha256").hexdigest()
