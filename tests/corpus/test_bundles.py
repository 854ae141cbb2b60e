import base64
import io
import zipfile
from functools import partial

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.core.files.uploadedfile import SimpleUploadedFile

from capsules import vault
from capsules.runs.models import Capsule
from faultcap.errors import Refusal
from faultcap.spec.journal import WorkspaceOpened
from investigations.bundles.services import export_bundle, import_bundle
from investigations.corpus.services import add_case
from tests.support.engine import cli
from tests.support.runs import stored_capsule
from tests.support.store import signed_in

EMAIL = "noor@example.test"


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def test_a_bundle_replays_elsewhere_and_holds_no_personal_or_fresh_value(reproduce, api, target_file, tmp_path):
    capsule = reproduce({"json": {"email": EMAIL, "password": "${fresh.noor}"}})
    fresh = capsule.journal().of(WorkspaceOpened)[-1].fresh["noor"]
    assert api("viewer").get(f"capsules/{capsule.id}/bundle").status_code == 403
    answer = api("analyst").get(f"capsules/{capsule.id}/bundle")
    assert answer["Content-Disposition"].startswith("attachment")
    for name, data in members(answer.content).items():
        assert EMAIL.encode() not in data
        assert fresh.encode() not in data
        (tmp_path / name).write_bytes(data)
    replay = ["run", tmp_path / "recipe.yaml", "--fixtures", tmp_path / "fixtures.yaml", "--target", target_file]
    assert [cli(*replay, "--build", build).returncode for build in ("faulty", "fixed")] == [1, 0]


def test_export_is_blocked_for_a_body_that_cannot_be_classified_and_for_a_revoked_capsule(reproduce, api, project):
    capsule, client = reproduce({"body_base64": "AAECAwQFBgcI"}), api("analyst")
    assert client.get(f"capsules/{capsule.id}/bundle").json()["error"] == "unsafe_export"
    vault.revoke(project, [capsule.content])
    assert client.get(f"capsules/{capsule.id}/bundle").status_code == 410


def test_an_import_is_an_anomaly_to_reproduce_and_its_signature_counts_once_trusted(
    analyst, approver, member, other_project, api, command
):
    stranger = member("analyst", project=other_project)
    files = members(export_bundle(stored_capsule(stranger), actor=stranger))
    signer = Ed25519PrivateKey.generate()
    key = base64.b64encode(signer.public_key().public_bytes_raw()).decode()
    files["manifest.json"] = files["manifest.json"].replace(vault.public_key().encode(), key.encode())
    files["manifest.sig"] = signer.sign(b"faultcap/bundle\n" + files["manifest.json"])
    pages = signed_in(analyst)

    page = pages.post("/p/shop/capsules/import", {"file": SimpleUploadedFile("b.zip", zipped(files))}).url
    assert "signature does not count" in pages.get(page).text
    assert command("trust", "add", key, "--project", "shop").code == 0
    assert "signed by a trusted key" in pages.get(page).text
    shown = partial(api("viewer").get, f"capsules/{page.rpartition('/')[2]}")
    assert shown().json()["bundle"] == {"key": key, "trusted": True, "fixtures": []}
    assert command("trust", "remove", key, "--project", "shop").code == 0
    assert "signature does not count" in pages.get(page).text
    assert shown().json()["bundle"]["trusted"] is False

    assert [anomaly["source"] for anomaly in api("viewer").get("anomalies").json()["results"]] == ["bundle"]
    with pytest.raises(Refusal, match="has not been reproduced here"):
        add_case(approver, capsule=Capsule.objects.visible_to(approver).get())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda files: zipped(files | {"recipe.yaml": files["recipe.yaml"] + b"#"}), "changed after it was signed"),
        (lambda files: zipped(files | {"manifest.json": files["manifest.json"] + b" "}), "signature does not match"),
        (lambda files: zipped({f"../{name}": data for name, data in files.items()}), "has no manifest.json"),
        (lambda files: zipped(files)[:-30], "not a whole zip"),
        (lambda files: zipped(files | {"journal.json": bytes(200_000)}), "larger than 100,000 bytes"),
    ],
)
def test_a_spoilt_bundle_is_refused_and_nothing_is_stored(analyst, monkeypatch, spoil, cause):
    files = members(export_bundle(stored_capsule(analyst), actor=analyst))
    monkeypatch.setenv("FAULTCAP_LIMIT_JOURNAL_BYTES", "100000")
    with pytest.raises(Refusal, match=cause):
        import_bundle(io.BytesIO(spoil(files)), analyst)
    assert Capsule.objects.count() == 1
