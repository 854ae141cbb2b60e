"""What is fuzzed: each parser, with what is done next to the things that it accepts."""

import base64
import hashlib
import io
import json
import os
import socket
import tempfile
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from urllib.parse import urlsplit

import django
import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.fuzzing import databases, mutations
from benchmarks.support import EXAMPLES
from faultcap import signatures
from faultcap.drafting.drafting import draft
from faultcap.errors import Refusal
from faultcap.gate.cases import Facts
from faultcap.importers.reading import read_bytes
from faultcap.importers.source import Source
from faultcap.importers.telemetry import otlp_wire
from faultcap.judge.outcome import judge
from faultcap.privacy import policy as privacy
from faultcap.privacy.recordings import sanitize_recording, sanitize_trace
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.runner.gateway import Gateway
from faultcap.runner.recorder import RUN, Activity, Recorder
from faultcap.runner.runner import Runner
from faultcap.spec.common import version_of
from faultcap.spec.files import documents
from faultcap.spec.fixtures import FixturesFile, check_file
from faultcap.spec.journal import GapFound, PhaseStarted
from faultcap.spec.loading import load_recipe, load_target, parse_recipe, parse_target
from faultcap.spec.policy import parse_policy

SAMPLES = Path(__file__).with_name("samples")
CHAT = EXAMPLES / "chat"
SANDBOX = load_target(CHAT).target
SIGNER = Ed25519PrivateKey.from_private_bytes(bytes(32))
PUBLIC_KEY = base64.b64encode(SIGNER.public_key().public_bytes_raw()).decode()
REQUESTS = [
    b'POST /a?b=1 HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nConnection: close\r\n'
    b'Transfer-Encoding: chunked\r\n\r\n9\r\n{"a":[1]}\r\n0\r\n\r\n',
    b"PUT http://a:80/b HTTP/1.1\r\nHost: a\r\nContent-Type: multipart/form-data; boundary=x\r\n"
    b"Content-Encoding: identity\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n--x--",
    b"CONNECT a:443 HTTP/1.1\r\nHost: a\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n",
]  # fmt: skip


@dataclass(frozen=True)
class Reader:
    read: Callable[[bytes], object]
    samples: list[bytes]
    spoil: Callable[[bytes, Random], bytes] = mutations.spoil


@contextmanager
def readers(more_samples: Path | None) -> Iterator[dict[str, Reader]]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"FAULTCAP_HOME": folder + "/home", "DJANGO_SETTINGS_MODULE": "faultcap_site.settings"}
        django.setup()
        imported = _by_format([SAMPLES, *filter(None, [more_samples])])
        recordings = imported["har"] + imported["vcr"] + imported["keploy"]
        yield {
            "recipe": Reader(partial(_and_back, parse_recipe), _files(EXAMPLES, "*/recipe.yaml")),
            "target": Reader(partial(_and_back, parse_target), _files(EXAMPLES, "*/target.yaml")),
            "fixtures": Reader(_fixtures, _files(EXAMPLES, "*/fixtures.yaml")),
            "policy": Reader(lambda data: parse_policy(data, "policy").version, _files(EXAMPLES, "*/policy.yaml")),
            "rules": Reader(_rules, _files(SAMPLES, "rules.yaml")),
            "case": Reader(_case, _files(SAMPLES, "case.yaml")),
            **{name: Reader(_import, samples) for name, samples in imported.items()},
            "otlp-protobuf": Reader(_protobuf, [_protobuf_sample()], mutations.spoil_bytes),
            "sanitizer": Reader(_sanitize_text, _files(SAMPLES, "text.txt"), mutations.spoil_bytes),
            "draft": Reader(_draft, recordings),
            "gateway": Reader(partial(_gateway, Path(folder)), REQUESTS, mutations.spoil_bytes),
            **{
                f"{dialect}-wire": Reader(
                    partial(databases.relay, dialect),
                    [msgspec.msgpack.encode(talk)],
                    partial(databases.spoil_talk, dialect),
                )
                for dialect, talk in databases.TALKS.items()
            },
            "sql": Reader(databases.read_sql, databases.SQL, databases.spoil_sql),
            "cut-queries": Reader(databases.plan_queries, databases.SQL, databases.spoil_sql),
            "bundle": Reader(_bundle, [_bundle_sample()], _spoil_bundle),
            "snapshot": Reader(_snapshot, [_snapshot_sample()], _spoil_archive),
        }


