"""Write a target and a first recipe for the project in this folder."""

import argparse
import shlex
from pathlib import Path

from faultcap.errors import Refusal
from faultcap.terminal import print_json, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="where to write them (default: here)")
    parser.add_argument("--start", metavar="COMMAND", help="how the server starts, such as './server --port $PORT'")


def main(args: argparse.Namespace) -> int:
    from faultcap.starter.files import BUILD, RECIPE, target_text
    from faultcap.starter.kinds import recognise

    target, recipe = args.out / "target.yaml", args.out / "recipe.yaml"
    for path in (target, recipe):
        if path.exists():
            raise Refusal(f"{path} already exists. Give --out another folder, or remove it.", code="already_exists")
    project = recognise(Path.cwd(), args.start)
    text = target_text(project, Path.cwd(), args.out.resolve())
    args.out.mkdir(parents=True, exist_ok=True)
    target.write_text(text, encoding="utf-8")
    recipe.write_text(RECIPE, encoding="utf-8")
    command = shlex.join(["faultcap", "run", str(recipe), "--target", str(target), "--build", BUILD])
    if args.json:
        print_json({"kind": project.kind, "target": str(target), "recipe": str(recipe), "next": command})
    else:
        say(f"Wrote {target} and {recipe} for {project.kind}.")
        say(f"{project.advice}\n\nTry it:\n  {command}")
    return 0
