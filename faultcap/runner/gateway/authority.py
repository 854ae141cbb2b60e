"""A certificate authority that lives as long as one workspace, and whose key is never written down."""

import ipaddress
import secrets
import ssl
import tempfile
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

VALID_FOR = timedelta(days=2)
ANY_TIME = datetime(1975, 1, 1, tzinfo=UTC), datetime(2400, 1, 1, tzinfo=UTC)


def certify(hosts: Iterable[str], ca_file: Path, *, at_any_time: bool = False) -> ssl.SSLContext:
    """Write a new authority's certificate to `ca_file`, and return a server context that it vouches for."""
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    # The target checks these dates against the machine's clock, or against its recipe's, and never a pinned one.
    now = datetime.now(UTC)
    valid = ANY_TIME if at_any_time else (now - VALID_FOR, now + VALID_FOR)
    issuer = _name(f"Faultcap workspace {secrets.token_hex(4)}")
    authority = _certificate(issuer, issuer, ca_key, ca_key, valid, is_authority=True).sign(ca_key, hashes.SHA256())
    names = [_alternative_name(host) for host in sorted({host.partition(":")[0].lower() for host in hosts})]
    certificate = (
        _certificate(_name("Faultcap gateway"), issuer, key, ca_key, valid, is_authority=False)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(ca_key, hashes.SHA256())
    )
    ca_file.write_bytes(authority.public_bytes(Encoding.PEM))

    # `ssl` loads a key only from a file, so it passes through one under a password that stays in memory.
    password = secrets.token_hex(16).encode()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    # Writing a ticket to a caller that has already sent its request and left would lose that request.
    context.num_tickets = 0
    with tempfile.NamedTemporaryFile(dir=ca_file.parent) as chain:
        chain.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password)))
        chain.write(certificate.public_bytes(Encoding.PEM))
        chain.flush()
        context.load_cert_chain(chain.name, password=password)
    return context


def _certificate(
    subject: x509.Name,
    issuer: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    ca_key: ec.EllipticCurvePrivateKey,
    valid: tuple[datetime, datetime],
    *,
    is_authority: bool,
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(valid[0])
        .not_valid_after(valid[1])
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=0 if is_authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), critical=False)
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
