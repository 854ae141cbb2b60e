"""Registering webhooks, and sending events in the Standard Webhooks form, which its libraries can check."""

import base64
import hmac
import os
import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from capsules import jobs, ledger, vault
from capsules.webhooks.models import Address, Delivery, Event, Webhook
from faultcap import __version__, http, seam
from faultcap.errors import Refusal
from projects.models import Actor, ProjectRow

SECRET_PREFIX = "whsec_"
ATTEMPTS = 8
TIMEOUT_SECONDS = 10


def emit(event: str, subject: ProjectRow) -> None:
    """Call it in the transaction that makes the event true, so that it is sent if and only if that commits."""
    event = Event(event)
    for webhook in Webhook.objects.filter(project=subject.project_id, content__state="live"):
        if event in webhook.events:
            scope = getattr(subject, "scope", None)
            Delivery.objects.create(
                project=subject.project,
                scope=scope,
                webhook=webhook,
                job=jobs.enqueue("webhook", actor=subject.project.operator(), scope=scope),
                event=event,
                subject_id=subject.id,
                path=getattr(subject, "get_absolute_url", str)(),
            )


def deliver(attempt: jobs.Attempt) -> None:
    delivery = Delivery.objects.select_related("webhook__content").get(job=attempt.job)
    address = delivery.webhook.address
    subject = {"project": attempt.project.slug, "id": delivery.subject_id, "url": settings.FAULTCAP_URL + delivery.path}
    body = msgspec.json.encode({"type": delivery.event, "timestamp": delivery.created_at, "data": subject})
    headers, what = _headers(str(delivery.id), body, address.secret), "did not answer"
    with suppress(http.NoAnswer), http.request("POST", address.url, headers, body, timeout=TIMEOUT_SECONDS) as answer:
        if 200 <= answer.status < 300:
            return
        what = f"answered {answer.status}"
    refusal = Refusal(f"{delivery.webhook.host} {what}, {ATTEMPTS} times.", code="webhook_undelivered")
    raise jobs.Retry(4**attempt.job.attempts, refusal)


def _headers(message_id: str, body: bytes, secret: str) -> dict[str, str]:
    timestamp = str(int(seam.now().timestamp()))
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "Content-Type": "application/json",
        "User-Agent": f"faultcap/{__version__}",
        "Webhook-Id": message_id,
        "Webhook-Timestamp": timestamp,
        "Webhook-Signature": f"v1,{base64.b64encode(signature).decode()}",
    }


def webhooks_of(actor: Actor) -> QuerySet[Webhook]:
    return Webhook.objects.visible_to(actor).filter(content__state="live")


@transaction.atomic
def add_webhook(url: str, events: Sequence[str], *, actor: Actor) -> Webhook:
    actor.require_operator("A webhook is registered only with `faultcap webhook add`.")
    address = Address(url, SECRET_PREFIX + base64.b64encode(os.urandom(32)).decode())
    content = vault.seal(actor.project, "webhook", address)
    webhook = Webhook.objects.create(project=actor.project, host=_host_of(url), events=list(events), content=content)
    ledger.record(actor.project, actor, "webhook.registered", webhook.id, content)
    return webhook


def remove_webhook(webhook: Webhook, *, actor: Actor) -> None:
    actor.require_operator("A webhook is removed only with `faultcap webhook remove`.")
    vault.destroy(actor.project, [webhook.content])
    ledger.record(actor.project, actor, "webhook.removed", webhook.id)


def _host_of(url: str) -> str:
    if not re.fullmatch(r"https?://[\w.\[\]:-]+([/?][!-~]*)?", url, re.ASCII):
        raise Refusal(
            "A webhook's URL starts with http:// or https://, and has no spaces and no user name.", code="invalid_url"
        )
    return url.split("/")[2].partition("?")[0]
