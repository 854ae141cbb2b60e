"""Do the store's jobs, without serving pages."""

from argparse import ArgumentParser, Namespace

from capsules.jobs.models import Job
from faultcap_site.serving.server import workers
from faultcap_site.serving.supervisor import supervise
from projects.commands import StoreCommand, positive


class Command(StoreCommand):
    makes_store = True

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("--queue", choices=Job.Queue.values, help="take only this queue (default: both)")
        parser.add_argument("--concurrency", type=positive, metavar="N", help="how many runs at once")

    def run(self, args: Namespace) -> None:
        queues = [args.queue] if args.queue else Job.Queue.values
        supervise(
            workers(queues, args.concurrency),
            ready=lambda: self.report({"queues": queues}, f"Working on: {', '.join(queues)}."),
        )
