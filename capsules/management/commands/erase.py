"""Erase a person, a capsule or a whole project, from the store and from every snapshot."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.db import DatabaseError, transaction

from capsules.lifecycle.backups import outputs
from capsules.lifecycle.commands import UpkeepCommand, counted
from capsules.lifecycle.erasure import receipts, running, services
from capsules.lifecycle.erasure.api import ErasureSerializer
from capsules.lifecycle.erasure.models import Erasure
from capsules.vault.kinds import labelled
from capsules.vault.models import KEYS
from faultcap.errors import Refusal
from faultcap.terminal import progress
from projects.errors import is_disk_full


class Command(UpkeepCommand):
    destroys = True
    stage = ""

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", required=True)
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument(
            "--subject",
            action="append",
            metavar="VALUE",
            help="an identifier, such as ann@example.test or user_id:4812; repeat it for more; - reads standard input",
        )
        what.add_argument("--capsule", metavar="ID", help="a capsule, with its run and base if nothing else uses them")
        what.add_argument("--whole-project", action="store_true", help="everything that the project holds")
        parser.add_argument("--dry-run", action="store_true", help="show what would go, and erase nothing")
        parser.add_argument("--receipt", type=Path, metavar="FILE", help="also write the signed receipt here")

    def run(self, args: Namespace) -> None:
        subjects = args.subject and [line for given in args.subject for line in _lines_of(given)]

        def describe() -> Erasure:
            actor = self.operator(args.project)
            return services.describe(actor=actor, subjects=subjects, capsule=args.capsule, project=args.whole_project)

        if args.dry_run:
            self._dry_run(describe)
            return
        asked = describe()
        if args.receipt:
            outputs.require_free(args.receipt)
        if not args.yes:
            self._ask(asked)
        running.finish_outstanding()
        erasure = services.do_here(services.begin(asked), self._show)
        self.report(ErasureSerializer(erasure).data, *_receipt_lines(erasure.receipt))
        if args.receipt:
            with outputs.new_file(args.receipt) as file:
                file.write(json.dumps(erasure.receipt, indent=2).encode())

    def _dry_run(self, describe: Callable[[], Erasure]) -> None:
        try:
            self._report_preview(describe())
        except DatabaseError as error:
            if not is_disk_full(error):
                raise
            progress("The store's disk is full, so this preview is not kept.")
            # SQLite holds what a transaction changes in memory until it commits.
            with transaction.atomic(), transaction.atomic(using=KEYS):
                self._report_preview(describe())
                transaction.set_rollback(True)
                transaction.set_rollback(True, using=KEYS)

    def _report_preview(self, asked: Erasure) -> None:
        previewed = services.do_here(services.preview(asked), self._show)
        self.report(ErasureSerializer(previewed).data, *_preview_lines(previewed))

    def _ask(self, asked: Erasure) -> None:
        if not sys.stdin.isatty():
            raise Refusal(
                "This cannot be undone, and there is no terminal to ask on. Look with --dry-run, then pass --yes.",
                code="confirmation_required",
            )
        progress("\n".join(_preview_lines(services.do_here(services.preview(asked), self._show))))
        progress(f"This cannot be undone. To confirm, type {services.what_to_type(asked)}:")
        services.require_typed(asked, sys.stdin.readline())

    def _show(self, stage: str, done: int, of: int) -> None:
        if stage != self.stage:
            progress(f"{stage.replace('_', ' ').capitalize()}…")
        self.stage = stage


def _lines_of(given: str) -> list[str]:
    if given != "-":
        return [given]
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise Refusal("Standard input is not UTF-8. Save the identifiers as UTF-8.", code="invalid_subject") from None


def _preview_lines(previewed: Erasure) -> list[str]:
    preview: Any = previewed.preview
    notes = {
        "pinned, or needed by a pin": preview["pinned"],
        "go only because they came from another of these": preview["by_lineage"],
        "also name other people, and go whole": preview["shared"],
        "cannot be searched, and so go": preview["unsearchable"],
        f"stay: {receipts.UNDECIDED}": preview["undecided"],
        f"stay: {receipts.LOOKALIKES}": preview["lookalikes"],
        "lack a key or a blob, and are held back until they can be searched": preview["held_back"],
        "keys with no row go too": preview["keys_without_rows"],
        "regression cases turn red": len(preview["regression_cases"]),
        "snapshots stop showing them": preview["snapshots"],
    }
    lines = [f"Would erase {preview['total']:,}:" if preview["total"] else "Nothing found."]
    lines += counted(labelled(preview["counts"]))
    if noted := [(note, count) for note, count in notes.items() if count]:
        lines += ["Note:", *counted(noted)]
    if alongside := previewed.seen_alongside:
        lines += ["Seen beside the subject (add any that are the same person):", *(f"  {each}" for each in alongside)]
    return lines


def _receipt_lines(receipt: Any) -> list[str]:
    return [
        f"Erasure {receipt['id']} finished.",
        *counted(labelled(receipt["counts"])),
        *(f"{each['type']}: {each['result']}" for each in receipt["identifiers"]),
        *(f"{each['store']}: {each['result']}" for each in receipt["stores"]),
        "What remains:",
        *(f"  {sentence}" for sentence in receipt["remains"]),
    ]
