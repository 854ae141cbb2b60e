"""Sets Django up on a home folder that does not exist. Only a test that asks for `store` gets a database."""

import os
import tempfile
import uuid
from pathlib import Path

import django
import pytest

for name in [name for name in os.environ if name.startswith("FAULTCAP_") and not name.startswith("FAULTCAP_TEST_")]:
    del os.environ[name]
os.environ["FAULTCAP_HOME"] = str(Path(tempfile.gettempdir(), f"faultcap-unused-{uuid.uuid4().hex}"))
os.environ["DJANGO_SETTINGS_MODULE"] = "faultcap_site.settings"

from django.conf import settings  # noqa: E402

settings.SECRET_KEY = "for tests only"
settings.CELERY_BROKER_URL = "memory://localhost"
settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
django.setup()
pytest.register_assert_rewrite("tests.support")

from tests.support.browser import browse, chromium, site_url  # noqa: E402, F401
from tests.support.runs import chat_target  # noqa: E402, F401
from tests.support.serving import serve, start  # noqa: E402, F401
from tests.support.store import *  # noqa: E402, F403
