"""OTLP over HTTP: an exporter's request, and the answers that it expects, in protobuf or JSON."""

import msgspec
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import StringValue
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

from faultcap.errors import Refusal
from faultcap.importers.source import Source, shaped
from faultcap.importers.telemetry import otlp
from faultcap.importers.types import Imported

PROTOBUF = "application/x-protobuf"
JSON = "application/json"
SECOND_FIELD = b"\x12"


def read_request(source: Source, content_type: str) -> Imported:
    try:
        if content_type == PROTOBUF:
            # This gives ids in base64, which the reader takes, as it does from Tempo.
            document = MessageToDict(service.ExportTraceServiceRequest.FromString(source.data))
        else:
            document = source.value(source.data or b"{}")
        return otlp.read_exports(source, [shaped(document, otlp.Export)])
    except (DecodeError, msgspec.DecodeError, UnicodeError):
        raise source.invalid(f"It is not an ExportTraceServiceRequest in {content_type}.") from None


def answer(rejected_spans: int, reason: str, content_type: str) -> bytes:
    response = service.ExportTraceServiceResponse()
    if rejected_spans:
        response.partial_success.rejected_spans = rejected_spans
        response.partial_success.error_message = reason
    return response.SerializeToString() if content_type == PROTOBUF else msgspec.json.encode(MessageToDict(response))


def refusal(refused: Refusal, content_type: str) -> bytes:
    """A `google.rpc.Status`, of which only `message`, the second field, is set."""
    if content_type == PROTOBUF:
        return SECOND_FIELD + StringValue(value=refused.detail).SerializeToString()[1:]
    return msgspec.json.encode({"message": refused.detail, "error": refused.code, "detail": refused.detail})
