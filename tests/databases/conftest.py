from contextlib import ExitStack
from functools import cache
from types import SimpleNamespace

import msgspec
import pytest

from faultcap.runner.runner import Runner
from faultcap.spec.journal import FaultFired, StatementRan, StatementsMissed
from faultcap.spec.loading import recipe_from
from faultcap.spec.recipe import Fault
from faultcap.trial import run_trial
from tests.databases.targets import sql_target, tapped
from tests.support.engine import recipe
from tests.support.serving import eventually


@pytest.fixture(scope="session")
def runner_for(tmp_path_factory):
    """One runner for each engine, so that each base is made once."""
    folder = tmp_path_factory.mktemp("databases")
    return cache(lambda engine, build="old": Runner(sql_target(engine), build, cache=folder))


@pytest.fixture
def run_sql(runner_for):
    def run(engine, steps, *assertions, **more):
        runner = runner_for(engine)
        return run_trial(runner, recipe_from(recipe(steps, *assertions, **more), target=runner.target))

    return run


@pytest.fixture(scope="module")
def running(runner_for):
    with ExitStack() as stack:
        yield cache(lambda engine: stack.enter_context(tapped(runner_for(engine))))


@pytest.fixture
def tap_of(running):
    """A database behind its tap, for a driver in this process. Each call forgets what came before."""
    used = set()

    def arm(engine, *faults):
        system, recorder, port = running(engine)
        server, start = system.databases.servers["main"], len(recorder.events)
        server.fetch("delete from entry")
        system.taps[0].arm(msgspec.convert(faults, list[Fault]))
        used.add(system.taps[0])

        def seen(kind):
            return [event for event in recorder.events[start:] if isinstance(event, kind)]

        return SimpleNamespace(
            port=port,
            url=f"{server.scheme}://faultcap:faultcap@127.0.0.1:{port}/main",
            ca_file=system.workspace.values["ca_file"],
            statements=lambda table=None: [each for each in seen(StatementRan) if table in (None, *each.tables)],
            fired=lambda: seen(FaultFired),
            missed=lambda: seen(StatementsMissed),
            entries=lambda: [amount for (amount,) in server.fetch("select amount from entry order by 1")],
        )

    yield arm
    # The next test shares the tap, and would be told of a connection that is still closing.
    eventually(lambda: not any(tap.connections for tap in used))
