"""Blobs in S3: a real server, and a stand-in that fails and hangs."""

import os

import pytest
from django.core.files.storage import default_storage
from django.test import Client

from capsules import vault
from capsules.vault.blobs import s3
from faultcap_site import environment
from projects.errors import Unavailable
from tests.support import services, stand_ins


@pytest.fixture
def use_blobs(store, settings, monkeypatch):
    def use(url):
        for name, value in {**services.S3_KEYS, "AWS_EC2_METADATA_DISABLED": "true", "FAULTCAP_BLOB_URL": url}.items():
            monkeypatch.setenv(name, value)
        settings.STORAGES = {**settings.STORAGES, "default": environment.blob_storage(store)}

    return use


@pytest.fixture
def bucket(use_blobs):
    with stand_ins.S3() as server:
        use_blobs(f"s3://faultcap/store?endpoint_url={server.url}&region_name=us-east-1")
        yield server


def readiness():
    answer = Client().get("/readyz")
    return answer.status_code, answer.json()["checks"]["blobs"]


def large_trace():
    """Too random to compress, so it is kept as a blob."""
    spans = [{"traceId": "ab" * 16, "spanId": os.urandom(8).hex(), "name": os.urandom(30).hex()} for _ in range(2000)]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


@pytest.mark.parametrize("trouble", [503, 403, 404, "hang"])
def test_an_outage_asks_senders_to_retry_and_loses_nothing(bucket, project, api, monkeypatch, trouble):
    monkeypatch.setattr(s3, "READ_SECONDS", 0.5 if trouble == "hang" else 10)
    reporter, trace, noise = api("reporter"), large_trace(), os.urandom(100_000).hex()
    sealed = vault.seal(project, "note", noise)
    assert f"store/{sealed.blob_name}" in bucket.objects

    bucket.trouble = trouble
    refused = reporter.post("/v1/traces", trace)
    assert (refused.status_code, refused["Retry-After"]) == (503, "5")
    assert readiness() == (503, False)
    with pytest.raises(Unavailable):
        vault.unseal(sealed, str)

    bucket.trouble = None
    assert reporter.post("/v1/traces", trace).status_code == 200
    assert vault.unseal(sealed, str) == noise
    assert readiness() == (200, True)


@pytest.mark.servers
def test_a_real_server_keeps_large_blobs_and_a_missing_bucket_is_an_outage(use_blobs, project):
    with services.s3_bucket() as variables:
        use_blobs(variables["FAULTCAP_BLOB_URL"])
        in_parts = os.urandom(9 * 1024 * 1024).hex()
        sealed = vault.seal(project, "note", in_parts)
        assert vault.unseal(sealed, str) == in_parts
        assert (readiness(), default_storage.exists("absent")) == ((200, True), False)

        use_blobs(variables["FAULTCAP_BLOB_URL"].replace("s3://faultcap", "s3://misspelt"))

        assert readiness() == (503, False)
        for look in (default_storage.exists, default_storage.open):
            with pytest.raises(Unavailable, match="NoSuchBucket"):
                look(sealed.blob_name)
