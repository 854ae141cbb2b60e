"""Checking a store's Ed25519 signatures, which takes only its public key."""

import base64
from typing import Any

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

RECEIPT = "erasure-receipt"


def message(purpose: str, data: bytes) -> bytes:
    """What is signed. The purpose keeps a signature on one sort of thing from passing for another."""
    return f"faultcap/{purpose}\n".encode() + data


def signature_holds(key: str, purpose: str, data: bytes, signature: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(base64.b64decode(key)).verify(signature, message(purpose, data))
    except (InvalidSignature, ValueError):
        return False
    return True


def signed_part(receipt: dict[str, Any]) -> bytes:
    return rfc8785.dumps({name: value for name, value in receipt.items() if name != "signature"})


def receipt_holds(key: str, receipt: dict[str, Any]) -> bool:
    try:
        return signature_holds(key, RECEIPT, signed_part(receipt), base64.b64decode(receipt["signature"]))
    except (ValueError, TypeError):
        return False
