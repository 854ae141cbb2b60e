"""Destroy what is past its retention period, and give the disk space back."""

import sys
from argparse import ArgumentParser, Namespace

from capsules.lifecycle.commands import UpkeepCommand, counted
from capsules.lifecycle.erasure.running import finish_outstanding
from capsules.lifecycle.retention import expiring, policies
from capsules.vault.kinds import labelled
from capsules.vault.removals import sweeping
from faultcap.terminal import confirm
from projects.models import Project


class Command(UpkeepCommand):
    destroys = True

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", help="one project (default: all)")
        parser.add_argument("--dry-run", action="store_true", help="count what would expire, and change nothing")

    def run(self, args: Namespace) -> None:
        projects = self.projects(args.project)
        counts = _due(projects) if args.dry_run else self._apply(projects, args.yes)
        totals = {slug: sum(by_kind.values()) for slug, by_kind in counts.items()}
        verb = "would expire" if args.dry_run else "expired"
        lines = [
            line
            for slug, by_kind in counts.items()
            for line in (
                f"{slug}: {format(totals[slug], ',') if by_kind else 'nothing'} {verb}",
                *counted(labelled(by_kind)),
            )
        ]
        self.report({"dry_run": args.dry_run, "total": sum(totals.values()), "projects": counts}, *lines)

    def _apply(self, projects: list[Project], yes: bool) -> dict[str, dict[str, int]]:
        # Under cron there is no one to ask, and the policy is the consent.
        if sys.stdin.isatty() and not yes and (due := sum(sum(counts.values()) for counts in _due(projects).values())):
            confirm(f"Destroy the {due:,} things that are past their retention period?", yes)
        finish_outstanding()
        expired = {project.slug: expiring.apply(project) for project in projects}
        sweeping.sweep()
        expiring.give_space_back()
        return expired


def _due(projects: list[Project]) -> dict[str, dict[str, int]]:
    return {project.slug: expiring.plan(policies.current(project)).counts for project in projects}
