"""Make an API token, and the store and the project if need be."""

from argparse import ArgumentParser, Namespace

from projects.actors.members import ensure_project
from projects.actors.tokens import create_token
from projects.commands import StoreCommand
from projects.models import Role


class Command(StoreCommand):
    makes_store = True

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["create"])
        parser.add_argument("--project", required=True)
        parser.add_argument("--role", required=True, choices=Role.values)
        parser.add_argument("--name", default="", help="what it is for, such as ci-gate")
        parser.add_argument("--days", type=int, help="how long it lasts (default: until revoked)")

    def run(self, args: Namespace) -> None:
        project = ensure_project(args.project)
        token, secret = create_token(Role(args.role), name=args.name, days=args.days, actor=project.operator())
        document = {
            "token": secret,
            "id": str(token.id),
            "project": project.slug,
            "project_id": project.number,
            "role": args.role,
            "expires_at": token.expires_at,
        }
        self.report(document, secret)
