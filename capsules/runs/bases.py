"""The runner's bases, sealed. Any worker can start from a base that another made."""

from collections.abc import Mapping
from contextlib import suppress

import msgspec

from capsules import vault
from capsules.jobs import Attempt
from capsules.runs import extensions
from capsules.runs.models import StoredBase
from capsules.vault.models import Sealed
from faultcap import seam
from faultcap.runner.bases import Base
from projects.models import Project, ProjectQuerySet


class SealedBases:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._project = attempt.project
        self._imported: dict[str, Sealed] = {}

    def get(self, key: str) -> Base | None:
        found = _live(self._project).filter(key=_keyed(self._project, key), reusable_until__gt=seam.now())
        if stored := found.select_related("content", "details").order_by("created_at").last():
            with suppress(vault.Gone):
                base = vault.unseal(stored.details, Base)
                return msgspec.structs.replace(base, files=vault.unseal(stored.content, bytes))
        return None

    def put(self, base: Base) -> None:
        project = self._project
        origin = [self._imported[base.imported_base]] if base.imported_base else []
        with self._attempt.commit():
            # The archive is sealed as it is, so that an erasure can search the files in it.
            content = vault.seal(project, "base", base.files, derived_from=origin, needs=origin)
            StoredBase.objects.create(
                project=project,
                key=_keyed(project, base.key),
                version=_keyed(project, base.version),
                content=content,
                details=vault.seal(project, "base_details", msgspec.structs.replace(base, files=b""), part_of=content),
                reusable_until=base.expires_at if base.reusable else None,
            )

    def imported_files(self, imported_id: str) -> Mapping[str, bytes]:
        self._imported[imported_id], files = extensions.imported_base(self._attempt, imported_id)
        return files


def base_with_version(project: Project, version: str | None) -> StoredBase | None:
    return _live(project).filter(version=_keyed(project, version)).first() if version else None


def _live(project: Project) -> ProjectQuerySet[StoredBase]:
    return StoredBase.objects.filter(project=project, content__state="live")


def _keyed(project: Project, digest: str) -> str:
    return vault.keyed_digest(project, "base", digest)
