import os
import subprocess
import sys
from pathlib import Path

import pytest
from django.db import connections

from capsules import vault
from tests.lifecycle.support import assert_intact, kinds_holding, restore

ON_A_FULL_DISK = """
mount -t tmpfs -o size=8m small "$FAULTCAP_HOME" || exit 77
cp -a "$1"/. "$FAULTCAP_HOME"
cat /dev/zero > "$FAULTCAP_HOME/filler"
set -e
faultcap snapshot --out snapshot
faultcap keys backup --out keys
faultcap verify
faultcap erase --project shop --subject ann@example.test --dry-run
faultcap token create --project shop --role admin --json || true
"""


@pytest.mark.sqlite_only
def test_a_store_on_a_full_disk_is_backed_up_verified_and_previewed(project, store, tmp_path):
    vault.seal(project, "note", {"email": "ann@example.test", "user_id": 4812})
    connections.close_all()
    (tmp_path / "small").mkdir()
    variables = {
        "FAULTCAP_HOME": str(tmp_path / "small"),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }

    script = ["unshare", "--map-root-user", "--mount", "sh", "-c", ON_A_FULL_DISK, "sh", store]
    done = subprocess.run(script, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)

    if done.returncode == 77 or done.stderr.startswith("unshare"):
        pytest.skip("This machine lets no test mount a small disk.")
    assert done.returncode == 0, done.stderr
    for said in ("shop: intact", "Would erase 1:", "user_id:4812", '"disk_full"'):
        assert said in done.stdout
    assert done.stderr.count("not in its catalog") == 2
    restore(tmp_path / "snapshot")
    assert kinds_holding("ann@example.test") == {"note"}
    assert_intact(project)
