"""The runner's bases, sealed. Any worker can start from a base that another made."""

from collections.abc import Mapping
from contextlib import suppress

import msgspec

from capsules import vault
from capsules.jobs import Attempt
from capsules.runs.models import StoredBase
from capsules.runs.runs import base_digest, live_bases
from capsules.vault.models import Sealed
from faultcap import seam
from faultcap.runner.state.bases import Base
from investigations.bases.services import files_for_run


class SealedBases:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._project = attempt.project
        self._imported: dict[str, Sealed] = {}

    def get(self, key: str) -> Base | None:
        found = live_bases(self._project).filter(key=base_digest(self._project, key), reusable_until__gt=seam.now())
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
                key=base_digest(project, base.key),
                version=base_digest(project, base.version),
                content=content,
                details=vault.seal(project, "base_details", msgspec.structs.replace(base, files=b""), part_of=content),
                reusable_until=base.expires_at if base.reusable else None,
            )

    def imported_files(self, imported_id: str) -> Mapping[str, bytes]:
        self._imported[imported_id], files = files_for_run(self._attempt, imported_id)
        return files
