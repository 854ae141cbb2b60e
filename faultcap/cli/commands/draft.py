"""Turn a recording, or an error report's request, into a sanitized recipe."""

import argparse
from pathlib import Path

from faultcap.cli.outputs import reserve
from faultcap.errors import InvalidFile, Refusal
from faultcap.terminal import print_json, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a HAR, a VCR cassette, a Keploy test, a Sentry event or a trace")
    parser.add_argument("--out", type=Path, required=True, metavar="RECIPE", help="where to write the recipe")
    parser.add_argument("--seed", metavar="NAME", help="the target's seed that makes what the recording began with")
    parser.add_argument(
        "--with", dest="arguments", action="append", default=[], metavar="NAME=VALUE", help="an argument of that seed"
    )
    parser.add_argument("--target", type=Path, help="the target, to look up its seeds and dependencies")
    parser.add_argument("--host", help="the recorded host that is the target, if not the busiest one")
    parser.add_argument("--rules", type=Path, metavar="FILE", help="privacy rules to add to the built-in ones")


def main(args: argparse.Namespace) -> int:
    from faultcap.drafting.drafting import draft
    from faultcap.drafting.reports import draft_report, report_in
    from faultcap.importers.reading import read_file
    from faultcap.judge.timeline import counted
    from faultcap.privacy.policy import Policy, check_policy
    from faultcap.privacy.recordings import sanitize_recording
    from faultcap.privacy.sanitizer import Sanitizer
    from faultcap.spec.files import documents
    from faultcap.spec.loading import load_target
    from faultcap.spec.recipe import flatten

    reserve(args.out, [args.file, args.target, args.rules])
    target = load_target(args.target).target if args.target else None
    sanitizer = Sanitizer.throwaway(documents.load(args.rules, Policy, check_policy) if args.rules else Policy())
    imported = read_file(args.file)
    if not all("=" in pair for pair in args.arguments):
        raise Refusal("--with takes NAME=VALUE, such as user=12.", code="bad_usage")
    arguments = dict(pair.split("=", 1) for pair in args.arguments)
    if imported.recording:
        recording = sanitize_recording(sanitizer, imported.recording)
        made = draft(recording, target=target, seed=args.seed, host=args.host, arguments=arguments)
    elif imported.traces or imported.format == "sentry":
        made = draft_report(report_in(imported, arguments), sanitizer, target=target, seed=args.seed)
    else:
        problem = f"it is a {imported.format} file, which holds no requests. Give a recording, an event or a trace."
        raise InvalidFile(str(args.file), problem)
    args.out.write_text(made.text, encoding="utf-8")

    recipe, warnings = made.recipe, [*imported.warnings, *made.warnings]
    steps = len(list(flatten(recipe.steps)))
    if args.json:
        counts = {"steps": steps, "principals": list(recipe.principals), "assertions": len(recipe.assertions)}
        notes = {"needs": recipe.needs, "guesses": made.guesses, "warnings": warnings}
        print_json({"recipe": str(args.out), **counts, **notes, "policy": sanitizer.report.policy})
        return 0
    say(f"Wrote {args.out}: {counted(steps, 'step')}, {counted(len(recipe.assertions), 'assertion')}.")
    needs = [need if isinstance(need, str) else f"{need.name}: {need.reason}" for need in recipe.needs]
    for heading, lines in (("Guessed", made.guesses), ("Warnings", warnings), ("Needed before it can run", needs)):
        if lines:
            say("\n".join(["", f"{heading}:", *(f"  - {line}" for line in lines)]))
    return 0
