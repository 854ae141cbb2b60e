"""The bundle file: a zip of a recipe, its fixtures and a journal, with a signed header of their digests."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass
from typing import IO, Annotated, Literal

import msgspec

from capsules import vault
from faultcap.counting import check_json
from faultcap.errors import InvalidFile, LimitExceeded
from faultcap.judge.orders import in_order_of
from faultcap.limits import limit, setting
from faultcap.spec.common import Name, Scalar, Spec
from faultcap.spec.files import documents
from faultcap.spec.fixtures import Fixture, FixturesFile, check_file
from faultcap.spec.journal import Journal
from faultcap.spec.loading import parse_recipe
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Repeats

PURPOSE = "bundle"
HEADER, SIGNATURE = "manifest.json", "manifest.sig"
LIMITS = {"recipe.yaml": "document_bytes", "fixtures.yaml": "document_bytes", "journal.json": "journal_bytes"}
SOURCE = "The bundle"
KEY = r"^[A-Za-z0-9+/]{43}=$"


class Header(Spec, frozen=True, kw_only=True):
    format: Literal[1]
    key: Annotated[str, msgspec.Meta(pattern=KEY)]
    """The public key of the store that signed it."""
    title: str
    privacy_policy: str
    repeats: Repeats
    disguised: bool | None = None
    """If not, it rests on patterns alone. An earlier release does not say."""
    variables: dict[Name, Scalar] = {}
    """Those that replaced the build's own."""
    files: dict[str, str] = {}


@dataclass(frozen=True)
class Bundle:
    header: Header
    recipe: Recipe
    fixtures: list[Fixture]
    journal: Journal


def pack(bundle: Bundle) -> bytes:
    files = {
        "recipe.yaml": documents.dump(in_order_of(bundle.journal, bundle.recipe)).encode(),
        "fixtures.yaml": documents.dump(FixturesFile(format=1, fixtures=bundle.fixtures)).encode(),
        "journal.json": msgspec.json.encode(bundle.journal),
    }
    listed = msgspec.structs.replace(bundle.header, files={name: _digest(data) for name, data in files.items()})
    header = msgspec.json.format(msgspec.json.encode(listed))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in {HEADER: header, SIGNATURE: vault.sign(PURPOSE, header), **files}.items():
            archive.writestr(name, data)
    return packed.getvalue()


def unpack(file: IO[bytes]) -> Bundle:
    """Only the members with these fixed names are read, and into memory, so no path in the archive means anything."""
    try:
        with zipfile.ZipFile(file) as archive:
            signed = _member(archive, HEADER, "report_bytes")
            header = documents.parse(signed, Header, HEADER)
            if not vault.signature_holds(header.key, PURPOSE, signed, _member(archive, SIGNATURE, "report_bytes")):
                raise InvalidFile(SOURCE, "its signature does not match its manifest. Export it again.")
            files = {name: _member(archive, name, limit_name) for name, limit_name in LIMITS.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError):
        raise InvalidFile(SOURCE, "it is not a whole zip file. Download it again from its capsule's page.") from None
    for name, data in files.items():
        if header.files.get(name) != _digest(data):
            raise InvalidFile(SOURCE, f"{name} was changed after it was signed. Export it again.")
    fixtures = documents.parse(files["fixtures.yaml"], FixturesFile, "fixtures.yaml", check_file).fixtures
    return Bundle(header, parse_recipe(files["recipe.yaml"], "recipe.yaml"), fixtures, _journal(files["journal.json"]))


def _member(archive: zipfile.ZipFile, name: str, limit_name: str) -> bytes:
    if name not in archive.namelist():
        raise InvalidFile(SOURCE, f"it has no {name}. Upload the zip as Faultcap made it, without packing it again.")
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InvalidFile(SOURCE, f"{name} is compressed with something other than deflate. Export it again.")
    with archive.open(name) as member:
        data = member.read(limit(limit_name) + 1)
    if len(data) > limit(limit_name):
        raise LimitExceeded(f"The bundle's {name} is larger than {limit(limit_name):,} bytes ({setting(limit_name)}).")
    return data


def _journal(data: bytes) -> Journal:
    check_json(data, "The bundle's journal.json", "recording_values")
    try:
        journal = msgspec.json.decode(data, type=Journal)
    except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
        raise InvalidFile("journal.json", f"it is not a journal: {error}.") from None
    for index, event in enumerate(journal.events):
        if event.seq != index or (event.cause is not None if index == 0 else event.cause not in range(index)):
            raise InvalidFile("journal.json", f"event {index} is out of order, or does not follow its cause.")
    return journal


def _digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()
