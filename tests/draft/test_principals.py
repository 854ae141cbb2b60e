import base64

import pytest

from faultcap.errors import Refusal
from faultcap.spec.loading import parse_target
from faultcap.spec.recipe import Capture
from tests.draft.recordings import bearer, call, drafted

UUID = "0b7e6f0c-5d1e-4c63-9a55-3f0e1c2d4b6a"
TARGET = parse_target("""
format: 1
name: shop
builds: {a: {}}
start: [shop]
dependencies: {hooks: {effect: write, mode: sandbox, respond: {}}}
seeds:
  buyer:
    steps: [{id: make, request: {method: POST, path: /test/buyer}, capture: {access_token: $.token, cart: $.cart}}]
""")


def sign_up(name, token, refresh="r" * 9):
    return call(
        "POST /users",
        {"username": name, "password": f"{name}-pw-123"},
        answer={"token": token, "refresh_token": refresh + name},
    )


def test_each_account_is_a_principal_with_a_fresh_password():
    recipe = drafted(
        sign_up("ann", "tok-ann-111"),
        sign_up("bo", "tok-bo-2222"),
        call("GET /me", headers=bearer("tok-bo-2222")),
        call("GET /me", headers=bearer("tok-ann-111")),
    ).recipe
    assert [step.principal for step in recipe.steps] == [None, None, "bo", "ann"]
    assert recipe.principals["ann"].headers == {"Authorization": "Bearer ${ann_token}"}
    assert recipe.steps[0].capture == {"ann_token": "$.token"}
    assert recipe.steps[0].request.json["password"].startswith("${fresh.ann_password}")


def test_a_retry_after_a_lost_answer_and_a_refresh_keeps_its_principal():
    send = {"line": "PUT /messages/k1", "body": {"text": "hi"}}
    recipe = drafted(
        sign_up("ann", "tok-ann-111"),
        call(**send, headers=bearer("tok-ann-111"), status=0),
        call("POST /refresh", {"refresh_token": "r" * 9 + "ann"}, answer={"token": "tok-ann-222"}),
        call(**send, headers=bearer("tok-ann-222")),
    ).recipe
    _, lost, refresh, retry = recipe.steps
    assert list(recipe.principals) == ["ann"]
    assert refresh.capture == {"ann_token": "$.token"}
    assert (retry.retry_of, retry.expect, lost.expect) == (lost.id, 200, None)
    assert [(fault.kind, fault.at) for fault in recipe.faults] == [("lose_ack", lost.id)]


def test_two_sessions_of_one_account_stay_apart_while_both_are_used():
    recipe = drafted(
        sign_up("ann", "tok-ann-111"),
        call("GET /me", headers=bearer("tok-ann-111")),
        call("POST /login", {"username": "ann", "password": "ann-pw-123"}, answer={"token": "tok-ann-222"}),
        call("POST /logout", headers=bearer("tok-ann-222")),
        call("GET /me", headers=bearer("tok-ann-111")),
    ).recipe
    assert [step.principal for step in recipe.steps] == [None, "ann", None, "ann_2", "ann"]
    assert recipe.steps[0].request.json["password"] == recipe.steps[2].request.json["password"]


def test_basic_authentication_shares_the_password_that_made_the_account():
    login = {"authorization": "Basic " + base64.b64encode(b"ann:ann-pw-123").decode()}
    recipe = drafted(sign_up("ann", "unused-111"), call("GET /me", headers=login)).recipe
    assert recipe.principals["ann"].basic.password == recipe.steps[0].request.json["password"]


def test_cookies_tell_browsers_apart_and_one_that_a_script_echoes_is_captured():
    recipe = drafted(
        call("GET /", gives={"set-cookie": "csrftoken=aaaa1111bbbb%3D; Path=/"}),
        call("GET /", gives={"set-cookie": "csrftoken=cccc2222dddd; Path=/"}),
        call(
            "POST /like", headers={"cookie": "_ga=GA1.2.3; csrftoken=aaaa1111bbbb%3D", "x-csrftoken": "aaaa1111bbbb="}
        ),
        call("GET /", headers={"cookie": "csrftoken=cccc2222dddd"}),
    ).recipe
    assert [step.principal for step in recipe.steps] == ["user", "user_2", "user", "user_2"]
    assert recipe.steps[0].capture["csrftoken"] == Capture(cookie="csrftoken", unquote=True)
    assert recipe.steps[2].request.headers == {"X-Csrftoken": "${csrftoken}"}
    assert not recipe.needs


def test_a_token_from_a_cookie_sign_in_is_not_asked_of_the_sign_in_itself():
    recipe = drafted(
        call(
            "POST /login",
            {"user": "ann", "password": "ann-pw-123"},
            answer={"token": "tok-ann-111"},
            gives={"set-cookie": "sid=s1s1s1s1s1"},
        ),
        call("GET /me", headers=bearer("tok-ann-111") | {"cookie": "sid=s1s1s1s1s1"}),
    ).recipe
    assert not recipe.principals["ann"].headers
    assert recipe.steps[1].request.headers == {"Authorization": "Bearer ${ann_token}"}


