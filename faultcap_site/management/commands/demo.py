"""Take the bundled examples from a report or a recording to a regression gate, then serve them."""

from argparse import ArgumentParser, Namespace

from django.conf import settings

from faultcap.terminal import progress, say
from faultcap_site.demo import PROJECT, Demo
from faultcap_site.serving.server import serve
from projects.access.signing_in import owner, sign_in_link
from projects.commands import StoreCommand


class Command(StoreCommand):
    makes_store = True

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("--no-serve", action="store_true", help="stop once the story is told")
        parser.add_argument("--port", type=int, default=8000, help="0 takes any free one (default: 8000)")

    def run(self, args: Namespace) -> None:
        show = progress if self.as_json else say
        show(f"Running the examples, with the store in {settings.FAULTCAP_HOME}")
        demo, scenes = Demo(), []
        for scene in demo.scenes():
            show(f"  {scene.name:<11}{scene.what}")
            scenes.append(scene)
        document = {"project": PROJECT, "outcomes": demo.outcomes, "scenes": scenes}

        def announce() -> None:
            link = sign_in_link(owner(), next_path=f"/p/{PROJECT}/")
            serving = f"\nFaultcap is serving at {settings.FAULTCAP_URL} until Ctrl-C"
            addresses = {"url": settings.FAULTCAP_URL, "sign_in_url": link}
            self.report(document | addresses, serving, f"Sign in (works once): {link}")

        if args.no_serve:
            self.report(document, "\n`faultcap serve` shows all this in the browser.")
        else:
            serve(port=args.port, ready=announce)
