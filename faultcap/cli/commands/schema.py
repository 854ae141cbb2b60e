"""Print the JSON Schema of a kind of file, for an editor to check and complete it."""

import argparse
import pkgutil
from typing import Any

from faultcap.terminal import print_json

TYPES = {
    "target": "faultcap.spec.target:Target",
    "recipe": "faultcap.spec.recipe:Recipe",
    "fixtures": "faultcap.spec.fixtures:FixturesFile",
    "policy": "faultcap.spec.policy:Policy",
    "case": "faultcap.gate.cases:Facts",
    "lock": "faultcap.gate.folder:Lock",
    "result": "faultcap.spec.result:Result",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=TYPES)


def schema_of(kind: str) -> dict[str, Any]:
    import msgspec

    schema = msgspec.json.schema(pkgutil.resolve_name(TYPES[kind]))
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def main(args: argparse.Namespace) -> int:
    print_json(schema_of(args.kind))
    return 0
