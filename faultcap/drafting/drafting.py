"""Puts a draft together."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote, urlencode

import msgspec
from msgspec.structs import replace

from faultcap.drafting import assertions, signing_in
from faultcap.drafting.calls import Call, choose, overlapping
from faultcap.drafting.links import Links, Use
from faultcap.drafting.notes import Notes
from faultcap.drafting.principals import (
    LOGIN_FIELDS,
    Sender,
    credential_of,
    find_senders,
    is_signed_in,
    login_in,
    login_of,
    name_senders,
    password_in,
)
from faultcap.drafting.requests import RequestWriter
from faultcap.drafting.supplies import Supplies
from faultcap.drafting.templates import Templates
from faultcap.drafting.words import Names, is_fixed_segment, words_of
from faultcap.errors import Refusal
from faultcap.importers.types import Recording
from faultcap.judge.timeline import counted
from faultcap.privacy.recordings import sanitize_exchange
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.privacy.vocabulary import NEVER_A_NAME
from faultcap.spec.common import CSRF
from faultcap.spec.files import documents
from faultcap.spec.placeholders import escape
from faultcap.spec.recipe import Assertion, Basic, Fault, Listen, Principal, Recipe, Request, Step
from faultcap.spec.target import Target

STRIPS_COOKIES = re.compile(r"WebInspector|Chrom|Edge", re.I)
CREDENTIAL_HEADERS = frozenset({"cookie", "set-cookie", "authorization"})


class Draft(msgspec.Struct, frozen=True):
    recipe: Recipe
    guesses: list[str]
    warnings: list[str]
    existing: list[str] = []
    """The ids in its requests that name data from before the recording, such as `locked_by=4`."""

    @property
    def text(self) -> str:
        """The recipe as YAML, under its warnings and guesses."""
        lines = [*(f"Warning: {line}" for line in self.warnings), *(f"Guess: {line}" for line in self.guesses)]
        comments = ["# " + "".join(sign if sign.isprintable() else " " for sign in line) + "\n" for line in lines]
        return "".join(comments) + documents.dump(self.recipe)


def draft(
    recording: Recording,
    *,
    target: Target | None = None,
    seed: str | None = None,
    host: str | None = None,
    arguments: Mapping[str, str] = {},
    on_real_data: bool = False,
) -> Draft:
    """The recording must have been sanitized: secrets are told from other values by their markers.

    `arguments` are for the seed, in place of those that a recorded sign-in gives. `on_real_data`, an id that the
    recording never made stays as it is.
    """
    notes = Notes()
    calls = choose(recording, host, notes)
    if lost_its_cookies(recording):
        notes.warn(
            "The browser has stripped cookies and Authorization headers from this recording, if there were any. "
            'Export it again "with sensitive data", or sign in through a seed.'
        )
    recipe = _Drafter(calls, target, seed, arguments, notes, on_real_data).recipe()
    if not recipe.assertions:
        notes.warn("No request met a server error, so there is no assertion. Add one: a run without any cannot pass.")
    return Draft(recipe, notes.guesses, notes.warnings, [*notes.existing.values()])


def lost_its_cookies(recording: Recording) -> bool:
    messages = [
        message for exchange in recording.exchanges for message in (exchange.request, exchange.response) if message
    ]
    if any(CREDENTIAL_HEADERS.intersection(message.headers) for message in messages):
        return False
    in_browser = any("sec-fetch-mode" in message.headers for message in messages)
    wanted = any("cookie" in value.lower() for message in messages for value in message.headers.get("vary", ()))
    return bool(STRIPS_COOKIES.search(recording.creator)) or (in_browser and wanted)


def _personal_words(calls: list[Call]) -> Callable[[str], bool]:
    """A pseudonym stands where the original did, so sanitizing once more finds it."""
    sanitizer = Sanitizer.throwaway()
    for call in calls:
        sanitize_exchange(sanitizer, call.exchange)
    named = (value.partition("@")[0] for kind, value in sanitizer.subjects if kind in ("name", "email"))
    words = {word for value in named for word in words_of(value)} - NEVER_A_NAME
    return words.__contains__


class _Drafter:
    def __init__(
        self,
        calls: list[Call],
        target: Target | None,
        seed: str | None,
        arguments: Mapping[str, str],
        notes: Notes,
        on_real_data: bool,
    ) -> None:
        self._arguments = arguments
        self._notes = notes
        values = Names(_personal_words(calls), "url")
        self._supplies = Supplies(target, seed, values, notes, on_real_data=on_real_data)
        for unknown in arguments.keys() - set(self._supplies.seed_arguments):
            raise Refusal(f"No seed of this draft takes the argument {unknown!r}.", code="unknown_argument")
        sign_ins = signing_in.replaceable(calls, self._supplies)
        self._calls = signing_in.without(calls, sign_ins)
        senders = find_senders(self._calls)
        signing_in.hand_over(sign_ins, senders)
        name_senders(senders, values.apart())
        self._senders = {sender.name: sender for sender in senders}
        self._links = Links(list(self._senders.values()), self._supplies, values, notes)
        self._seed_was_asked_for = seed is not None
        self._ids = values.apart()
        self._principals: dict[str, Principal] = {}
        self._own_headers: dict[str | None, str] = {}
        """The header that a principal's entry gives, so that its steps need not."""
        self._unanswered: dict[bytes, Call] = {}
        self._failed_writes: set[bytes] = set()
        self._requests: dict[str | None, Request] = {}
        self._has_tap = bool(target and any(database.has_server for database in target.databases.values()))

    def recipe(self) -> Recipe:
        groups = overlapping(self._calls)
        written: dict[Call, Step] = {}
        seeds: dict[Call, list[Step]] = {}
        waiting = [sender for sender in self._senders.values() if sender.sign_in]
        for group in groups:
            due = [sender for sender in waiting if sender.sign_in and sender.sign_in.order < group[-1].order]
            waiting = [sender for sender in waiting if sender not in due]
            seeds[group[0]] = [self._seed_step(sender.name) for sender in due]
            written |= {call: self._step(call, group) for call in group}
            for call in group:
                self._answered(call)
        group_ids = {group[0]: self._ids.new("at_once", "") for group in groups if len(group) > 1}
        steps: list[Step] = []
        proposed: list[Assertion] = []
        raced = self._pair_to_interleave(groups)
        # A later sign-in keeps its place, since an earlier step may make its account.
        setup = [*seeds.pop(groups[0][0]), *self._setup()]
        for group in groups:
            steps += seeds.get(group[0], [])
            members = [replace(written[call], capture=call.captures) for call in group]
            if any(call.failed for call in group):
                guarded = [self._guarded(step, call, group) for step, call in zip(members, group, strict=True)]
                members = [step for step, _ in guarded]
                proposed += assertions.for_a_race(group, group_ids[group[0]]) if len(group) > 1 else guarded[0][1]
            steps.append(Step(id=group_ids[group[0]], together=members) if len(group) > 1 else members[0])
            if len(group) > 1:
                self._notes.guess(f"{steps[-1].id} sends {len(group)} requests together, since they overlapped.")
            if group is raced:
                steps[-1] = replace(steps[-1], interleave=True)
        if captures := sum(len(call.captures) for call in self._calls):
            self._notes.guess(f"Chained {counted(captures, 'value')} from earlier answers: see each step's capture.")
        return Recipe(
            format=1,
            title=self._title(written),
            setup=setup,
            needs=[*self._supplies.needs],
            principals=self._principals,
            steps=steps,
            faults=[
                Fault(kind="lose_ack", at=call.id) for call in self._calls if call.status is None and not call.stream
            ],
            assertions=proposed,
        )

    def _guarded(self, step: Step, call: Call, group: list[Call]) -> tuple[Step, list[Assertion]]:
        if call.status is None:
            return step, []
        # A retry has no request of its own to be judged by.
        asked = replace(step, request=step.request or self._requests[step.retry_of])
        guarded, asserted = assertions.must_succeed(
            asked, call.status, signed_in=is_signed_in(call), also=assertions.statuses_beside(call, group)
        )
        return replace(guarded, request=step.request), asserted

    def _pair_to_interleave(self, groups: list[list[Call]]) -> list[Call] | None:
        """A recipe takes one, so a pair that failed goes first."""
        pairs = [group for group in groups if len(group) == 2 and all(call.writes and call.status for call in group)]
        if not pairs or not self._has_tap:
            return None
        pair = max(pairs, key=lambda group: any(call.failed for call in group))
        self._notes.guess(f"{pair[0].id} and {pair[1].id} both write, so every order of their statements is tried.")
        return pair

    def _title(self, written: dict[Call, Step]) -> str:
        failed = next((call for call in self._calls if call.failed), None)
        if failed is None:
            return f"Replay of {counted(len(self._calls), 'recorded request')}"
        request = written[failed].request
        path = re.sub(r"\$\{([\w.]+)\}", r"{\1}", request.path) if request else failed.path
        return f"{failed.method} {path[:100]} answers {failed.status}{', cut short' if failed.cut_short else ''}"

    def _setup(self) -> list[Step]:
        supplies = self._supplies
        if self._seed_was_asked_for and not supplies.seeded:
            supplies.run_seed(self._calls[0].principal)
        signed_in = {name for name, sender in self._senders.items() if sender.sign_in}
        return [self._seed_step(principal) for principal in [*supplies.seeded] if principal not in signed_in]

    def _seed_step(self, principal: str | None) -> Step:
        supplies = self._supplies
        step = Step(id=self._ids.new(f"seed_{principal or ''}", "seed"), principal=principal, seed=supplies.seed)
        sign_in = self._senders[principal].sign_in if principal else None
        supplies.run_seed(principal)
        if sign_in:
            sign_in.id, sign_in.principal = step.id, principal
            self._notes.guess(
                f"{step.id} runs the seed {supplies.seed} in place of the recorded sign-in of {principal}."
            )
        return replace(step, arguments={name: self._argument(name, step, sign_in) for name in supplies.seed_arguments})

    def _argument(self, name: str, step: Step, sign_in: Call | None) -> str:
        if name in self._arguments:
            return escape(self._arguments[name])
        if sign_in:
            usual = (
                password_in(sign_in) if name.startswith("pass") else login_in(sign_in) if name in LOGIN_FIELDS else None
            )
            if (value := sign_in.sent_fields.get(name, usual)) and not str(value).startswith("-"):
                return Templates(sign_in, self._links).text(str(value), Use(sign_in, "field", name))
        return self._supplies.need(name, f"{step.id} must give its seed the argument {name}. Write it under `with`.")

    def _step(self, call: Call, group: list[Call]) -> Step:
        call.id = self._ids.new(self._name_for(call), "request")
        writer = RequestWriter(
            call, self._links, self._supplies, self._notes, decisive=any(each.failed for each in group)
        )
        if call.principal and call.principal not in self._principals:
            self._principals[call.principal] = self._principal(self._senders[call.principal], writer)
        elif call.principal in self._own_headers and (credential := credential_of(call)):
            writer.text(
                credential[1], Use(call, "header", credential[0])
            )  # Captures a token that took the old one's place.
        step = Step(id=call.id, principal=call.principal)
        if original := self._unanswered.pop(self._sameness(call), None):
            self._notes.guess(f"{call.id} repeats the unanswered {original.id}, so it is its retry.")
            step = replace(step, retry_of=original.id)
            self._requests[call.id] = self._requests[original.id]
        else:
            self._requests[call.id] = request = writer.write(without=[self._own_headers.get(call.principal, "")])
            step = replace(step, listen=_listen(call, request)) if call.stream else replace(step, request=request)
        return replace(step, expect=self._expected(call, group, writer))

    def _answered(self, call: Call) -> None:
        self._links.answered(call)
        if call.status is None and not call.stream:
            self._unanswered[self._sameness(call)] = call
            self._notes.guess(f"{call.id} got no answer, so its answer is lost on purpose (lose_ack).")
        if call.failed and call.writes:
            self._failed_writes.add(self._sameness(call))

    def _sameness(self, call: Call) -> bytes:
        """Equal for a request and its retry, which may carry newer credentials."""
        request = call.exchange.request
        renewed = ("cookie", "traceparent", "x-request-id", self._own_headers.get(call.principal))
        headers = {name: values for name, values in request.headers.items() if name not in renewed}
        return msgspec.json.encode([call.principal, replace(request, headers=headers)], order="deterministic")

    def _expected(self, call: Call, group: list[Call], writer: RequestWriter) -> Any:
        if call.status is None or call.stream:
            return None
        if len(group) > 1:
            return None
        # What follows from a write that failed will rightly differ once it works.
        if self._failed_writes and (call.status in (404, 409) or self._sameness(call) in self._failed_writes):
            self._notes.guess(
                f"{call.id} has no expect, since its {call.status} may follow from the failure before it."
            )
            return None
        return [200, 304] if call.status == 304 and writer.lost_validator else call.status

    def _name_for(self, call: Call) -> str:
        segments = [unquote(segment) for segment in call.path.split("/")]
        fixed = [
            segment.removesuffix(".json")
            for before, segment in zip(["", *segments], segments, strict=False)
            if is_fixed_segment(segment)
            and segment != "api"
            and not self._links.can_link(segment, Use(call, "path", before))
        ]
        # A last segment that follows a plural is one of those things, and says little alone.
        taken = 2 if len(fixed) > 1 and fixed[-2].endswith("s") and segments[-2:] == fixed[-2:] else 1
        return "_".join(["listen" if call.stream else call.method.lower(), *(fixed[-taken:] or ["root"])])

    def _principal(self, sender: Sender, writer: RequestWriter) -> Principal:
        call = sender.calls[0]
        headers: dict[str, Any] = {}
        basic = None
        if cookies := self._brought_cookies(sender):
            headers["Cookie"] = cookies
        # One that also sends requests without its credential, as when signing in, gives it step by step.
        if (credential := credential_of(call)) and all(map(credential_of, sender.calls)):
            name, value = credential
            self._own_headers[sender.name] = name
            if login := login_of(value):
                user, password = login
                basic = Basic(
                    user=writer.text(user, Use(call, "field", "api_key")),
                    password=writer.text(password, Use(call, "field", "password")),
                )
            else:
                headers[name.title()] = writer.text(value, Use(call, "header", name))
        self._notes.guess(f"The principal {sender.name} sends {counted(len(sender.calls), 'request')}.")
        return Principal(headers=headers, basic=basic)

    def _brought_cookies(self, sender: Sender) -> str:
        call, supplies, sessions = sender.calls[0], self._supplies, sender.session_cookies
        written = {}
        if sessions and supplies.seed and not sender.sign_in:
            supplies.run_seed(sender.name)
            self._notes.guess(
                f"{sender.name} was signed in before the recording began; the seed {supplies.seed} does that."
            )
        for name, marker in sender.brought.items():
            if name in sessions and not supplies.seed:
                reason = (
                    f"{sender.name} had the cookie {name} before the recording began. Sign in with a seed, or in setup."
                )
                written[name] = supplies.need(name, reason)
            elif CSRF.search(name) and any(other.sent_secrets.count(marker) > 1 for other in sender.calls):
                # The server only compares this cookie with its copy in the request, so any value will do.
                written[name] = supplies.fresh("csrf", call)
            elif name not in sessions:
                self._notes.guess(f"Left out the cookie {name}, which it had before the recording began.")
            if name in written:
                self._links.bind(marker, written[name])
        return "; ".join(f"{name}={value}" for name, value in written.items() if re.fullmatch(r"[\w.-]+", name))


def _listen(call: Call, request: Request) -> Listen:
    query = urlencode(request.query, doseq=True, safe="${}")
    address = request.path + (f"?{query}" if query else "")
    return Listen(**{call.stream or "sse": address}, headers=request.headers)  # type: ignore[arg-type]
