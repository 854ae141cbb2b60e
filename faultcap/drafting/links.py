"""Decides where each value in a request comes from: an earlier answer, a fresh secret, a seed, or the recording."""

import re
from collections import deque
from typing import Literal, NamedTuple
from urllib.parse import unquote

from faultcap.drafting.calls import Call
from faultcap.drafting.notes import Notes
from faultcap.drafting.offers import Firmness, Offer, Wording, offers_of
from faultcap.drafting.principals import Sender, signs_in
from faultcap.drafting.supplies import Supplies
from faultcap.drafting.words import (
    LONGEST_VALUE,
    Names,
    is_short,
    is_uuid,
    looks_generated,
    names_a_choice,
    names_a_passing_value,
    names_a_row,
    names_an_amount,
    names_an_id,
    singular,
    thing_at,
    things_in,
    words_of,
)
from faultcap.privacy import fields, markers
from faultcap.spec.common import CSRF

EARLIEST, LATEST = 8, 32
"""How many offers of one value are kept from each end, so that a long recording costs no more for each request."""
SIGNS_IN = re.compile(r"^(?:(?:access|refresh|id|auth|bearer)_token|session(?:_id|_token|_key)?|sid|api_key)$")
MADE_BY_CLIENTS = frozenset(
    {"request", "trace", "span", "idempotency", "transaction", "txn", "client", "device", "correlation", "message"}
    | {"event", "external", "mutation", "anonymous", "visitor", "app", "operation", "view", "impression"}
)
CREATES_AT_ITS_PATH = frozenset({"PUT", "MKCOL", "MKCALENDAR"})
YEAR = re.compile(r"(?:19|20)\d\d")
NOT_ONE_VALUE = re.compile(r"^(?:\w+://|/[a-z_-]+(?:/|$))|[\n<{\"]|^(?:text|application|image)/|^\d{4}-\d\d-\d\d$")
"""An address, a document, a media type or a date."""
PASSWORD_ENDING = "Aa1!"
"""A fresh value is hex digits alone, and many servers want more of a password."""


class Use(NamedTuple):
    """Where a request holds a value."""

    call: Call
    place: Literal["path", "path_end", "field", "header", "text"]
    name: str
    """Of its field or header, or the word before it."""
    as_text: bool = False
    """It is a whole JSON string, where a captured number would change the type."""


