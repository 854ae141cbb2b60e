"""The text of a first target and a first recipe."""

import os
import re
from pathlib import Path

from faultcap.spec.files.documents import dump
from faultcap.starter.kinds import Project

BUILD = "working"
TARGET_HEAD = f"""\
# How to install, start and observe this project. docs/targets.md has every key.
# The build `{BUILD}` is your files as they are, edits included. One with `git` is the files at that ref.
"""
TARGET_TAIL = """
# Probes read what the server has stored, so that a recipe can assert on it:
# probes:
#   orders: {database: main, query: "select id, status from shop_order", key: [id]}

# A call to any address that is not declared blocks the run. Declare what the server calls:
# dependencies:
#   mail: {effect: write, mode: sandbox, hosts: [api.mail.test], respond: {status: 202, json: {}}}
"""
RECIPE = """\
format: 1
title: The server answers without an error
steps:
  - id: home
    request: {method: GET, path: /}
  # - id: send
  #   request: {method: POST, path: /orders, headers: {Idempotency-Key: k}, json: {item: 1}}
  # - {id: retry, retry_of: send}
# faults:
#   - {kind: lose_ack, at: send}
assertions:
  - {id: no_server_error, observe: steps.home.status, at_most: 499}
  # - {id: one_order, observe: size(state.orders), equals: 1}
"""


def target_text(project: Project, folder: Path, out: Path) -> str:
    source = os.path.relpath(folder, out)
    in_git = any((each / ".git").exists() for each in (folder, *folder.parents))
    committed = {"committed": {"source": {"git": "HEAD", "path": source}}} if in_git else {}
    keys = {
        "format": 1,
        "name": re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.name).strip("_.-")[:100] or "project",
        "source": source,
        "builds": {BUILD: {}, **committed},
        "install": project.install,
        "install_inputs": project.install_inputs,
        "databases": project.storage.databases,
        "env": {"PORT": "${port}", **project.storage.env},
        "prepare": project.prepare,
        "start": project.start,
        "ready": {"within": "1m"},
        "seeds": project.storage.seeds,
        "files": project.storage.files,
    }
    return TARGET_HEAD + dump({key: value for key, value in keys.items() if value}) + TARGET_TAIL
