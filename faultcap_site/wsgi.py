"""The WSGI application, for a server other than `faultcap serve`."""

import os

from django.core.wsgi import get_wsgi_application

os.environ["DJANGO_SETTINGS_MODULE"] = "faultcap_site.settings"
application = get_wsgi_application()

from projects.store import open_store  # noqa: E402 - needs the apps, which the line above loads

open_store(create=True)
