"""Add, list or remove the read-only sources from which the store cuts cases."""

import getpass
import os
import sys
from argparse import ArgumentParser, Namespace

from faultcap.cut.sources.opening import TIMEOUT_SECONDS
from faultcap.errors import Refusal
from investigations.cuts import sources
from investigations.cuts.api import SourceSerializer
from investigations.cuts.models import Source
from projects.commands import StoreCommand, positive
from projects.models import Actor


class Command(StoreCommand):
    def add_options(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("action", choices=["add", "list", "remove"])
        add("which", nargs="?", metavar="SOURCE|NAME", help="a URL, a dump or a SQLite file to add; a name to remove")
        add("--project", required=True)
        add("--target", metavar="NAME", help="the registered target whose data it holds")
        add("--build", metavar="NAME", help="the build that runs on this data")
        add("--name", default="", help="one of that name is replaced (default: the target's name)")
        add("--database", metavar="NAME", help="which of the target's databases it is")
        add("--password-stdin", action="store_true", help="read the password there, not from PGPASSWORD or MYSQL_PWD")
        add("--max-rows", type=positive, metavar="N", help="how many rows a cut may read (20,000; of SQLite 500,000)")
        add("--source-timeout", type=positive, default=TIMEOUT_SECONDS, metavar="SECONDS", help="for each query (30)")

    def run(self, args: Namespace) -> None:
        actor = self.operator(args.project)
        if args.action == "list":
            listed = list(sources.sources_of(actor.project))
            self.report([*map(_document, listed)], *[*map(_line, listed)] or ["The project has no source."])
        elif args.action == "add":
            self._add(args, actor)
        elif args.which:
            source = sources.source_named(args.which, actor.project)
            sources.remove_source(source, actor=actor)
            self.report({"id": source.id, "removed": True}, f"{source} is removed, and its password destroyed.")
        else:
            raise Refusal("Give the name of the source to remove.", code="bad_usage")

    def _add(self, args: Namespace, actor: Actor) -> None:
        if not (args.which and args.target and args.build):
            raise Refusal("Give the source, --target and --build.", code="bad_usage")
        source = sources.add_source(
            args.which,
            target=args.target,
            build=args.build,
            password=_password(args),
            name=args.name,
            database=args.database,
            most_rows=args.max_rows,
            query_seconds=args.source_timeout,
            actor=actor,
        )
        self.report(_document(source), _line(source), 'Investigations now offer "Reproduce from data".')


def _password(args: Namespace) -> str:
    if not args.password_stdin:
        return os.environ.get("PGPASSWORD" if args.which.startswith("postgres") else "MYSQL_PWD", "")
    return getpass.getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")


def _document(source: Source) -> dict[str, object]:
    access = source.access
    return {**SourceSerializer(source).data, "address": access.address, "has_password": bool(access.password)}


def _line(source: Source) -> str:
    sealed = ", with a sealed password" if source.access.password else ""
    return f"{source}: {source.access.address}{sealed}, for {source.target_name} at {source.build}"
