import subprocess
import sys

from faultcap_site.entry import APPS
from faultcap_site.urls import FEATURES
from tests.support.engine import ROOT


def modules_named(*names):
    found = (path for app in APPS for name in names for path in (ROOT / app).glob(f"*/**/{name}.py"))
    return {".".join(path.relative_to(ROOT).with_suffix("").parts) for path in found}


def test_no_feature_is_left_out_of_its_app():
    script = "import django, sys; django.setup(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True)

    assert modules_named("models", "hooks", "admin") - set(loaded.stdout.split()) == set()
    assert modules_named("urls") == {feature.__name__ for feature in FEATURES}
