"""Turns the FAULTCAP_ variables into Django's and Celery's settings: embedded by default, scaled by URL."""

import hmac
import os
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import environ

from faultcap.errors import Refusal
from projects.home import secret_file

# None of these writes, so a connection opens on a full disk too.
SQLITE_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON")


def given(name: str) -> str | None:
    return os.environ.get(name) or None


def invalid(name: str, wanted: str) -> Refusal:
    return Refusal(f"{name} must be {wanted}.", code="invalid_setting")


def whole_number(name: str, default: int) -> int:
    text = given(name) or str(default)
    if not text.isdecimal():
        raise invalid(name, f"a whole number, such as {default}")
    return int(text)


def switch(name: str) -> bool:
    text = (given(name) or "false").lower()
    if text not in ("true", "1", "yes", "false", "0", "no"):
        raise invalid(name, "true or false")
    return text in ("true", "1", "yes")


def require_scaled(name: str, module: str) -> None:
    if find_spec(module) is None:
        how = 'In a clone of Faultcap, run pip install ".[scaled]".'
        raise Refusal(f"{name} needs more packages. {how}", code="invalid_setting")


def address_file(home: Path) -> Path:
    """Where the server notes its address, for the links that other commands print."""
    return home / "address"


def public_url(home: Path) -> str:
    noted = ""
    with suppress(OSError):
        noted = address_file(home).read_text().strip()
    url = (given("FAULTCAP_URL") or noted or "http://127.0.0.1:8000").rstrip("/").lower()
    if not re.fullmatch(r"https?://[\w.\[\]:-]+", url):
        raise invalid("FAULTCAP_URL", "an address with no path, such as https://faultcap.example.com")
    return url


def log_level() -> str:
    level = (given("FAULTCAP_LOG_LEVEL") or "warning").upper()
    if level not in ("INFO", "WARNING", "ERROR"):
        raise invalid("FAULTCAP_LOG_LEVEL", "info, warning or error")
    return level


def database(name: str, embedded: Path) -> dict[str, Any]:
    kept_open = {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}
    url = given(name)
    if url is None:
        return kept_open | {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": str(embedded),
            "OPTIONS": {
                # A deferred transaction that goes on to write fails at once when another writer got there first.
                "transaction_mode": "IMMEDIATE",
                "timeout": 60,
                "init_command": "; ".join(f"PRAGMA {pragma}" for pragma in SQLITE_PRAGMAS),
            },
        }
    if urlsplit(url).scheme not in ("postgres", "postgresql"):
        raise invalid(name, "a PostgreSQL URL, such as postgresql://user:password@host/name")
    if given("FAULTCAP_KEYS_DATABASE_URL") == given("FAULTCAP_DATABASE_URL"):
        raise invalid(
            "FAULTCAP_KEYS_DATABASE_URL", "a database of its own, so that no backup of the main one holds keys"
        )
    return {**environ.Env.db_url_config(url), **kept_open}


def blob_storage(embedded: Path) -> dict[str, Any]:
    url = urlsplit(given("FAULTCAP_BLOB_URL") or embedded.as_uri())
    if url.scheme == "file":
        return {
            "BACKEND": "capsules.vault.blobs.storage.DurableFiles",
            "OPTIONS": {
                "location": unquote(url.path),
                "file_permissions_mode": 0o600,
                "directory_permissions_mode": 0o700,
            },
        }
    options = dict(parse_qsl(url.query))
    if url.scheme != "s3" or not url.netloc or options.keys() - {"endpoint_url", "region_name", "addressing_style"}:
        raise invalid(
            "FAULTCAP_BLOB_URL", "s3://BUCKET/PREFIX (with ?endpoint_url=URL if not on AWS) or file:///FOLDER"
        )
    require_scaled("FAULTCAP_BLOB_URL", "storages")
    return {
        "BACKEND": "capsules.vault.blobs.s3.S3Blobs",
        "OPTIONS": {"bucket_name": url.netloc, "location": url.path.strip("/"), **options},
    }


def broker(embedded: Path) -> tuple[str, dict[str, Any]]:
    if url := given("FAULTCAP_BROKER_URL"):
        if urlsplit(url).scheme not in ("redis", "rediss"):
            raise invalid("FAULTCAP_BROKER_URL", "a Redis URL, such as redis://host:6379/0")
        require_scaled("FAULTCAP_BROKER_URL", "redis")
        return _checking_certificates(url), {"socket_connect_timeout": 2, "socket_timeout": 10}
    folders = {"data_folder_in": embedded, "data_folder_out": embedded, "control_folder": embedded / "control"}
    return "filesystem://localhost", {"polling_interval": 0.05} | {name: str(path) for name, path in folders.items()}


def _checking_certificates(url: str) -> str:
    """Kombu checks no certificate unless the URL tells it to."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    options = {"ssl_cert_reqs": "required"} | dict(parse_qsl(parts.query))
    if options["ssl_cert_reqs"] not in ("required", "CERT_REQUIRED", "optional", "CERT_OPTIONAL", "none", "CERT_NONE"):
        raise invalid("ssl_cert_reqs in FAULTCAP_BROKER_URL", "required or none")
    if not options["ssl_cert_reqs"].lower().endswith("none"):
        options.setdefault("ssl_check_hostname", "true")
    return parts._replace(query=urlencode(options)).geturl()


def secret_key(home: Path) -> str:
    """Processes that share no disk agree on it by deriving it from the root key."""
    if root_key := given("FAULTCAP_ROOT_KEY"):
        return hmac.new(root_key.encode(), b"sessions", "sha256").hexdigest()
    return secret_file(home / "secret-key")


def oidc_providers() -> dict[str, Any]:
    issuer = given("FAULTCAP_OIDC_ISSUER")
    if issuer is None:
        return {}
    if not re.match(r"https?://[^/]", issuer):
        raise invalid("FAULTCAP_OIDC_ISSUER", "an address, such as https://login.example.com/realms/staff")
    if not given("FAULTCAP_OIDC_CLIENT_ID"):
        raise invalid("FAULTCAP_OIDC_CLIENT_ID", "set together with FAULTCAP_OIDC_ISSUER")
    provider = {
        "provider_id": "company",
        "name": given("FAULTCAP_OIDC_NAME") or "your company account",
        "client_id": given("FAULTCAP_OIDC_CLIENT_ID"),
        "secret": given("FAULTCAP_OIDC_CLIENT_SECRET") or "",
        "settings": {"server_url": issuer.rstrip("/"), "oauth_pkce_enabled": True},
    }
    return {"openid_connect": {"APPS": [provider]}}
