"""Blobs in S3, whose failures read as an outage and never as a missing blob."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.core.files import File
from storages.backends.s3 import S3Storage

from faultcap.limits import MIB
from projects.errors import Unavailable

logger = logging.getLogger(__name__)
READ_SECONDS = 10


@contextmanager
def _outage_refused() -> Iterator[None]:
    try:
        yield
    except (ClientError, BotoCoreError, Boto3Error) as error:
        logger.exception("Blob storage is unavailable.")
        cause = error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else type(error).__name__
        raise Unavailable(
            f"The store's blob storage failed ({cause}). Try again shortly, or have FAULTCAP_BLOB_URL checked."
        ) from error


class S3Blobs(S3Storage):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_memory_size=4 * MIB, transfer_config=TransferConfig(num_download_attempts=2), **options)
        # By default a request waits 5 minutes for a server that hangs, and holds its locks meanwhile.
        config = Config(
            connect_timeout=3, read_timeout=READ_SECONDS, retries={"mode": "standard", "total_max_attempts": 2}
        )
        if self.endpoint_url:
            # Many other stores reject boto3's default CRC trailers, or keep them as part of the object.
            needed = Config(request_checksum_calculation="when_required", response_checksum_validation="when_required")
            config = config.merge(needed)
        self.client_config: Config = self.client_config.merge(config)

    @_outage_refused()
    def _open(self, name: str, mode: str = "rb") -> File:
        try:
            blob = super()._open(name, mode)
        except FileNotFoundError:
            self._require_bucket()
            raise
        blob.seek(0)  # Downloads it now, so that no later read can fail.
        return blob

    @_outage_refused()
    def exists(self, name: str) -> bool:
        found = super().exists(name)
        if not found:
            self._require_bucket()
        return found

    def _require_bucket(self) -> None:
        """HEAD answers the same 404 for a missing bucket as for a missing object."""
        prefix = f"{self.location}/" if self.location else ""
        self.connection.meta.client.list_objects(Bucket=self.bucket_name, Prefix=prefix, MaxKeys=1)

    @_outage_refused()
    def _save(self, name: str, content: File) -> str:
        return super()._save(name, content)

    @_outage_refused()
    def delete(self, name: str) -> None:
        try:
            self.bucket.Object(self._normalize_name(name)).delete()
        except ClientError as error:
            if error.response.get("Error", {}).get("Code") != "NoSuchKey":
                raise

    @_outage_refused()
    def listdir(self, name: str) -> tuple[list[str], list[str]]:
        return super().listdir(name)

    @_outage_refused()
    def size(self, name: str) -> int:
        return super().size(name)

    @_outage_refused()
    def get_modified_time(self, name: str) -> datetime:
        return super().get_modified_time(name)
