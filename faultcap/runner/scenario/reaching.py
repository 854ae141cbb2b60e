"""Checks that a step with `unlike` got past the target's sign-in, so that its answer says something of the bug."""

import re
from urllib.parse import unquote_plus, urljoin, urlsplit

from msgspec.structs import replace

from faultcap.runner.scenario.context import Context
from faultcap.runner.scenario.delivery import Delivery
from faultcap.runner.scenario.wire import Answer, NoResponse, Wire
from faultcap.spec.common import CSRF, seconds
from faultcap.spec.journal import Checked, GapFound
from faultcap.spec.messages import Message

REDIRECTS = (301, 302, 303, 307, 308)
NEW_EACH_TIME = re.compile(r"\d\d:\d\d:\d\d[.\d]*|[\w+/=-]{16,}|(?=[a-zA-Z]{0,15}\d)[\w+/=-]{6,}|\d+\.\d{3,}")


def check_reached(context: Context, delivery: Delivery) -> None:
    """Called once all is measured, since a target may act on a request that has no credentials."""
    step, given = delivery.step, delivery.answer
    # No other status can be a sign-in page, or the way to one.
    if given is None or given.status not in (200, *REDIRECTS):
        return
    answer = Answer(given.status, given.headers, given.body)
    if step.unlike == "sign_in_page":
        doubt = "its answer asks for a password" if _page(answer)[1] else None
    else:
        try:
            same = any(_outline(other) == _outline(answer) for other in _anonymous_answers(context, delivery))
            doubt = "its answer is what the same request gets with no credentials" if same else None
        except NoResponse as error:
            doubt = f"the same request with no credentials could not be compared: {error}"
    context.recorder.add(Checked(purpose="expect", expression=f"unlike: {step.unlike}", held=not doubt), given.seq)
    if doubt:
        reason = (
            f"nothing shows that {step.id} got past the sign-in, since {doubt}. "
            "If that is the right answer, remove the step's `unlike`"
        )
        context.recorder.add(GapFound(outcome="measurement_failed", reason=reason), given.seq)


def _anonymous_answers(context: Context, delivery: Delivery) -> list[Answer]:
    """With the page that a redirect leads to, which a target may show at once to a session that it has forgotten."""

    def ask(message: Message) -> Answer:
        with Wire(context, message, seconds(delivery.step.timeout)) as wire:
            wire.send()
            return wire.answer()

    message = _without_credentials(delivery, context)
    first = ask(message)
    if first.status not in REDIRECTS or (delivery.answer and delivery.answer.status != 200):
        return [first]
    path = _redirected_to(first, message.path)
    return [ask(Message("GET", path, message.headers))] if re.fullmatch("/[!-~]*", path) else []


def _without_credentials(delivery: Delivery, context: Context) -> Message:
    """A CSRF token stays: without it the target would refuse the request before it looks for a session."""
    from faultcap.privacy import fields  # It is slow to import, and few runs need it.

    def signs_in(name: str) -> bool:
        is_secret = fields.built_in_class(name) in (fields.AUTHORIZATION, fields.TOKEN)
        return (is_secret or name in own) and not CSRF.search(name)

    message, name = delivery.message, delivery.step.principal or ""
    principal = context.recipe.principals.get(name)
    own = {"cookie", *map(str.lower, principal.headers if principal else ()), *context.session.headers.get(name, ())}
    headers = {header: values for header, values in message.headers.items() if not signs_in(header)}
    cookies = [pair.strip() for line in message.headers.get("cookie", ()) for pair in line.split(";")]
    if kept := [pair for pair in cookies if CSRF.search(pair.partition("=")[0])]:
        headers["cookie"] = ["; ".join(kept)]
    path, mark, query = message.path.partition("?")
    pairs = [pair for pair in query.split("&") if not signs_in(unquote_plus(pair.partition("=")[0]))]
    return replace(message, path=path + mark + "&".join(pairs), headers=headers)


def _redirected_to(answer: Answer, origin: str = "/") -> str:
    """The path alone. Its query usually names the page to come back to, and its host is never used."""
    location = answer.headers.get("location", [""])[0]
    try:
        return urlsplit(urljoin(origin, location)).path
    except ValueError:
        return location


def _outline(answer: Answer) -> object:
    """Equal for two showings of one page, whatever tokens, times and counters they hold."""
    if answer.status in REDIRECTS:
        return _redirected_to(answer)
    text, sign_in_fields = _page(answer)
    return answer.status, sign_in_fields or NEW_EACH_TIME.sub("", text)


def _page(answer: Answer) -> tuple[str, list[str | None]]:
    """What a reader sees, and the names of its fields if one of them is a password."""
    text = answer.body.data.decode(errors="replace")
    if not text.lstrip().startswith("<") or text.lstrip().startswith("<?xml"):
        return text, []
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(text)
    inputs = page.css("input") if page.css_first('input[type="password" i]') else []
    return re.sub(r"\d+", "0", page.text()), [field.attributes.get("name") for field in inputs]
