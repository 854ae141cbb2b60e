# ruff: noqa: F401
import capsules.jobs.models
import capsules.ledger.models
import capsules.lifecycle.backups.models
import capsules.lifecycle.erasure.models
import capsules.lifecycle.retention.models
import capsules.runs.models
import capsules.sanitizing.models
import capsules.vault.models
import capsules.webhooks.models
