"""Check an erasure receipt's signature, without the store."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from faultcap.errors import InvalidFile
from faultcap.terminal import print_json, say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the receipt, or the JSON of `faultcap erase` or of the API")
    parser.add_argument("--key", required=True, help="the store's public key, from `faultcap keys show`")


def main(args: Namespace) -> int:
    from faultcap.signatures import receipt_holds

    receipt = _read(args.file)
    valid = receipt_holds(args.key.strip(), receipt)
    if args.json:
        print_json({"valid": valid, "receipt": receipt if valid else None})
    elif valid:
        say(f"Valid: erasure {receipt['id']} in {receipt['project']} finished at {receipt['finished_at']}.")
    elif receipt.get("public_key") != args.key.strip():
        say("Not valid: the receipt names another key than the one given.")
    else:
        say("Not valid: the receipt was changed after it was signed.")
    return 0 if valid else 1


def _read(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InvalidFile(str(path), f"it cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidFile(
            str(path), "it is not JSON. Download the receipt again.", getattr(error, "lineno", None)
        ) from None
    receipt = document.get("receipt", document) if isinstance(document, dict) else None
    if not isinstance(receipt, dict) or "signature" not in receipt:
        raise InvalidFile(str(path), "it holds no signed receipt. An erasure has one once it has finished.")
    return receipt
