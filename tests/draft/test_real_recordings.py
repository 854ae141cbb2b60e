"""The examples' recordings of real servers, drafted and run with no editing."""

import base64
import json
import re

import pytest

from faultcap.drafting.drafting import draft
from faultcap.importers.reading import read_file
from faultcap.privacy.recordings import sanitize_recording
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.runner.runner import Runner
from faultcap.spec.loading import load_target, parse_recipe
from faultcap.trial import run_trial
from tests.support.engine import EXAMPLES


def drafted(example):
    recording = read_file(EXAMPLES / example / "recording.har").recording
    return draft(sanitize_recording(Sanitizer.throwaway(), recording)).text


def result_of(example, build, text):
    with Runner(load_target(EXAMPLES / example), build) as runner:
        return run_trial(runner, parse_recipe(text)).result


def secrets_of(example):
    """Read from the file without the sanitizer's help."""
    found = set()
    for entry in json.loads((EXAMPLES / example / "recording.har").read_text())["log"]["entries"]:
        bodies = entry["request"].get("postData", {}).get("text", "") + entry["response"]["content"].get("text", "")
        found.update(re.findall(r'"\w*(?:token|password)": ?"([^"]{8,})"', bodies))
        for header in entry["request"]["headers"]:
            if header["name"].lower() == "authorization":
                scheme, credentials = header["value"].split()
                found.add(credentials)
                found.update(base64.b64decode(credentials).decode().split(":", 1)[1:] if scheme == "Basic" else ())
    return found


@pytest.mark.parametrize("example", ["chat", "kinto", "radicale", "synapse"])
def test_no_recorded_secret_is_in_the_draft(example):
    secrets, text = secrets_of(example), drafted(example)
    assert secrets
    assert [secret for secret in secrets if secret in text] == []
    assert not parse_recipe(text).needs


@pytest.mark.thirdparty
@pytest.mark.timeout(900)
@pytest.mark.parametrize("example", ["kinto", "radicale", "datasette"])
def test_the_draft_fails_on_the_buggy_release_and_passes_on_the_fixed_one(example):
    text = drafted(example)
    buggy, fixed = (result_of(example, build, text) for build in ("buggy", "fixed"))
    assert (buggy.outcome, fixed.outcome) == ("assertion_failed", "passed"), (buggy.reason, fixed.reason)


@pytest.mark.thirdparty
@pytest.mark.timeout(900)
def test_the_synapse_draft_needs_only_its_assertion():
    text = drafted("synapse")
    recipe = parse_recipe(text)
    [lost] = [step for step in recipe.steps if step.id == recipe.faults[0].at]
    assert all(step.expect for step in recipe.steps if step is not lost)
    observe = (
        f"steps.{lost.id}.lost.json.event_id == steps.{next(s.id for s in recipe.steps if s.retry_of)}.json.event_id"
    )
    text += f"assertions: [{{id: one_identity, observe: '{observe}', equals: true}}]"

    buggy, fixed = (result_of("synapse", build, text) for build in ("buggy", "fixed"))

    assert (buggy.outcome, fixed.outcome) == ("assertion_failed", "passed"), (buggy.reason, fixed.reason)
    assert buggy.coverage.steps.done == len(recipe.steps)
