"""Back up the main database and its blobs, while the server goes on working. A snapshot holds no keys."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from django.template.defaultfilters import filesizeformat

from capsules.lifecycle.backups import snapshots
from capsules.lifecycle.backups.api import SnapshotSerializer
from capsules.lifecycle.backups.models import KeyBackup, Snapshot
from capsules.lifecycle.commands import UpkeepCommand


class Command(UpkeepCommand):
    def add_options(self, parser: ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group()
        what.add_argument("--out", type=Path, metavar="FILE", help="a new file (default: the store's blob storage)")
        what.add_argument("--list", action="store_true", help="show the catalog, and take none")

    def run(self, args: Namespace) -> int:
        if args.list:
            listed = Snapshot.objects.filter(removed_at=None).order_by("-taken_at")
            lines = [f"{each.id}  {each.taken_at:%Y-%m-%d %H:%M} UTC  {each.location}" for each in listed]
            self.report({"results": SnapshotSerializer(listed, many=True).data}, *lines or ["No snapshots."])
            return 0
        taken = snapshots.take(args.out)
        snapshot, missing = taken.snapshot, taken.missing_blobs
        lines = [f"Snapshot {snapshot.id} ({filesizeformat(snapshot.size)}) is at {snapshot.location}."]
        if missing:
            lines.append(f"It is incomplete: {len(missing)} blobs are missing. `faultcap verify` names them.")
        if not any(backup.opens for backup in KeyBackup.objects.all()):
            lines.append("It holds no keys, and they have no backup yet. Run `faultcap keys backup --out FILE`.")
        self.report(SnapshotSerializer(snapshot).data | {"missing_blobs": missing}, *lines)
        return 1 if missing else 0
