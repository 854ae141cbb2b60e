"""Show the store's public key, back up or restore the key store, or rotate the root key."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from django.conf import settings

from capsules import vault
from capsules.lifecycle.backups import keybackups, rotation
from capsules.lifecycle.backups.api import KeyBackupSerializer
from capsules.lifecycle.commands import UpkeepCommand, held_back_lines, open_for_repair
from capsules.lifecycle.restoring import from_key_backup, from_snapshot
from capsules.vault.keystore import rootkey
from capsules.vault.models import Sealed
from faultcap import seam
from faultcap.errors import Refusal
from faultcap.terminal import confirm


class Command(UpkeepCommand):
    destroys = True

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["show", "backup", "restore", "rotate"])
        parser.add_argument("file", nargs="?", type=Path, help="for restore: the key backup")
        parser.add_argument("--out", type=Path, metavar="FILE", help="the new backup (default: in this folder)")

    def open_store(self) -> None:
        """Put off, since a store that has lost its keys cannot be opened."""

    def run(self, args: Namespace) -> None:
        if (args.action == "restore") != (args.file is not None):
            raise Refusal(
                "Use `keys restore FILE`, `keys backup --out FILE` or `keys rotate --out FILE`.", code="usage"
            )
        if args.action == "restore":
            self._restore(args.file)
            return
        super().open_store()
        out = args.out or Path(f"faultcap-keys-{seam.now():%Y%m%d-%H%M%S-%f}.backup")
        if args.action == "show":
            self.report({"public_key": vault.public_key()}, vault.public_key())
        elif args.action == "backup":
            backup = keybackups.back_up(out)
            self.report(KeyBackupSerializer(backup).data, f"The key backup is at {backup.location}.", _keep_apart())
        else:
            self._rotate(out, args.yes)

    def _restore(self, path: Path) -> None:
        from_snapshot.require_whole(path, "key backup")
        open_for_repair()
        with from_key_backup.checked(path) as backup:
            gained = from_key_backup.restore(backup)
        self.report(
            {"keys_restored": gained},
            f"Keys restored: {gained:,}. Those destroyed since stay destroyed.",
            *held_back_lines(Sealed.objects.held_back().count()),
        )

    def _rotate(self, out: Path, yes: bool) -> None:
        rotation.require_ready(out)
        confirm("Rotate the root key? No earlier backup of the key store will ever open again.", yes)
        backup = rotation.rotate(out)
        old_key = (
            "Now take the old key out of FAULTCAP_ROOT_KEY everywhere, and destroy every copy of it."
            if settings.FAULTCAP_ROOT_KEY
            else "The old root key is destroyed here. Destroy every copy of it that you keep."
        )
        done = f"Every key is wrapped by the new root key. The new key backup is at {backup.location}."
        self.report(KeyBackupSerializer(backup).data, done, _keep_apart(), old_key)


def _keep_apart() -> str:
    where = "FAULTCAP_ROOT_KEY" if settings.FAULTCAP_ROOT_KEY else rootkey.path()
    return f"It opens only with the root key in {where}. Keep a copy of that, somewhere else."
