"""Small recordings, written by hand."""

import json
from datetime import UTC, datetime, timedelta

from faultcap.drafting.drafting import draft
from faultcap.importers.types import Exchange, Recording, Request, Response
from faultcap.privacy.recordings import sanitize_recording
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.spec.journal import Body
from faultcap.spec.loading import parse_recipe

START = datetime(2026, 1, 1, microsecond=1000, tzinfo=UTC)


def _message(content, headers):
    typed = {"content-type": "application/json"} if isinstance(content, dict | list) else {}
    text = json.dumps(content) if typed else content
    return {"headers": {name: [value] for name, value in (typed | (headers or {})).items()}, "body": Body(text)}


def call(line, body="", headers=None, status=200, answer="", gives=None, at=None, ms=5, **more):
    method, path = line.split(" ", 1)
    return Exchange(
        request=Request(
            method=method, url=path if "://" in path else "https://shop.test" + path, **_message(body, headers)
        ),
        response=Response(status=status, **_message(answer, gives)) if status else None,
        started_at=None if at is None else START + timedelta(milliseconds=at),
        duration_ms=ms,
        **more,
    )


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def drafted(*exchanges, creator="", **options):
    """Also checks what holds for every draft: it loads as it is written, and no marker is left in it."""
    recording = sanitize_recording(Sanitizer(b"k" * 32), Recording(exchanges=list(exchanges), creator=creator))
    made = draft(recording, **options)
    assert parse_recipe(made.text, target=options.get("target")) == made.recipe
    assert "fcsecret" not in made.text
    return made
