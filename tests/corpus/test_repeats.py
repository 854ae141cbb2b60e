"""Doing a thing twice, or on the wrong target, says so and changes nothing."""

from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from capsules import runs
from capsules.runs.models import Capsule
from investigations.anomalies.models import Anomaly
from investigations.bundles.services import export_bundle
from investigations.corpus.services import add_case
from tests.support.runs import stored_capsule
from tests.support.store import signed_in


def test_two_successors_of_a_capsule_have_two_numbers(analyst):
    first = stored_capsule(analyst)
    assert [runs.seal_capsule(first.run, actor=analyst, supersedes=first).version for _ in range(2)] == [2, 3]


def test_a_bundle_that_is_imported_again_counts_once(analyst):
    bundle, client = export_bundle(stored_capsule(analyst), actor=analyst), signed_in(analyst)
    address = reverse("bundle-import", args=["shop"])

    pages = [client.post(address, {"file": SimpleUploadedFile("a.zip", bundle)}, follow=True).text for _ in range(2)]

    assert ["imported before" in page for page in pages] == [False, True]
    assert (Capsule.objects.filter(run=None).count(), Anomaly.objects.get().count) == (1, 1)


def test_a_case_and_another_targets_build_come_back_on_the_form(reproduce, approver):
    case = add_case(approver, capsule=reproduce({"json": {"n": 1}}))
    other = add_case(approver, capsule=stored_capsule(approver))
    assert other.target_name != case.target_name

    page = signed_in(approver).post("/p/shop/corpus", {"candidate": "app/fixed", "cases": [other.id]}).text

    assert (f"belongs to {other.target_name}" in page, " checked" in page) == (True, True)
