"""Replaces every value, in the rows and in the request, that neither the failure nor its near miss needs."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from faultcap.cut.catalog import Catalog, RowId, Rows
from faultcap.cut.near_misses import Fill, NearMiss, Swap
from faultcap.cut.result import Kept
from faultcap.cut.standard import Standard
from faultcap.search.disguise.names import renamed
from faultcap.search.disguise.needed import find_needed, replaced, text_of
from faultcap.search.disguise.places import recorded_values, telling_words, with_values
from faultcap.spec.recipe import Recipe

Holds = Callable[[Recipe, Rows, NearMiss | None], bool]


@dataclass
class Disguised:
    recipe: Recipe
    rows: Rows
    """Each still under the identity that it has in the source."""
    near_miss: NearMiss | None
    kept: list[Kept]


def disguise(
    recipe: Recipe,
    rows: Rows,
    near_miss: NearMiss | None,
    catalog: Catalog,
    schema: str,
    standard: Standard,
    standard_rows: Rows,
    holds: Holds,
) -> Disguised:
    recorded = {identity: row for identity, row in rows.items() if identity not in standard_rows}
    cells = list(_cells(recorded, catalog))
    in_request = recorded_values(recipe)
    places = [(f"{identity.table}.{column}", text) for identity, column, text in cells] + [
        each[:2] for each in in_request
    ]
    public = {text for identity, column, text in cells if standard.is_public(identity.table, column, text)}
    public |= {text for _, text in places} & {
        *re.findall(r"'([^']*)'", schema),
        *(str(key) for each in standard_rows for key in each.key if isinstance(key, str)),
    }
    ids = {
        str(row[name]) for each, row in rows.items() for name in row if catalog.tables[each.table].is_structure(name)
    }

    def changed(mapping: Mapping[str, str]) -> tuple[Recipe, Rows, NearMiss | None]:
        new = {identity: dict(row) for identity, row in rows.items()}
        for identity, column, _ in cells:
            new[identity][column] = _replaced(rows[identity][column], mapping)
        miss = near_miss
        sets_a_cell = isinstance(miss, Swap) or (isinstance(miss, Fill) and not miss.member)
        if sets_a_cell and isinstance(miss, Fill | Swap) and not catalog.tables[miss.table].is_structure(miss.column):
            miss = replace(miss, value=_replaced(miss.value, mapping))
        return with_values(recipe, mapping), new, miss

    code = [near_miss.code] if isinstance(near_miss, Swap) and near_miss.code else []

    found = find_needed(
        (text for _, text in places),
        lambda mapping: holds(*changed(mapping)),
        spared=public,
        needed=[*code, *(each.value for each in in_request if each.value in ids)],
        likely=[each.value for each in in_request if each.routes],
    )
    kept = dict.fromkeys(Kept(where, found.kept[text]) for where, text in places if text in found.kept)
    new_recipe, new_rows, new_miss = changed(found.mapping)
    return Disguised(renamed(new_recipe, telling_words(found.mapping)), new_rows, new_miss, list(kept))


def _cells(rows: Rows, catalog: Catalog) -> Iterator[tuple[RowId, str, str]]:
    for identity, row in rows.items():
        for column, value in row.items():
            text = value["hex"] if isinstance(value, dict) else text_of(value)
            if text and not catalog.tables[identity.table].is_structure(column):
                yield identity, column, text


def _replaced(value: Any, mapping: Mapping[str, str]) -> Any:
    return {"hex": replaced(value["hex"], mapping)} if isinstance(value, dict) else replaced(value, mapping)