class Links:
    def __init__(self, senders: list[Sender], supplies: Supplies, names: Names, notes: Notes) -> None:
        self._supplies = supplies
        self._names = names
        self._notes = notes
        self._holders = {token: sender for sender in senders for token in sender.credentials}
        self._token_names: dict[Sender, str] = {}
        self._offers: dict[tuple[str, bool], tuple[list[Offer], deque[Offer]]] = {}
        self._captured: dict[Offer, str] = {}
        self._supplied: dict[str, str] = {}
        self._literals: set[str] = set()
        self._wordings: tuple[list[Wording], deque[Wording]] = [], deque(maxlen=LATEST)
        self._numbers: dict[str, bool] = {}
        self._has_written = False
        self._made: set[tuple[frozenset[str], str]] = set()

    def answered(self, call: Call) -> None:
        self._has_written |= call.writes and not signs_in(call)
        if call.status and not call.failed and not call.stream:
            first, last = self._wordings
            (first if len(first) < EARLIEST else last).append(Wording(call))
        for offer in offers_of(call):
            earliest, latest = self._offers.setdefault((offer.value, offer.is_address), ([], deque(maxlen=LATEST)))
            (earliest if len(earliest) < EARLIEST else latest).append(offer)

    def bind(self, value: str, placeholder: str) -> None:
        self._supplied[value] = placeholder

    def was_chosen(self, value: str) -> bool:
        """Whether a client had sent it before any answer gave it."""
        return value in self._literals

    def keep(self, value: str) -> None:
        self._literals.add(value)

    def address(self, address: str) -> str | None:
        """A placeholder for a whole path and query that an answer gave, such as that of the next page."""
        offers = self._offers_of(address, is_address=True)
        return self._capture(min(offers, key=lambda offer: (-offer.call.order, offer.firmness))) if offers else None

    def can_link(self, value: str, use: Use) -> bool:
        return value in self._supplied or self._source(value, use) is not None

    def was_given(self, value: str, use: Use) -> bool:
        return self._source(value, use) is not None

    def is_number(self, name: str) -> bool | None:
        """Whether that capture gives a JSON number. None if no step of the recording captures it."""
        return self._numbers.get(name)

    def has_own_field(self, value: str, use: Use) -> bool:
        """Whether an answer gave it by itself, rather than percent-encoded inside an address."""
        offer = self._source(value, use)
        return value in self._supplied or (offer is not None and offer.firmness != Firmness.BY_CONTEXT)

    def link(self, value: str, use: Use) -> str | None:
        """The text, with a placeholder, that stands for a whole value; None if it is to be kept or split."""
        if value in self._supplied and not is_short(value):
            return self._supplied[value]
        if offer := self._source(value, use):
            if offer.is_id and not offer.call.writes and not self._has_written:
                self._note_existing(value, use)
            return self._capture(offer)
        if markers.SECRET.fullmatch(value):
            self._supplied[value] = self._secret(value, use)
        elif markers.DESTINATION_URL.fullmatch(value):
            self._supplied[value] = self._supplies.destination(value, use.name, use.call)
        elif is_short(value):
            seeded = self._supplies.short_id(use.name) if value.isdigit() and _refers(use) else None
            if not seeded and value.isdigit():
                self._note_existing(value, use)
            return seeded
        elif not self._supplies.on_real_data and self._was_never_made(value, use):
            self._supplied[value] = self._supplies.missing(_id_name(use.name, ""), "an id", use.call)
        elif value not in self._literals and (value.isdigit() or is_uuid(value)):
            self._note_existing(value, use)
        return self._supplied.get(value)

    def _note_existing(self, value: str, use: Use) -> None:
        call, things = use.call, things_in(use.name)
        if use.place == "path_end" and call.method in CREATES_AT_ITS_PATH and call.status == 201:
            self._made.add((things, value))
        if (things, value) in self._made or value == "0" or (call.status or 0) in range(400, 500):
            return
        if use.place.startswith("path"):
            where = f"{use.name}/{value}" if things and not YEAR.fullmatch(value) else None
        else:
            in_query = f"{use.name}={value}" in unquote(call.query).split("&")
            names_one = names_a_row(use.name) or (in_query and not names_an_amount(use.name))
            where = (
                f"{use.name}={value}" if use.place == "field" and names_one and not things & MADE_BY_CLIENTS else None
            )
        if where and use.name not in self._notes.existing:
            self._notes.existing[use.name] = where
            self._notes.warn(
                f"{call.id} uses {where}, an id that the recording never made, so it names existing data. "
                "The target must start with that data, or setup must make it."
            )

    def _offers_of(self, value: str, *, is_address: bool = False) -> list[Offer]:
        earliest, latest = self._offers.get((value, is_address), ((), ()))
        return [*earliest, *latest]

    def _source(self, value: str, use: Use) -> Offer | None:
        if value in self._literals and not is_short(value):
            return None
        offers = [offer for offer in self._offers_of(value) if _is_likely(offer, use)]
        offers = offers or [offer for offer in self._search(value) if _is_likely(offer, use)]
        is_passing = value not in self._holders and (
            names_a_passing_value(use.name) or any(names_a_passing_value(offer.name) for offer in offers)
        )

        def rank(offer: Offer) -> tuple[object, ...]:
            wrong_type = use.as_text and offer.is_number
            if is_passing:
                return wrong_type, offer.firmness, offer.call.principal != use.call.principal, -offer.call.order
            if value in self._holders:
                return offer.call.order, offer.firmness
            unrelated = is_short(value) and not _agree(offer, use)
            return wrong_type, unrelated, not offer.call.writes, offer.firmness, offer.call.order

        return min(offers, key=rank, default=None)

    def _search(self, value: str) -> list[Offer]:
        """Offers take an answer's values one by one. This finds one that is encoded, or that nothing set apart."""
        if is_short(value) or len(value) > LONGEST_VALUE or NOT_ONE_VALUE.search(value):
            return []
        first, last = self._wordings
        return [offer for each in (*first, *last) if (offer := each.offer(value))]

    def _capture(self, offer: Offer) -> str:
        if offer not in self._captured:
            self._captured[offer] = name = self._name(offer)
            offer.call.captures[name] = offer.locate()
            self._numbers[name] = offer.is_number
            if is_short(offer.value):
                self._notes.guess(f"Took the short value {offer.value} for the {name} that {offer.call.id} answered.")
        return f"${{{self._captured[offer]}}}"

    def _name(self, offer: Offer) -> str:
        if sender := self._holders.get(offer.value):
            if sender not in self._token_names:
                self._token_names[sender] = self._names.new(f"{sender.name}_token", "token")
            return self._token_names[sender]
        if offer.is_address:
            return self._names.new(offer.name, "next_page")
        return self._names.new(
            _id_name(offer.name, offer.owner) if offer.is_id else offer.name.removeprefix("x-"), "value"
        )

    def _secret(self, marker: str, use: Use) -> str:
        call, name = use.call, "_".join(words_of(use.name)).removeprefix("x_")
        if fields.built_in_class(name) == fields.PASSWORD:
            return self._supplies.password(call) + PASSWORD_ENDING
        sender = self._holders.get(marker)
        if not call.refused and (sender or CSRF.search(name) or SIGNS_IN.search(name)):
            placeholder = self._supplies.missing(
                "token" if sender else name, "a session's secret", call, is_credential=bool(sender)
            )
            if sender:
                self._token_names[sender] = placeholder[2:-1]
            return placeholder
        return self._supplies.fresh(name, call)

    def _was_never_made(self, value: str, use: Use) -> bool:
        """Whether it names something that the server had before the recording began."""
        if value in self._literals or (use.call.status or 0) in range(400, 500) or not _refers(use):
            return False
        if re.search(r"[/.:,$]|^\d{4}-\d\d-\d\d|^(19|20)\d{6}$", value):
            return False
        return looks_generated(value) or value.isdigit()


