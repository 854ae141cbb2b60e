"""Each play sees its own rows, and none of an earlier one's."""

import json
import os
from contextlib import closing
from pathlib import Path

from faultcap.cut.catalog import RowId
from faultcap.cut.playing import Subject, playing
from faultcap.cut.sources.sqlite import SqliteSource
from faultcap.drafting.reports import draft_report, report_in
from faultcap.importers.reading import read_file
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.runner.runner import Runner
from faultcap.spec.loading import load_target
from tests.cut.conftest import event_of


def test_a_row_whose_key_is_disguised_is_not_taken_for_one_that_signing_in_made(production, tmp_path):
    library = production("sqlite")
    (tmp_path / "event.json").write_text(json.dumps(event_of("borrowed")))
    report = report_in(read_file(tmp_path / "event.json"))
    runner = Runner(load_target(library.target), "faulty", cache=tmp_path)
    recipe = draft_report(report, Sanitizer(os.urandom(32), secrets_only=True), target=runner.target).recipe
    asker, loan = RowId("member", (1,)), RowId("loan", (200,))

    with (
        closing(SqliteSource(Path(library.address))) as source,
        playing(runner, Subject(report, recipe, "main", source, 1000)) as replayer,
    ):
        replayer.open()
        rows = dict(replayer.rows)
        assert replayer.play(rows).fails
        replayer.pinned.add(asker)
        rows |= {asker: rows[asker] | {"name": "Other"}, loan: rows[loan] | {"id": 900}}
        assert replayer.play(rows).fails
        del rows[loan]
        assert replayer.play(rows).is_well
