from uuid import UUID

from django.http import StreamingHttpResponse

from capsules import vault
from investigations.anomalies import importing
from projects.models import Actor


def raw_download(import_id: UUID, actor: Actor) -> StreamingHttpResponse:
    raw = importing.open_raw(import_id, actor=actor)
    headers = {"Content-Disposition": f'attachment; filename="upload-{import_id}"', "Content-Length": str(raw.size)}
    return StreamingHttpResponse(vault.stream(raw), content_type="application/octet-stream", headers=headers)
