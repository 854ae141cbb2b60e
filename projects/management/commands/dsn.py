"""Print a project's public Sentry DSN, making the store and the project if need be."""

from argparse import ArgumentParser, Namespace

from django.conf import settings

from faultcap.terminal import progress
from projects.actors import dsn
from projects.actors.members import ensure_project
from projects.commands import StoreCommand

EXPOSED = "The {role} token {name} was used in a DSN, which is public. Switch to this DSN, and revoke the token."


class Command(StoreCommand):
    makes_store = True

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", required=True)
        parser.add_argument("--replace", action="store_true", help="make a new one; the old one stops working at once")

    def run(self, args: Namespace) -> None:
        operator = self.operator(args.project) if args.replace else ensure_project(args.project).operator()
        key = dsn.replace_key(actor=operator) if args.replace else dsn.current_key(operator.project)
        address = dsn.address_of(key, settings.FAULTCAP_URL)
        exposed = list(dsn.exposed_tokens(operator).values("id", "name", "role"))
        for token in exposed:
            progress(EXPOSED.format(**token))
        self.report({"dsn": address, "project": args.project, "exposed_tokens": exposed}, address)
