"""The WSGI application, for a server other than `faultcap serve`."""

import os

import django
from django.core.handlers.wsgi import WSGIHandler

os.environ["DJANGO_SETTINGS_MODULE"] = "faultcap_site.settings"
django.setup(set_prefix=False)

from faultcap_site.serving.supervisor import prepare  # noqa: E402 - these need the apps, which are loaded above
from projects.store import open_store  # noqa: E402

open_store(create=True)
prepare()
application = WSGIHandler()