def _files(folder: Path, pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(folder.glob(pattern)) if path.is_file()]


def _by_format(folders: list[Path]) -> dict[str, list[bytes]]:
    found: dict[str, list[bytes]] = {}
    for data in (data for folder in folders for data in _files(folder, "**/*") if len(data) < 20_000):
        with suppress(Refusal):
            found.setdefault(read_bytes(data, "sample").format, []).append(data)
    return found


def _and_back(parse: Callable[[bytes | str], object], data: bytes) -> None:
    value = parse(data)
    try:
        again = parse(documents.dump(value))
    except Refusal as refusal:
        raise AssertionError(f"it was accepted, and refused once written: {refusal}") from None
    assert version_of(again) == version_of(value), "it changed when it was written and read again"


def _fixtures(data: bytes) -> None:
    for fixture in documents.parse(data, FixturesFile, "fixtures", check_file).fixtures:
        fixture.witnessed()


def _rules(data: bytes) -> None:
    sanitizer = Sanitizer.throwaway(documents.parse(data, privacy.Policy, "rules", privacy.check_policy))
    sanitizer.json({"member": {"no": "M-48121", "note": "ask ann@corp.io"}})


def _case(data: bytes) -> object:
    return documents.parse(data, Facts, "case").reproduced.runs_needed


def _import(data: bytes) -> None:
    """As far as the store takes an upload: sanitized, and encoded for sealing."""
    imported, sanitizer = read_bytes(data, "sample"), Sanitizer.throwaway()
    recording = imported.recording and sanitize_recording(sanitizer, imported.recording)
    traces = [sanitize_trace(sanitizer, trace) for trace in imported.traces]
    failures = [(sanitizer.text(each.title), sanitizer.json(each.payload)) for each in imported.failures]
    msgspec.json.encode([imported, recording, traces, failures])


def _protobuf(data: bytes) -> None:
    msgspec.json.encode(otlp_wire.read_request(Source("sample", data), otlp_wire.PROTOBUF))


def _protobuf_sample() -> bytes:
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    tags = [{"key": "a", "value": {"double_value": 1.5}}, {"key": "b", "value": {"bytes_value": b"c"}}]
    span = {"trace_id": b"t" * 16, "span_id": b"s" * 8, "name": "pay", "attributes": tags, "status": {"code": 2}}
    spans = [span | {"kind": 2, "start_time_unix_nano": 10**18, "events": [{"name": "exception"}]}]
    return ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": spans}]}]).SerializeToString()


def _sanitize_text(data: bytes) -> None:
    text, sanitizer = data.decode(errors="replace"), Sanitizer.throwaway()
    fields = dict(line.partition(": ")[::2] for line in text.splitlines())
    msgspec.json.encode([sanitizer.json(fields), sanitizer.text(text)])


def _draft(data: bytes) -> None:
    if recording := read_bytes(data, "sample").recording:
        text = draft(sanitize_recording(Sanitizer.throwaway(), recording)).text
        try:
            parse_recipe(text)
        except Refusal as refusal:
            raise AssertionError(f"the draft is not a valid recipe: {refusal}") from None


