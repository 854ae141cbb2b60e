# ruff: noqa: F401
import capsules.audit.hooks
import capsules.jobs.hooks
import capsules.lifecycle.access.hooks
import capsules.lifecycle.backups.hooks
import capsules.lifecycle.erasure.hooks
import capsules.lifecycle.retention.hooks
import capsules.runs.hooks
import capsules.sanitizing.hooks
import capsules.vault.hooks
import capsules.webhooks.hooks
