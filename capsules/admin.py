# ruff: noqa: F401
import capsules.ledger.admin
import capsules.lifecycle.erasure.admin
import capsules.lifecycle.retention.admin
import capsules.runs.admin
import capsules.sanitizing.admin
