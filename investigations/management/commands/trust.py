"""List, add or remove the signing keys whose bundles a project trusts."""

from argparse import ArgumentParser, Namespace

from capsules import vault
from faultcap.errors import Refusal
from investigations.bundles import trust
from projects.commands import StoreCommand


class Command(StoreCommand):
    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["list", "add", "remove"])
        parser.add_argument("key", nargs="?", help="as `faultcap trust list` prints it on the other store")
        parser.add_argument("--project", required=True)

    def run(self, args: Namespace) -> None:
        actor = self.operator(args.project)
        if (args.action == "list") == bool(args.key):
            raise Refusal("add and remove take a key, and list takes none.", code="bad_usage")
        if args.key:
            (trust.add if args.action == "add" else trust.remove)(args.key, actor=actor)
        own, trusted = vault.public_key(), list(trust.trusted_keys(actor.project).values_list("key", flat=True))
        lines = [f"This store signs with {own}", *(f"{args.project} trusts {key}" for key in trusted)]
        self.report({"own": own, "trusted": trusted}, *lines)
