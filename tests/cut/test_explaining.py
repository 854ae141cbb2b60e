"""The sentence says all that the failure rests on."""

from types import SimpleNamespace

from faultcap.cut.catalog import Catalog, Table
from faultcap.cut.explaining import explain
from faultcap.cut.shrinking import Remove


def played(status, sql=""):
    return SimpleNamespace(statuses=[status], statements=[SimpleNamespace(sql=sql, tables=["address"])])


def test_the_flags_that_the_statement_asked_for_are_named():
    columns = {"id": "int", "owner": "int", "is_default": "bool", "is_abroad": "bool", "street": "text"}
    table = Table("address", "address", columns, primary=("id",))
    rows = table.identified(dict(zip(columns, [n, 7, True, False, "Canary Road"], strict=True)) for n in (1, 2))
    failing = played(500, "select * from address where owner = ? and is_default and street > ? order by is_abroad")

    sentence, _ = explain(Remove(next(iter(rows))), rows, Catalog({"address": table}), failing, played(200))

    assert sentence == (
        "Fails when two rows of address whose is_default is true have the same owner. With one, it answers 200."
    )
