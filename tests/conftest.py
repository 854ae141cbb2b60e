"""Sets Django up on a home folder that does not exist. Only a test that asks for `store` gets a database."""

import gc
import os
import signal
import tempfile
import uuid
from pathlib import Path

import django
import pytest

for name in [name for name in os.environ if name.startswith("FAULTCAP_") and not name.startswith("FAULTCAP_TEST_")]:
    del os.environ[name]
os.environ["FAULTCAP_HOME"] = str(Path(tempfile.gettempdir(), f"faultcap-unused-{uuid.uuid4().hex}"))
os.environ.setdefault("PIP_COMPILE", "0")  # Compiling takes half of each install, and most of it is never imported.
os.environ["DJANGO_SETTINGS_MODULE"] = "faultcap_site.settings"
if os.environ.get("FAULTCAP_TEST_DATABASE") == "postgres":  # Each test fills in the port and the names.
    os.environ["FAULTCAP_DATABASE_URL"] = "postgresql://faultcap@127.0.0.1:1/unused"
    os.environ["FAULTCAP_KEYS_DATABASE_URL"] = "postgresql://faultcap@127.0.0.1:1/unused_keys"

gc.set_threshold(50_000)  # At the default, a tenth of the suite's time goes on collecting.

from django.conf import settings  # noqa: E402

settings.SECRET_KEY = "for tests only"
settings.WHITENOISE_AUTOREFRESH = True  # Otherwise every new test client lists all the static files.
settings.CELERY_BROKER_URL = "memory://localhost"
settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
django.setup()
pytest.register_assert_rewrite("tests.support")

from tests.support.browser import browse, chromium, site_url  # noqa: E402, F401
from tests.support.runs import chat_target  # noqa: E402, F401
from tests.support.services import postgresql  # noqa: E402, F401
from tests.support.serving import serve, start  # noqa: E402, F401
from tests.support.store import *  # noqa: E402, F403

# What rests on locks, transactions, plain SQL or column types. Elsewhere, mark a test `both_databases` by hand.
ON_BOTH_DATABASES = tuple(
    f"tests/{prefix}"
    for prefix in (
        *("anomalies/", "ledger/", "lifecycle/", "vault/", "corpus/test_corpus", "fixtures/test_pausing"),
        *("reliability/test_bad_input", "reliability/test_retries", "workflow/test_members"),
        *("site/test_access", "site/test_api_conventions", "site/test_broker", "site/test_jobs", "site/test_runs"),
    )
)


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and so would every process that a test means to interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "store: uses the store; set by itself")
    config.addinivalue_line("markers", "both_databases: can differ on PostgreSQL; see ON_BOTH_DATABASES")
    config.addinivalue_line("markers", "sqlite_only: is about SQLite's own files")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "no_store" in item.fixturenames:
            item.add_marker("store")
            if item.nodeid.startswith(ON_BOTH_DATABASES):
                item.add_marker("both_databases")
        if item.get_closest_marker("sqlite_only") and "FAULTCAP_DATABASE_URL" in os.environ:
            item.add_marker(pytest.mark.skip(reason="is about SQLite's own files"))
