"""Where each virtual table of a SQLite file keeps what it gives."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal

Keeps = Literal["texts", "boxes", "index", "nothing", "unreadable"]
"""`texts` and `boxes` are rows of its own. An `index` is of another table's text, and can be built again from that."""
HAS_ROWS = ("texts", "boxes")
MODULES: dict[str, Keeps] = {
    "rtree": "boxes",
    "rtree_i32": "boxes",
    **dict.fromkeys(["fts5vocab", "fts4aux", "fts3tokenize", "dbstat"], "nothing"),
}


def virtual_tables(execute: Callable[[str], Iterable[Any]]) -> dict[str, Keeps]:
    shadows = {name for (name,) in execute("select name from pragma_table_list where type = 'shadow'")}
    found: dict[str, Keeps] = {}
    for name, statement in execute("select name, sql from sqlite_master where type = 'table' and not rootpage"):
        module = "".join(re.findall(r"(?i)\busing\W+(\w+)", statement)[:1]).lower()
        if module not in ("fts3", "fts4", "fts5"):
            found[name] = MODULES.get(module, "unreadable")
        elif re.search(r"""(?i)\b(content\s*=\s*(''|""|[,)])|languageid\s*=)""", statement):
            found[name] = "unreadable"
        else:
            found[name] = "texts" if f"{name}_content" in shadows else "index"
    return found
