"""Register or remove a URL for signed webhooks."""

from argparse import ArgumentParser, Namespace

from capsules.webhooks.models import Event, Webhook
from capsules.webhooks.services import add_webhook, remove_webhook
from projects.commands import StoreCommand


class Command(StoreCommand):
    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["add", "remove"])
        parser.add_argument("which", metavar="URL|ID", help="the URL to add, or the id to remove")
        parser.add_argument("--project", required=True)
        parser.add_argument("--event", action="append", choices=Event.values, help="may be repeated (default: all)")

    def run(self, args: Namespace) -> None:
        actor = self.operator(args.project)
        if args.action == "remove":
            webhook = Webhook.objects.get_for(actor, args.which)
            remove_webhook(webhook, actor=actor)
            self.report({"id": webhook.id, "removed": True}, f"Nothing more is sent to {webhook.host}.")
            return
        webhook = add_webhook(args.which, args.event or Event.values, actor=actor)
        secret = webhook.address.secret
        self.report(
            {"id": webhook.id, "events": webhook.events, "secret": secret},
            f"Webhook {webhook.id} gets: {', '.join(webhook.events)}.",
            f"Its signing secret, shown only now: {secret}",
        )
