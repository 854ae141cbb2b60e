"""Works out who sent each request, from its credentials and where they came from."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from faultcap.drafting.calls import Call
from faultcap.drafting.offers import cookies_in, cookies_set_by
from faultcap.drafting.words import Names, thing_at, words_of
from faultcap.privacy import fields, markers
from faultcap.privacy.values import basic_login
from faultcap.spec.common import CSRF

SESSION_COOKIE = re.compile(r"sess|sid\b|auth|token|jwt|login|remember|identity", re.I)
INCIDENTAL_COOKIE = re.compile(r"^_|^ajs_|^mp_|^ph_|theme|lang|locale|^tz$|timezone|consent|cookie|currency|pref", re.I)
SIGN_IN_PATH = re.compile(r"log_?-?in|sign_?-?in|session|token|auth", re.I)
IN_A_QUERY = re.compile(r"(?:access|auth|api)_?(?:token|key)", re.I)
LOGIN_FIELDS = ("username", "user", "login", "email", "name", "identifier", "client_id")

Cookie = tuple[str, str]


@dataclass(eq=False)
class Sender:
    """One client with its own credentials and cookies: a principal."""

    name: str = ""
    calls: list[Call] = field(default_factory=list)
    credentials: list[str] = field(default_factory=list)
    """The markers of its tokens, each of which took the place of the one before."""
    header: str = ""
    """The header that carries them."""
    brought: dict[str, str] = field(default_factory=dict)
    """The cookies that it had before the recording began."""
    sign_in: Call | None = None
    """The recorded request that signed it in, if a seed takes that one's place."""

    @property
    def session_cookies(self) -> list[str]:
        """Those of the cookies it brought that kept it signed in."""
        first_write = next((call for call in self.calls if call.writes), None)
        signs_in_itself = first_write and password_in(first_write) and not self.sign_in
        if signs_in_itself or all(call.refused for call in self.calls):
            return []
        names = [name for name in self.brought if not CSRF.search(name)]
        named = [name for name in names if SESSION_COOKIE.search(name) and not name.startswith(("_ga", "_hj"))]
        return named or ([] if self.header else [name for name in names if not INCIDENTAL_COOKIE.search(name)])


def credential_of(call: Call) -> tuple[str, str] | None:
    """The header that signs a request in, and its value."""
    for name, values in sorted(call.exchange.request.headers.items(), key=lambda item: item[0] != "authorization"):
        is_credential = fields.built_in_class(name) in (fields.AUTHORIZATION, fields.TOKEN)
        if is_credential and not CSRF.search(name) and values and markers.SECRET.search(values[0]):
            return name, values[0]
    return None


def is_signed_in(call: Call) -> bool:
    """Whether it carries a credential, and is not itself the request that signs in."""
    cookies = [name for name, _ in cookies_of(call) if not CSRF.search(name) and not INCIDENTAL_COOKIE.search(name)]
    cookies += [name for name, _ in cookies_of(call) if "session" in name.lower() and not name.startswith("_hj")]
    in_query = any(IN_A_QUERY.fullmatch(name) for name, _ in parse_qsl(call.query))
    return bool(credential_of(call) or cookies or in_query) and not signs_in(call)


def signs_in(call: Call) -> bool:
    return bool(call.writes and password_in(call) and SIGN_IN_PATH.search(thing_at(call.path)))


def login_of(value: str) -> tuple[str, str] | None:
    scheme, _, rest = value.partition(" ")
    return basic_login(rest) if scheme.lower() == "basic" else None


def password_in(call: Call) -> str | None:
    passwords = (value for name, value in call.sent_fields.items() if fields.built_in_class(name) == fields.PASSWORD)
    return next((value for value in passwords if isinstance(value, str) and markers.SECRET.fullmatch(value)), None)


def cookies_of(call: Call) -> list[Cookie]:
    return cookies_in("; ".join(call.exchange.request.headers.get("cookie", ())))


def find_senders(calls: list[Call]) -> list[Sender]:
    return _Tracker(calls).run()


def name_senders(senders: list[Sender], names: Names) -> None:
    """Also sets each call's `principal`."""
    for sender in senders:
        sender.name = names.new(sender.name, "user")
        for call in sender.calls:
            call.principal = sender.name


