import contextlib

import pytest

from investigations.comparisons import services
from investigations.comparisons.models import Comparison
from investigations.execution import worker
from tests.support.runs import stored_run
from tests.support.store import drain


@pytest.fixture
def compared(monkeypatch, analyst):
    """A finished comparison of two journals written by hand."""

    def finish(baseline, candidate, **plan):
        run = stored_run(analyst, story=baseline, **plan)
        monkeypatch.setattr(worker, "open_runner", lambda *_: contextlib.nullcontext())
        monkeypatch.setattr(services.comparing, "run_pair", lambda *_, **__: (baseline.journal(), candidate.journal()))
        started = services.start_comparison(
            services.Subject(run.target, run.recipe, run), "faulty", "fixed", actor=analyst
        )
        drain()
        return Comparison.objects.get(pk=started.pk)

    return finish
