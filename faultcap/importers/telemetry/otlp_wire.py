"""OTLP over HTTP: an exporter's request, and the answers that it expects, in protobuf or JSON."""

import functools
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from google.protobuf.descriptor import Descriptor
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import StringValue
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from faultcap.counting import too_many
from faultcap.errors import Refusal
from faultcap.importers.source import Source, shaped
from faultcap.importers.telemetry import otlp
from faultcap.importers.types import Imported
from faultcap.limits import limit

PROTOBUF = "application/x-protobuf"
JSON = "application/json"
SECOND_FIELD = b"\x12"
VARINT, DELIMITED = 0, 2
FIXED_SIZES = {1: 8, 5: 4}


class Signal(NamedTuple):
    request: Any
    response: Any
    items: str
    """What the answer calls the things that it counts."""


TRACES = Signal(ExportTraceServiceRequest, ExportTraceServiceResponse, "spans")
LOGS = Signal(ExportLogsServiceRequest, ExportLogsServiceResponse, "log_records")


def read_request(source: Source, content_type: str, signal: Signal = TRACES) -> Imported:
    try:
        if content_type == PROTOBUF:
            _check_protobuf(source, signal.request.DESCRIPTOR)
            # This gives ids in base64, which the reader takes, as it does from Tempo.
            document = MessageToDict(signal.request.FromString(source.data))
        else:
            document = source.value(source.data or b"{}")
        return otlp.read_exports(source, [shaped(document, otlp.Export)])
    except (DecodeError, msgspec.DecodeError, UnicodeError):
        raise source.invalid(f"It is not an {signal.request.DESCRIPTOR.name} in {content_type}.") from None


def _check_protobuf(source: Source, request: Descriptor) -> None:
    """Counts fields before the parser builds them: an empty span takes two bytes."""
    data, at = source.data, 0
    values, spans = limit("values"), limit("entries")
    if len(data) <= min(values, 2 * spans):
        return
    end, messages = len(data), _messages_in(request)
    outer: list[tuple[int, dict[int, Descriptor]]] = []
    with suppress(IndexError):
        while values >= 0 and spans >= 0:
            while at >= end:
                end, messages = outer.pop()
            tag, at = _varint(data, at)
            kind, size = tag & 7, FIXED_SIZES.get(tag & 7, 0)
            if kind in (VARINT, DELIMITED):
                number, at = _varint(data, at)
                size = number if kind == DELIMITED else 0
            if kind == DELIMITED and (inner := messages.get(tag >> 3)):
                outer.append((end, messages))
                end, messages = at + size, _messages_in(inner)
                values -= 3  # A message costs several times what a number does.
                spans -= inner.name.endswith(("Span", "Spans", "LogRecord", "Logs"))
            else:
                at += size
                values -= 1
        raise too_many("values" if values < 0 else "entries", source.name)


@functools.cache
def _messages_in(message: Descriptor) -> dict[int, Descriptor]:
    return {field.number: field.message_type for field in message.fields if field.message_type}


def _varint(data: bytes, at: int) -> tuple[int, int]:
    if data[at] < 0x80:
        return data[at], at + 1
    number = 0
    for place in range(10):
        number |= (data[at + place] & 0x7F) << 7 * place
        if data[at + place] < 0x80:
            return number, at + place + 1
    raise DecodeError


def answer(rejected: int, reason: str, content_type: str, signal: Signal = TRACES) -> bytes:
    response = signal.response()
    if rejected:
        setattr(response.partial_success, f"rejected_{signal.items}", rejected)
        response.partial_success.error_message = reason
    return response.SerializeToString() if content_type == PROTOBUF else msgspec.json.encode(MessageToDict(response))


def refusal(refused: Refusal, content_type: str) -> bytes:
    """A `google.rpc.Status`, of which only `message`, the second field, is set."""
    if content_type == PROTOBUF:
        return SECOND_FIELD + StringValue(value=refused.detail).SerializeToString()[1:]
    return msgspec.json.encode({"message": refused.detail, "error": refused.code, "detail": refused.detail})