def _gateway(folder: Path, data: bytes) -> None:
    """A gateway of its own on loopback, whose one dependency is a sandbox. It journals a fault as a gap."""
    recorder = Recorder()
    with closing(
        Gateway(SANDBOX, recorder, Activity(), lambda _: socket.create_server(("127.0.0.1", 0)), folder)
    ) as gateway:
        gateway.start(gateway.values, None)
        recorder.add(PhaseStarted(phase="steps"), RUN)
        gateway.arm([])
        with socket.create_connection(("127.0.0.1", urlsplit(gateway.urls["push"]).port or 0), 60) as caller:
            with suppress(ConnectionError):
                caller.sendall(data)
            with suppress(OSError):
                caller.shutdown(socket.SHUT_WR)
                while caller.recv(65536):
                    pass
    msgspec.json.encode(recorder.events)
    faults = [e.reason for e in recorder.events if isinstance(e, GapFound) and "could not answer" in e.reason]
    assert not faults, faults[0]


def _bundle(data: bytes) -> None:
    from investigations.bundles.archive import unpack

    bundle = unpack(io.BytesIO(data))
    msgspec.json.encode(judge(bundle.recipe, bundle.journal))


def _bundle_sample() -> bytes:
    recipe = load_recipe(CHAT / "recipe.yaml")
    with Runner(load_target(CHAT), "faulty") as runner:
        journal = runner.run(recipe)
    files = {
        "recipe.yaml": documents.dump(recipe).encode(),
        "fixtures.yaml": b"format: 1\nfixtures: []\n",
        "journal.json": msgspec.json.encode(journal),
    }
    repeats = msgspec.to_builtins(judge(recipe, journal).repeats)
    return _signed_bundle(
        {"format": 1, "key": PUBLIC_KEY, "title": "", "privacy_policy": "", "repeats": repeats}, files
    )


def _signed_bundle(manifest: dict[str, object], files: dict[str, bytes]) -> bytes:
    digests = {name: f"sha256:{hashlib.sha256(data).hexdigest()}" for name, data in files.items()}
    return _signed("bundle", manifest | {"files": digests}, files)


def _spoil_bundle(sample: bytes, chance: Random) -> bytes:
    """Anyone can sign a bundle, so most are signed again and reach the judge."""
    if chance.random() < 0.4:
        return _spoil_archive(sample, chance)
    files = _members(sample)
    manifest, _ = json.loads(files.pop("manifest.json")), files.pop("manifest.sig")
    name = chance.choice(("journal.json", "journal.json", "recipe.yaml"))
    return _signed_bundle(manifest, files | {name: mutations.spoil(files[name], chance)})


def _snapshot(data: bytes) -> None:
    from capsules.lifecycle.backups.archive import reading

    with reading(io.BytesIO(data), "sample", "snapshot"):
        pass


def _snapshot_sample() -> bytes:
    table = b'["id"]\n[1]\n'
    manifest = {"format": 1, "purpose": "snapshot", "id": str(uuid.UUID(int=1)), "version": "1"}
    manifest |= {"taken_at": "2025-03-01T10:00:00Z", "public_key": PUBLIC_KEY}
    return _signed("archive", manifest | {"members": {"t": hashlib.sha256(table).hexdigest()}}, {"t": table})


def _spoil_archive(sample: bytes, chance: Random) -> bytes:
    if chance.random() < 0.3:
        files = _members(sample)
        return _zipped(files | {"manifest.json": mutations.spoil(files["manifest.json"], chance)})
    directory = sample.index(b"PK\x01\x02")
    at = chance.choice((chance.randrange(directory, len(sample)), chance.randrange(len(sample))))
    return sample[:at] + chance.choice((chance.randbytes(1), b"\x0c", b"\x0e", b"\xff")) + sample[at + 1 :]


def _signed(purpose: str, manifest: dict[str, object], files: dict[str, bytes]) -> bytes:
    signed = json.dumps(manifest).encode()
    return _zipped({"manifest.json": signed, "manifest.sig": SIGNER.sign(signatures.message(purpose, signed)), **files})


def _zipped(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _members(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
