"""The base of the commands that cron runs: 0 only when complete, 1 on a partial failure, 2 when nothing was tried."""

from typing import NoReturn

from faultcap.errors import Refusal
from projects import store
from projects.commands import StoreCommand
from projects.models import Project


class UpkeepCommand(StoreCommand):
    def refuse(self, refusal: Refusal) -> NoReturn:
        try:
            super().refuse(refusal)
        except SystemExit:
            raise SystemExit(1 if refusal.status >= 500 else 2) from None

    def projects(self, slug: str | None) -> list[Project]:
        return [self.operator(slug).project] if slug else list(Project.objects.order_by("slug"))


def open_for_repair() -> None:
    """Make or migrate the store without applying the erasure log, which needs the keys that are to be restored."""
    store.make_folders()
    store.migrate()


def held_back_lines(count: int) -> list[str]:
    remedy = "Restore a later key backup, or a snapshot that has their blobs."
    return [f"Held back, since an erasure cannot search them yet: {count:,}. {remedy}"] if count else []


def counted(counts: list[tuple[str, int]]) -> list[str]:
    return [f"  {count:>7,}  {label}" for label, count in counts]