def _refers(use: Use) -> bool:
    """Whether the request points at something with this value, rather than making it up."""
    if use.place == "field":
        things = things_in(use.name)
        return words_of(use.name)[-1:] in (["id"], ["uuid"]) and bool(things) and not things & MADE_BY_CLIENTS
    return use.place == "path" or (use.place == "path_end" and use.call.method not in CREATES_AT_ITS_PATH)


def _agree(offer: Offer, use: Use) -> bool:
    """Whether both ends call the value by related names."""
    wanted = things_in(use.name) or (things_in(thing_at(use.call.path)) if names_an_id(use.name) else frozenset())
    return bool(wanted & offer.things)


def _was_handed_out(offer: Offer, use: Use) -> bool:
    """Whether a value that may look like a word or a phrase is more than a constant that both sides know."""
    value = offer.value
    if is_short(value) or not offer.is_whole or NOT_ONE_VALUE.search(value) or re.fullmatch(r"[\d.-]+", value):
        return False
    is_word = value.replace("_", "").replace(".", "").isalpha()
    if is_word and (names_a_choice(offer.name) or names_a_choice(use.name)):
        return False
    own_words = words_of(offer.name)[-1:]
    if things_in(offer.name) & things_in(use.name) or (own_words and own_words == words_of(use.name)[-1:]):
        return True
    if use.place == "text" or not is_word:
        return use.place != "text" and not (use.place.startswith("path") and offer.firmness == Firmness.BY_CONTEXT)
    # Under another name, a word is taken only from a field of something that was just made.
    is_one_of_many = use.place == "path_end" and singular(use.name) != use.name
    return (
        offer.call.writes and offer.firmness == Firmness.NAMED and (is_one_of_many or use.place in ("field", "header"))
    )


def _is_likely(offer: Offer, use: Use) -> bool:
    value = offer.value
    if looks_generated(value):
        return True
    if _was_handed_out(offer, use):
        return True
    is_passing = names_a_passing_value(offer.name)
    if is_passing and names_a_passing_value(use.name) and use.place != "text":
        # `version: 2` and `state: open` are as likely to be the client's choice as the server's.
        return not value.isalpha() and (_agree(offer, use) or not is_short(value) or offer.name == "etag")
    in_path = use.place in ("path", "path_end")
    points = in_path or names_an_id(use.name) or use.place == "field"
    if not is_short(value) and not value.replace("_", "").replace(".", "").isalpha():
        return offer.is_id and (points or offer.call.writes)
    if _agree(offer, use):
        return (offer.is_id and (value.isdigit() or offer.call.writes)) or (
            offer.call.writes and value.isdigit() and (in_path or names_an_id(use.name))
        )
    was_just_made = (
        offer.is_id and offer.call.writes and offer.firmness == Firmness.NAMED and (in_path or names_an_id(use.name))
    )
    return was_just_made and (int(value) > 3 if value.isdecimal() else not is_short(value))


def _id_name(name: str, owner: str) -> str:
    words = words_of(name)
    if not things_in(name):
        return "_".join([*map(singular, words_of(owner)[-1:]), *words])
    return "_".join(words) if names_an_id(name) else "_".join([*words[:-1], singular(words[-1]), "id"])
