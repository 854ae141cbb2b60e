"""Check the ledger, every sealed payload and the erasure log, and name the first thing that is wrong."""

from argparse import ArgumentParser, Namespace

from capsules.audit import verifying
from capsules.lifecycle.commands import UpkeepCommand


class Command(UpkeepCommand):
    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", help="one project (default: all)")
        parser.add_argument("--deep", action="store_true", help="also judge every stored run again from its journal")

    def run(self, args: Namespace) -> int:
        log = verifying.check_erasure_log()
        reports = [
            verifying.verify(project, deep=args.deep, erasure_log=log) for project in self.projects(args.project)
        ]
        verdicts = {report.verdict for report in reports}
        verdict = "broken" if "broken" in verdicts else "intact" if "intact" in verdicts else "nothing_verified"
        lines = [line for report in reports for line in _lines(report)]
        document = {"verdict": verdict, "intact": verdict == "intact", "projects": reports}
        self.report(document, *lines or ["Nothing verified: the store has no projects."])
        return 0 if verdict == "intact" else 1


def _lines(report: verifying.Report) -> list[str]:
    lines = [f"{report.project}: {report.verdict.replace('_', ' ')}"]
    checks = {"ledger entries": report.chain, "payloads": report.payloads, "erasure log entries": report.erasure_log}
    for what, check in checks.items():
        lines.append(f"  {what}: {check.checked:,} checked" + (f". {check.problem}" if check.problem else ""))
    lines += [
        f"  restored at entry {restore.seq}: back to entry {restore.restored_seq}, from {restore.abandoned_seq}"
        for restore in report.restores
    ]
    if replay := report.replay:
        lines += [f"  replay: {replay.summary}", *(f"    {bound}" for bound in replay.bounds)]
    return lines
