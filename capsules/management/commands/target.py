"""Register a target, with its files, so that the store can run it."""

from argparse import ArgumentParser, Namespace

from capsules import runs
from faultcap.spec.loading import load_target
from projects.actors.members import ensure_project
from projects.commands import StoreCommand


class Command(StoreCommand):
    makes_store = True

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["add"])
        parser.add_argument("file", help="the target file, or a folder that holds target.yaml")
        parser.add_argument("--project", required=True)

    def run(self, args: Namespace) -> None:
        target_file = load_target(args.file)
        target = runs.register_target(target_file, actor=ensure_project(args.project).operator())
        self.report(
            {"id": target.id, "name": target.name, "version": target.version, "builds": target.builds},
            f"{target.name} is registered in {args.project} as version {target.version}.",
            f"Its builds: {', '.join(target.builds)}. Register it again after changing its files.",
        )