BEGUN_LATE = call(f"POST /carts/{UUID}/pay", headers=bearer("tok-old-111"), status=500)


def test_what_the_recording_never_made_is_a_need():
    recipe = drafted(BEGUN_LATE, call("GET /", headers={"cookie": "theme=dark; sessionid=abc123abc123"})).recipe
    assert [need.name for need in recipe.needs] == ["token", "cart_id", "sessionid"]
    assert recipe.principals["user_2"].headers == {"Cookie": "sessionid=${sessionid}"}


def test_a_seed_supplies_it_instead():
    recipe = drafted(BEGUN_LATE, target=TARGET).recipe
    assert not recipe.needs
    assert [(step.seed, step.principal) for step in recipe.setup] == [("buyer", "user")]
    assert recipe.principals["user"].headers == {"Authorization": "Bearer ${access_token}"}
    assert recipe.steps[0].request.path == "/carts/${cart}/pay"


def test_an_unknown_seed_is_refused():
    with pytest.raises(Refusal, match="buyer"):
        drafted(BEGUN_LATE, target=TARGET, seed="byer")


def test_a_token_that_was_refused_and_an_id_that_was_not_found_need_nothing():
    assert not drafted(
        call("GET /me", headers=bearer("tok-bad-111"), status=401), call(f"GET /carts/{UUID}", status=404)
    ).recipe.needs


def test_a_webhook_points_at_the_gateway():
    [step] = drafted(call("POST /hooks", {"webhook_url": "https://me.dev/h/1"}), target=TARGET).recipe.steps
    assert step.request.json == {"webhook_url": "${dependencies.hooks}"}


def test_stripped_cookies_are_warned_of():
    assert any("stripped" in line for line in drafted(call("GET /"), creator="WebInspector 537.36").warnings)
    kept = call("GET /", gives={"set-cookie": "a=b"})
    assert not any("stripped" in line for line in drafted(kept, creator="WebInspector 537.36").warnings)


def test_no_name_in_a_recipe_holds_a_pseudonym():
    recipe = drafted(
        call(
            "PUT /users/noor",
            {"full_name": "Noor", "email": "noor@corp.io", "password": "pw-123456"},
            answer={"token": "tok-111222"},
        ),
        call("GET /me", headers=bearer("tok-111222")),
    ).recipe
    assert (list(recipe.principals), recipe.steps[0].id, list(recipe.steps[0].capture)) == (
        ["user"],
        "put_users",
        ["user_token"],
    )
    assert recipe.steps[0].request.json["password"].startswith("${fresh.password}")


SIGNS_IN = parse_target("""
format: 1
name: shop
builds: {a: {}}
start: [shop]
databases: {main: {engine: postgres}}
seeds: {cart: {command: [cart]}, sign_in: {command: [enter, "${args.user}"]}}
""")


def test_a_seed_takes_the_place_of_each_recorded_sign_in():
    recipe = drafted(
        call("GET /login", gives={"set-cookie": "csrftoken=c1c1c1c1c1c1"}),
        call("POST /login", {"username": "ann", "password": "pw-123456"}, gives={"set-cookie": "sid=a1a1a1a1a1a1"}),
        call("POST /users", {"username": "bo", "password": "pw-654321"}, {"cookie": "sid=a1a1a1a1a1a1"}),
        call("POST /login", {"username": "bo", "password": "pw-654321"}, answer={"token": "tok-bo-2222"}),
        call("GET /me", headers=bearer("tok-bo-2222"), status=500),
        target=SIGNS_IN,
    ).recipe
    assert [(step.seed, step.principal, step.arguments) for step in recipe.setup] == [
        ("sign_in", "ann", {"user": "ann"})
    ]
    assert [(step.id, step.principal) for step in recipe.steps] == [
        ("post_users", "ann"),
        ("seed_bo", "bo"),
        ("get_me", "bo"),
    ]
    assert not recipe.needs


def test_a_sign_in_that_failed_stays_and_a_seeds_argument_is_needed_until_it_is_given():
    failed = call("POST /login", {"username": "ann", "password": "pw-123456"}, status=500)
    assert [step.id for step in drafted(failed, target=SIGNS_IN).recipe.steps] == ["post_login"]
    assert [need.name for need in drafted(BEGUN_LATE, target=SIGNS_IN).recipe.needs] == ["user"]
    assert drafted(BEGUN_LATE, target=SIGNS_IN, arguments={"user": "12"}).recipe.setup[0].arguments == {"user": "12"}


@pytest.mark.parametrize(("target", "interleaved"), [(SIGNS_IN, [False, False, True]), (TARGET, [False] * 3)])
def test_one_pair_of_overlapping_writes_is_interleaved_where_there_is_a_tap(target, interleaved):
    pairs = [("GET /a", 200, 0), ("POST /b", 200, 50), ("POST /c", 500, 100)]
    calls = [call(line, status=status, at=at, ms=20) for line, status, at in pairs for _ in range(2)]
    assert [step.interleave for step in drafted(*calls, target=target).recipe.steps] == interleaved
