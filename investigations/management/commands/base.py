"""Import a SQLite database as a base, sanitized by column."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from faultcap.imported_bases.contents import bytes_of
from investigations.bases.api import ImportedBaseSerializer
from investigations.bases.services import import_base
from projects.commands import StoreCommand


class Command(StoreCommand):
    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["import"])
        parser.add_argument("file", type=Path, help="the database, which is only read")
        parser.add_argument("--project", required=True)
        parser.add_argument("--target", required=True, metavar="NAME", help="the registered target that it is for")
        parser.add_argument("--path", default="", help="which database it replaces, if the target has several")
        parser.add_argument("--title", default="")
        parser.add_argument(
            "--treat",
            action="append",
            default=[],
            metavar="TABLE.COLUMN=HOW",
            help="omit, personal, secret or plain; other columns follow the project's privacy policy",
        )

    def run(self, args: Namespace) -> None:
        actor = self.operator(args.project)
        base = import_base(
            bytes_of(args.file), target=args.target, path=args.path, title=args.title, treat=args.treat, actor=actor
        )
        changed = [
            f"  {each.table}.{each.column}: {each.changed:,} of {each.values:,} values replaced"
            for each in base.details.columns
            if each.changed
        ]
        self.report(
            ImportedBaseSerializer(base).data,
            f"Imported {base.rows:,} rows as {base.details.path}.",
            *changed,
            *base.details.warnings,
            f"In a recipe, write: imported_base: {base.id}",
        )
