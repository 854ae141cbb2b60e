"""Takes recorded sign-ins out where the target has a seed for that, so that a changed sign-in is one edit."""

from typing import NamedTuple

from faultcap.drafting.calls import Call
from faultcap.drafting.principals import Sender, cookies_of, credential_of, login_name, password_in, signs_in
from faultcap.drafting.supplies import Supplies
from faultcap.privacy import markers
from faultcap.spec.common import CSRF


class SignIn(NamedTuple):
    call: Call
    secrets: frozenset[str]
    """Those that a later request may carry to be signed in by it."""

    def serves(self, sender: Sender) -> bool:
        return any(call.order > self.call.order and self.secrets & _carried(call) for call in sender.calls)


def replaceable(calls: list[Call], supplies: Supplies) -> list[SignIn]:
    if not supplies.seed:
        return []
    found = []
    for call in calls:
        answer = call.exchange.response
        if answer and answer.status < 400 and not call.failed and signs_in(call):
            given = set(markers.SECRET.findall(f"{answer.headers} {answer.body.text}"))
            later = {secret for other in calls[call.order + 1 :] for secret in _carried(other)}
            # Some servers sign in the session that the browser already had. A 200 with no new secret may be a refusal.
            secrets = given & later or (_carried(call) & later if answer.status >= 300 else set())
            is_new = any(
                password_in(call) in other.sent_secrets and not signs_in(other) for other in calls[: call.order]
            )
            if secrets and (supplies.seed_chooses_its_user or not is_new):
                found.append(SignIn(call, frozenset(secrets)))
    by_token = [each for each in found if any(each.secrets & _tokens(call) for call in calls)]
    # A seed of steps captures a token under one name, so a second sign-in would replace the first one's.
    return [each for each in found if each not in by_token] if len(by_token) > 1 and supplies.seed_has_steps else found


def without(calls: list[Call], sign_ins: list[SignIn]) -> list[Call]:
    """Nor the requests that only fetched a sign-in's form."""
    gone = {each.call for each in sign_ins}
    forms = {call.path for call in gone}
    return [call for call in calls if call not in gone and (call.writes or call.failed or call.path not in forms)]


def hand_over(sign_ins: list[SignIn], senders: list[Sender]) -> None:
    for sender in senders:
        if sign_in := next((each for each in reversed(sign_ins) if each.serves(sender)), None):
            sender.sign_in, sender.name = sign_in.call, login_name(sign_in.call) or sender.name


def _tokens(call: Call) -> set[str]:
    credential = credential_of(call)
    return set(markers.SECRET.findall(credential[1] if credential else ""))


def _carried(call: Call) -> set[str]:
    return _tokens(call) | {value for name, value in cookies_of(call) if not CSRF.search(name)}
