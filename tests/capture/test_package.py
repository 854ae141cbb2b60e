"""The middleware, installed alone beside an older Django."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import faultcap.capture.asgi
import faultcap.capture.wsgi
import faultcap_capture.asgi
import faultcap_capture.wsgi

APPLICATION = """
import gzip, io, json, sys
from importlib.metadata import distributions
from wsgiref.util import setup_testing_defaults
import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import path
import faultcap_capture.asgi
from faultcap_capture.wsgi import Capture

def pay(request):
    request.body
    raise ValueError("insert into users (name, password) values ('ann', 'sql-horse-battery')")

urlpatterns = [path("pay", pay)]
settings.configure(ROOT_URLCONF="__main__", ALLOWED_HOSTS=["*"], DEBUG_PROPAGATE_EXCEPTIONS=True)
app = Capture(get_wsgi_application(), url=sys.argv[1], token=sys.argv[2], timeout=120)
personal = {"iban": "DE89370400440532013000", "note": "call 020 7946 0958"}
body = gzip.compress(json.dumps({"password": "correct-horse-battery", **personal}).encode())
environ = {"REQUEST_METHOD": "POST", "PATH_INFO": "/pay", "wsgi.input": io.BytesIO(body)}
environ |= {"CONTENT_LENGTH": str(len(body)), "HTTP_CONTENT_ENCODING": "gzip", "CONTENT_TYPE": "application/json"}
setup_testing_defaults(environ)
sent, deliver = [], app.reporter._deliver
app.reporter._deliver = lambda report, dropped: (sent.append(repr(report)), deliver(report, dropped))
try:
    app(environ, None)
except ValueError:
    app.reporter.flush(120)
print(json.dumps({"django": django.__version__, "sent": sent, "installed": [d.name.lower() for d in distributions()]}))
"""


def test_the_released_names_are_the_same_classes():
    assert faultcap.capture.wsgi.Capture is faultcap_capture.wsgi.Capture
    assert faultcap.capture.asgi.Capture is faultcap_capture.asgi.Capture


@pytest.mark.thirdparty
def test_it_installs_beside_django_4_2_and_reports_without_secrets(api, site_url, tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "-q", "--no-compile", "django>=4.2,<4.3", Path(__file__).parents[2] / "capture")

    said = json.loads(run(python, "-I", "-c", APPLICATION, f"{site_url}/api/v1/projects/shop", api("reporter").token))

    assert said["django"].startswith("4.2.")
    others = set(said["installed"]) - {"django", "asgiref", "sqlparse", "faultcap-capture"}
    assert others == {"brotli", "msgspec", "sqlglot", "urllib3", "zstandard"}
    [report] = said["sent"]
    assert ("DE89370400440532013000" in report, "horse-battery" in report) == (True, False)
    [anomaly] = api().get("anomalies").json()["results"]
    assert anomaly["title"].startswith("POST /pay answered 500: ValueError: insert into users")
