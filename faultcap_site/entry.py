"""The `faultcap` command. Only the commands that need the store pay for importing Django."""

import gc
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from faultcap.cli import main as without_store
from faultcap.errors import Refusal

if TYPE_CHECKING:
    from faultcap.runner.checkup import Check

APPS = ("projects", "capsules", "fixtures_app", "investigations", "faultcap_site")


def store_commands() -> dict[str, str]:
    """Each management command's help, which is the first line of its file."""
    root = Path(__file__).parent.parent
    return {
        path.stem: path.read_text(encoding="utf-8").partition("\n")[0].strip('"')
        for app in APPS
        for path in (root / app / "management" / "commands").glob("[a-z]*.py")
    }


def manage(argv: list[str]) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "faultcap_site.settings"
    from django.core.management import execute_from_command_line

    try:
        execute_from_command_line(argv)
    except Refusal as refusal:  # A setting that cannot be used, found before any command has started.
        sys.exit(without_store.report_refusal(refusal, as_json="--json" in argv))


def check_store() -> list["Check"]:
    """What `faultcap doctor` says of the store, if there is one. It makes none and migrates none."""
    import django
    from django.db import DatabaseError

    from faultcap.runner.checkup import Check

    os.environ["DJANGO_SETTINGS_MODULE"] = "faultcap_site.settings"
    try:
        django.setup()
        from capsules.lifecycle.backups import keybackups
        from projects.store import store_exists

        if not store_exists():
            return []
        warning = keybackups.warning()
    except (Refusal, DatabaseError) as error:
        return [Check("key backup", "limited", f"The store cannot be read, so this was not checked: {error}")]
    if warning:
        return [Check("key backup", "limited", f"{warning} Run `faultcap keys backup --out FILE`.")]
    return [Check("key backup", "ok", "No snapshot is newer than the newest key backup.")]


def main() -> int:
    gc.set_threshold(50_000)  # At the default, collecting takes a fifth of the time that importing and parsing do.
    commands = store_commands()
    if sys.argv[1:] and sys.argv[1] in commands:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        manage(["faultcap", *sys.argv[1:]])
        return 0
    return without_store.main(sys.argv[1:], more_commands=commands, check_store=check_store)
