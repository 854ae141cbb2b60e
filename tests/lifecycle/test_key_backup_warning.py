import json
import subprocess
import sys
from pathlib import Path

from django.urls import reverse

from capsules.lifecycle.backups import keybackups
from tests.lifecycle.support import snapshot
from tests.support.store import signed_in


def test_the_page_and_doctor_warn_while_the_key_backup_is_older_than_the_snapshot(admin, tmp_path):
    def warnings():
        page = signed_in(admin).get(reverse("snapshots", args=["shop"])).text
        doctor = subprocess.run([Path(sys.executable).with_name("faultcap"), "doctor", "--json"], capture_output=True)
        [check] = [check for check in json.loads(doctor.stdout)["checks"] if check["name"] == "key backup"]
        return "older than the newest snapshot" in page, check["state"]

    keybackups.back_up(tmp_path / "before")
    snapshot(tmp_path)
    assert warnings() == (True, "limited")

    keybackups.back_up(tmp_path / "after")
    assert warnings() == (False, "ok")
