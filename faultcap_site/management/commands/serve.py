"""Serve the pages and the API, with the workers and the scheduler."""

from argparse import ArgumentParser, Namespace

from django.conf import settings

from capsules.jobs.models import Job
from faultcap_site.environment import given
from faultcap_site.serving.server import serve
from projects.access.signing_in import owner, sign_in_link
from projects.commands import StoreCommand, positive


class Command(StoreCommand):
    makes_store = True

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="0 takes any free one (default: 8000)")
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
        parser.add_argument("--web-processes", type=positive, default=2, metavar="N")
        parser.add_argument("--concurrency", type=positive, metavar="N", help="how many runs at once")
        parser.add_argument("--no-worker", action="store_true", help="leave the jobs to `faultcap worker`")

    def run(self, args: Namespace) -> None:
        serve(
            args.host,
            args.port,
            ready=self.announce,
            web_processes=args.web_processes,
            queues=[] if args.no_worker else Job.Queue.values,
            concurrency=args.concurrency,
        )

    def announce(self) -> None:
        serving = f"Faultcap is serving at {settings.FAULTCAP_URL}"
        if given("FAULTCAP_DATABASE_URL") or given(
            "FAULTCAP_URL"
        ):  # A deployment's output goes to logs that many read.
            advice = "`faultcap user link` prints a sign-in link."
            self.report({"url": settings.FAULTCAP_URL, "sign_in_url": None}, serving, advice)
            return
        link = sign_in_link(owner())
        self.report({"url": settings.FAULTCAP_URL, "sign_in_url": link}, serving, f"Sign in (works once): {link}")
