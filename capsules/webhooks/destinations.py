"""Registering and removing webhooks. Like a target's hosts, they come only from the host's command line."""

import base64
import os
import re
from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from capsules import ledger, vault
from capsules.webhooks.delivery import SECRET_PREFIX
from capsules.webhooks.models import Address, Webhook
from faultcap.errors import Refusal
from projects.models import Actor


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
