"""Writes the sample store and bundle of today's format: `python -m tests.compatibility.make`.

Once a format is released its folder is never written again: raise FORMAT, and keep the earlier folders.
The keys in the sample are made for it and protect nothing.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import django

FORMAT = 1
HERE = Path(__file__).resolve().parent
LARGEST = 500_000


def main() -> None:
    # Journals name their workspace, so the sample is made in a folder that says nothing of this machine.
    with tempfile.TemporaryDirectory(prefix="faultcap-sample-", dir="/tmp") as name:
        folder = Path(name)
        for variable in [variable for variable in os.environ if variable.startswith("FAULTCAP_")]:
            del os.environ[variable]
        os.environ |= {"FAULTCAP_HOME": str(folder / "home"), "FAULTCAP_CACHE": str(folder / "cache")}
        os.environ["DJANGO_SETTINGS_MODULE"] = "faultcap_site.settings"
        django.setup()
        write(folder, HERE / f"format-{FORMAT}")


def write(folder: Path, out: Path) -> None:
    from django.conf import settings
    from django.db import connections

    from capsules.lifecycle.backups import keybackups, snapshots
    from capsules.vault.kinds import KINDS
    from capsules.vault.models import Sealed
    from projects.actors.members import ensure_project
    from projects.store import open_store
    from tests.compatibility.contents import digests
    from tests.lifecycle.support import kinds_holding
    from tests.site.test_every_url import API, PAGES
    from tests.support.routes import readable, real_ids
    from tests.support.store import signed_in
    from tests.support.story import Story

    settings.ALLOWED_HOSTS.append("testserver")
    open_store(create=True)
    story = Story(ensure_project("shop"), folder).tell()
    keybackups.back_up(folder / "keys.backup")
    snapshots.take(folder / "store.snapshot")
    if missing := set(KINDS) - set(Sealed.objects.values_list("kind", flat=True)):
        sys.exit(f"tests/support/story.py stores nothing of these kinds: {', '.join(sorted(missing))}")
    if kinds := kinds_holding(str(HERE.parents[1]), sys.prefix, f"{Path.home()}/"):
        sys.exit(f"These hold a path of this machine: {', '.join(sorted(kinds))}")

    ids, clients = real_ids(story.client), {API: story.client, PAGES: signed_in(story.member)}
    opened = [url for at, client in clients.items() for url in readable(at, ids) if client.get(url).status_code == 200]
    expected = {"token": story.client.token, "opens": opened, "payloads": digests()}
    backups = out.with_name(f"{out.name}-backups")
    shutil.rmtree(backups, ignore_errors=True)
    snapshots.take(backups / "store.snapshot")
    keybackups.back_up(backups / "keys.backup")
    shutil.copy(folder / "home" / "root.key", backups)
    connections.close_all()

    out.mkdir(exist_ok=True)
    (out / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    (out / "capsule.zip").write_bytes(story.bundle)
    with tarfile.open(out / "home.tar.xz", "w:xz") as archive:
        archive.add(folder / "home", ".", filter=kept)
    size = sum(file.stat().st_size for file in out.iterdir())
    print(f"Wrote {out}: {size:,} bytes.")
    if size > LARGEST:
        sys.exit(f"That is more than {LARGEST:,}. Shorten the story.")


def kept(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if member.name.startswith(("./scratch", "./broker")):
        return None
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


if __name__ == "__main__":
    main()
