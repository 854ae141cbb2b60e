"""Add a member to a project, or print a sign-in link."""

from argparse import ArgumentParser, Namespace

from faultcap.errors import Refusal
from projects.access.signing_in import owner, sign_in_link, user_named
from projects.actors.members import OWNER, ensure_project, set_member
from projects.commands import StoreCommand
from projects.models import Role


class Command(StoreCommand):
    makes_store = True

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["add", "link"])
        parser.add_argument("name", nargs="?", default=OWNER, help=f"an email address or a name (default: {OWNER})")
        parser.add_argument("--project", help="for add")
        parser.add_argument("--role", choices=Role.values, default=Role.ANALYST, help="for add (default: analyst)")

    def run(self, args: Namespace) -> None:
        if args.action == "add":
            if not args.project:
                raise Refusal("Name the project to join, with --project.", code="bad_usage")
            set_member(args.name, Role(args.role), actor=ensure_project(args.project).operator())
        user = owner() if args.name == OWNER else user_named(args.name)
        link = sign_in_link(user)
        self.report({"user": user.username, "sign_in_url": link}, link)
