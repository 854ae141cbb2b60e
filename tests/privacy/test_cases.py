from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import replace

from faultcap.errors import Refusal
from faultcap.privacy.cases import sanitize_case
from faultcap.privacy.policy import Policy, Rule
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.spec import fixtures as fixture_rules
from faultcap.spec.content import declared
from faultcap.spec.dataset import Dataset
from faultcap.spec.fixtures import Args, Fixture
from faultcap.spec.journal import (
    AnyEvent,
    Body,
    Captured,
    Event,
    Journal,
    Logged,
    Manifest,
    RequestSent,
    WorkspaceOpened,
)
from faultcap.spec.loading import parse_recipe, parse_target
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Versions
from faultcap.spec.target import Respond
from tests.judge.journals import Story

RECIPE = parse_recipe("""
format: 1
principals:
  mara: {headers: {Authorization: "Bearer ${mara_token}"}}
  operator: {basic: {user: root, password: from-the-target}}
steps:
  - id: add_mara
    request: {method: POST, path: /users, json: {first_name: Mara, email: mara@corp.io, password: "${fresh.mara}"}}
    capture: {mara_token: $.token, code: {regex: 'token=(\\w+)'}}
  - id: find
    as: mara
    request: {path: "/users?q=mara", headers: {X-Api-Key: live-key-1234}}
assertions:
  - {id: found, observe: "steps.find.json.exists(mara, mara.first_name == 'Mara')", equals: true}
  - {id: address, observe: "steps.find.json[0].email", equals: mara@corp.io}
  - {id: sent, observe: "responses.exists(r, r.step == 'add_mara')", equals: true}
""")
TARGET = parse_target("{format: 1, name: t, builds: {a: {}}, start: [x], files: {c.ini: 'password = from-the-target'}}")


def test_a_recipe_and_its_fixtures_still_agree():
    args = Args(method="POST", path="/check", body={"to": "mara@corp.io"})
    seen = Fixture(
        tool="mail", args=args, output=Respond(json={"to": "mara@corp.io"}), provenance="recorded", source="3"
    )

    recipe, [fixture], _ = sanitize_case(Sanitizer.throwaway(), RECIPE, [seen.witnessed()], target=TARGET)

    register, find = recipe.steps
    sent = register.request.json
    assert sent["email"] != "mara@corp.io"
    assert sent["email"] == recipe.assertions[1].equals == fixture.args.body["to"] == fixture.output.json["to"]
    assert find.request.path == "/users?q=" + sent["first_name"].lower()
    assert recipe.assertions[0].observe == RECIPE.assertions[0].observe.replace("Mara", sent["first_name"])
    assert (sent["password"], register.capture) == ("${fresh.mara}", RECIPE.steps[0].capture)
    assert recipe.assertions[2] == RECIPE.assertions[2]
    assert recipe.principals == RECIPE.principals
    assert "live-key-1234" not in repr(recipe)
    assert not list(fixture_rules.check_fixture(fixture))


def test_a_journal_loses_fresh_values_and_captured_credentials():
    fresh, token = "f" * 31 + "1", "session-77aa88bb"
    events = [
        WorkspaceOpened(url="http://127.0.0.1:1", path="/w", isolation="none", fresh={"mara": fresh}),
        Captured(name="t", value=token),
        RequestSent(step="a", method="GET", path="/", headers={"authorization": [f"Bearer {token}"]}, body=Body(fresh)),
        Logged(service="target", text=f"saw {token} of mara@corp.io"),
    ]
    versions = Versions(build="b", base="b", runner="r", assertions="a")
    journal = Journal(
        started_at=datetime.now(UTC), manifest=Manifest(target="t", build="a"), versions=versions, events=events
    )

    _, _, [new] = sanitize_case(Sanitizer.throwaway(), RECIPE, journals=[journal])

    before, after = msgspec.json.encode(journal).decode(), msgspec.json.encode(new).decode()
    for value in (fresh, token, "mara@corp.io"):
        assert value in before
        assert value not in after


def test_every_field_says_what_it_holds_and_one_that_does_not_stops_an_export():
    def structs(info):
        if isinstance(info, msgspec.inspect.StructType) and info.cls not in seen and info.cls is not Body:
            seen.add(info.cls)
            for field in info.fields:
                structs(field.type)
        for inner in ("types", "item_type", "value_type", "type"):
            found = getattr(info, inner, ())
            for each in found if isinstance(found, tuple) else [found]:
                structs(each)

    seen = set()
    for root in msgspec.inspect.multi_type_info([Recipe, Fixture, AnyEvent]):
        structs(root)
    assert len(seen) > 40
    assert all(declared(kind) for kind in seen)

    class Remark(Event, tag="remark"):
        said: str = "noor@example.test"

    journal = Story().add(Remark()).journal()
    with pytest.raises(Refusal, match=r"Remark\.said does not say"):
        sanitize_case(Sanitizer.throwaway(), Recipe(format=1, steps=[]), journals=[journal])


@pytest.mark.parametrize(
    ("column", "rules", "stays"),
    [
        ("role", [], True),
        ("email", [], True),
        ("api_key", [], False),
        ("role", [Rule(field="role", treat="omit")], False),
    ],
)
def test_disguised_rows_stay_as_they_are_unless_a_kept_value_may_not_leave(column, rules, stays):
    row = {"name": "Wlira Awabhye", "password_hash": "a8aed931a9ec", column: "kept.real@post.org"}
    dataset = Dataset(rows={"person": [row]}, kept={f"person.{column}": [row[column]]})
    recipe = Recipe(format=1, steps=[], data={"main": replace(dataset, disguised=dataset.rows_digest)})

    new, _, _ = sanitize_case(Sanitizer.throwaway(Policy(rules=rules)), recipe)

    assert (new == recipe, "kept.real" in repr(new)) == (stays, stays)
