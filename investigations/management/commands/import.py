"""Import a recording, trace or report into a project's inbox."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from uuid import UUID

from faultcap.errors import InvalidFile
from faultcap.importers.reading import IMPORTERS, KNOWN_FORMATS
from investigations.inbox.serializers import ImportSerializer
from investigations.intake import importing
from projects.commands import StoreCommand

MOST_LISTED = 20


class Command(StoreCommand):
    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help=KNOWN_FORMATS)
        parser.add_argument("--project", required=True)
        parser.add_argument("--anomaly", type=UUID, metavar="ID", help="attach the file to this anomaly as evidence")

    def run(self, args: Namespace) -> None:
        actor = self.operator(args.project)
        if not args.file.is_file():
            raise InvalidFile(str(args.file), "There is no such file. Check the path.")
        try:
            file = args.file.open("rb")
        except OSError as problem:
            raise InvalidFile(str(args.file), f"It cannot be read: {problem.strerror}.") from None
        with file:
            upload = importing.import_file(file, args.file.name, anomaly_id=args.anomaly, actor=actor)
        shown = ImportSerializer(importing.described(upload, actor)).data
        counts = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in shown["counts"].items())
        anomalies = shown["anomalies"]
        self.report(
            shown,
            f"Imported {args.file} as {IMPORTERS[shown['format']].label}: {counts}.",
            "Attached to:" if args.anomaly else f"Anomalies: {len(anomalies) or 'none'}",
            *(f"  {each['id']}  {each['status']:<13} {each['title']}" for each in anomalies[:MOST_LISTED]),
            *([f"  And {len(anomalies) - MOST_LISTED:,} more."] if len(anomalies) > MOST_LISTED else []),
            *(f"Warning: {warning}" for warning in shown["warnings"]),
        )
