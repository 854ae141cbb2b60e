"""Limits on input and on runs. Each is a setting: FAULTCAP_LIMIT_ and its name in capitals."""

import os

from faultcap.errors import Refusal

MIB = 1024 * 1024

DEFAULTS = {
    "upload_bytes": 512 * MIB,
    "report_bytes": 20 * MIB,
    "envelope_bytes": 128 * MIB,
    "document_bytes": 64 * MIB,
    "body_bytes": 16 * MIB,
    "log_bytes": 1 * MIB,
    "journal_bytes": 256 * MIB,
    "archive_bytes": 2048 * MIB,
    "imported_base_bytes": 32 * MIB,
    "depth": 100,
    "values": 2_000_000,
    "recording_values": 5_000_000,
    "entries": 250_000,
    "envelope_items": 1_000,
    "yaml_nodes": 5_000_000,
    "steps": 100_000,
    "table_rows": 500_000,
    "orders": 500,
    "repeats": 1_000,
    "run_seconds": 900,
    "cut_seconds": 3_600,
    "install_seconds": 1_800,
    "bundle_wait_seconds": 120,
    "expression_seconds": 10,
    "requests_per_minute": 60_000,
}


def setting(name: str) -> str:
    return f"FAULTCAP_LIMIT_{name.upper()}"


def limit(name: str) -> int:
    given = os.environ.get(setting(name))
    if given is None:
        return DEFAULTS[name]
    if not given.isdecimal():
        raise Refusal(f"{setting(name)} must be a whole number, such as {DEFAULTS[name]}.", code="invalid_setting")
    return int(given)
