"""JSON in and out."""

import codecs
from collections.abc import Mapping
from typing import IO, Any

import msgspec
from rest_framework import parsers, renderers
from rest_framework.utils import encoders

from faultcap.compression import GZIP_MAGIC
from faultcap.counting import check_json
from faultcap.errors import LimitExceeded, Refusal
from faultcap.limits import limit, setting
from projects.api.encodings import decoded
from projects.errors import too_large


class JSONParser(parsers.BaseParser):
    """Refuses what cannot be stored or hashed faithfully: NaN, infinities and lone surrogates."""

    media_type = "application/json"

    def parse(
        self, stream: IO[bytes], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        context = parser_context or {}
        limit_name = getattr(context.get("view"), "body_limit", "document_bytes")
        body = stream.read(limit(limit_name) + 1)
        if len(body) > limit(limit_name):
            raise too_large(limit_name)
        if "request" in context:
            body = decoded(body, context["request"].headers.get("Content-Encoding", ""), limit_name)
        if body.startswith(GZIP_MAGIC):
            raise Refusal("The body is gzipped. Send it with Content-Encoding: gzip.", code="invalid_encoding")
        check_json(body, "The body")
        try:
            value = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8), type=dict)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Refusal(f"The body must be one JSON object, in UTF-8: {error}.", code="invalid_json") from None
        except RecursionError:
            raise _too_deep() from None
        _require_shallow(value)
        return value


def _require_shallow(value: Any) -> None:
    level = [value]
    for _ in range(limit("depth")):
        members = (member for one in level for member in (one.values() if isinstance(one, dict) else one))
        level = [member for member in members if isinstance(member, dict | list)]
        if not level:
            return
    raise _too_deep()


def _too_deep() -> LimitExceeded:
    return LimitExceeded(f"The body nests more than {limit('depth')} deep. Flatten it, or raise {setting('depth')}.")


class Encoder(encoders.JSONEncoder):
    def default(self, obj: Any) -> Any:
        return msgspec.to_builtins(obj) if isinstance(obj, msgspec.Struct) else super().default(obj)


class JSONRenderer(renderers.JSONRenderer):
    encoder_class = Encoder
    ensure_ascii = True