class _Tracker:
    def __init__(self, calls: list[Call]) -> None:
        self._calls = calls
        self._senders: list[Sender] = []
        self._by_credential: dict[str, Sender] = {}
        self._by_cookie: dict[Cookie, Sender] = {}
        self._by_call: dict[Call, Sender] = {}
        self._issuers: dict[str, Call] = {}
        """For each secret, the call whose answer first gave it, or that first sent it."""
        self._heirs: dict[Call, Sender] = {}
        """Who went on to use what a call's answer gave."""
        self._last_use = {secret: call.order for call in calls for secret in call.sent_secrets}
        self._sent_cookies = {cookie for call in calls for cookie in cookies_of(call)}

    def run(self) -> list[Sender]:
        for call in self._calls:
            if sender := self._sender_of(call):
                sender.calls.append(call)
                self._by_call[call] = sender
                sender.name = sender.name or (login_name(call) if password_in(call) or cookies_set_by(call) else "")
                for cookie in cookies_of(call):
                    if cookie not in self._by_cookie:
                        sender.brought.setdefault(*cookie)
                        self._by_cookie[cookie] = sender
                self._by_cookie.update(dict.fromkeys(cookies_set_by(call), sender))
            answer = call.exchange.response
            for secret in [
                *call.sent_secrets,
                *markers.SECRET.findall(f"{answer.headers} {answer.body.text}" if answer else ""),
            ]:
                self._issuers.setdefault(secret, call)
        return self._senders

    def _sender_of(self, call: Call) -> Sender | None:
        if credential := credential_of(call):
            header, value = credential
            if value not in self._by_credential:
                self._by_credential[value] = self._holder(call, header, value)
            return self._by_credential[value]
        if sender := self._cookie_holder(call):
            return sender
        return self._new() if cookies_of(call) or self._sent_cookies.intersection(cookies_set_by(call)) else None

    def _cookie_holder(self, call: Call) -> Sender | None:
        # Two browsers may share `theme=dark`, so a session decides where there is one.
        cookies = cookies_of(call)
        telling = [cookie for cookie in cookies if SESSION_COOKIE.search(cookie[0])] or cookies
        return next((self._by_cookie[cookie] for cookie in telling if cookie in self._by_cookie), None)

    def _holder(self, call: Call, header: str, value: str) -> Sender:
        if login := login_of(value):
            sender = self._new("" if markers.SECRET.search(login[0]) else login[0].partition("@")[0])
            sender.header = header
            return sender
        token = markers.SECRET.findall(value)[0]
        issuer = self._issuers.get(token)
        related = [*self._related(issuer), self._cookie_holder(call)] if issuer else [self._cookie_holder(call)]
        able = (sender for sender in related if sender and self._can_take(sender, header, issuer))
        sender = next(able, None) or self._new()
        sender.header = header
        sender.credentials.append(token)
        if issuer:
            self._heirs[issuer] = sender
            sender.name = sender.name or login_name(issuer)
        return sender

    def _related(self, issuer: Call) -> list[Sender | None]:
        """Who may have asked for a token: by its cookies or its old token, its refresh token or its password."""
        earlier = (self._issuers[secret] for secret in issuer.sent_secrets)
        same_login = (call for call in earlier if login_name(issuer) in ("", login_name(call)))
        return [self._by_call.get(issuer), *map(self._heirs.get, same_login)]

    def _can_take(self, sender: Sender, header: str, issuer: Call | None) -> bool:
        """A new token replaces the old one only if the old one is never used again."""
        if not sender.header:
            return True
        if not issuer or not sender.credentials or sender.header != header:
            return False
        return login_name(issuer) in ("", sender.name) and self._last_use[sender.credentials[-1]] <= issuer.order

    def _new(self, name: str = "") -> Sender:
        self._senders.append(Sender(name))
        return self._senders[-1]


def login_name(call: Call) -> str:
    return login_in(call).partition("@")[0]


def login_in(call: Call) -> str:
    sent = {"_".join(words_of(name)[-1:]): value for name, value in call.sent_fields.items()} | call.sent_fields
    names = (sent.get(name) for name in LOGIN_FIELDS)
    return next((name for name in names if isinstance(name, str) and not markers.ANY.search(name)), "")
