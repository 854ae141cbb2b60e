"""Put the store back as a snapshot had it, less all that has been erased, revoked or has expired since."""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

from capsules.lifecycle.commands import UpkeepCommand, held_back_lines, open_for_repair
from capsules.lifecycle.restoring import from_key_backup, from_snapshot
from capsules.vault.models import Sealed
from faultcap.errors import Refusal
from faultcap.terminal import confirm
from projects.models import Project
from projects.store import store_exists


class Command(UpkeepCommand):
    destroys = True

    def add_options(self, parser: ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("snapshot", nargs="?", help="a snapshot's file, or its id in the catalog")
        what.add_argument("--in-place", action="store_true", help="take up a database that you put back yourself")
        parser.add_argument("--keys", type=Path, metavar="FILE", help="a key backup to restore first")

    def open_store(self) -> None:
        """Put off until the files have been checked."""

    def run(self, args: Namespace) -> None:
        if args.in_place:
            if args.keys:
                raise Refusal("Restore the keys first, with `faultcap keys restore FILE`.", code="usage")
            super().open_store()
            from_snapshot.restore_in_place()
            self.report({"restored": "in_place"}, "The erasure log is applied, and each ledger has a new epoch.")
            return
        if not store_exists() or Path(args.snapshot).is_file():
            from_snapshot.require_whole(args.snapshot, "snapshot")
        if args.keys:
            from_snapshot.require_whole(args.keys, "key backup")
        open_for_repair()
        with ExitStack() as stack:
            backup = args.keys and stack.enter_context(from_key_backup.checked(args.keys))
            public_key = backup.header.public_key if backup else None
            snapshot = stack.enter_context(from_snapshot.checked(args.snapshot, public_key))
            taken = f"{snapshot.header.taken_at:%Y-%m-%d %H:%M} UTC"
            if Project.objects.exists():
                confirm(f"Replace everything in the store with the snapshot of {taken}?", args.yes)
            if backup:
                from_key_backup.restore(backup)
            from_snapshot.restore(snapshot)
        held_back = Sealed.objects.held_back().count()
        self.report(
            {"restored": snapshot.header.id, "taken_at": snapshot.header.taken_at, "held_back": held_back},
            f"Restored the snapshot of {taken}. What was erased or revoked since stays so.",
            "A regression case that was promoted after it blocks the gate until it is retired on the Corpus page.",
            *held_back_lines(held_back),
        )
