import os

import pytest

from capsules import runs
from faultcap.spec.loading import load_target, recipe_from
from projects.actors.tokens import create_token
from projects.models import Role
from tests.support.engine import cli, holds, recipe, step, write_target
from tests.support.store import drain


@pytest.fixture
def target_file(tmp_path):
    return write_target(tmp_path / "target")


@pytest.fixture
def remote(project, site_url):
    _, token = create_token(Role.VIEWER, actor=project.operator())
    return lambda *arguments: cli(*arguments, "--json", env={**os.environ, "FAULTCAP_TOKEN": token})


@pytest.fixture
def reproduce(project, analyst, target_file):
    """Gives the capsule of a real run that stores `body` twice on the faulty build."""
    target = runs.register_target(load_target(target_file), actor=project.operator())

    def capsule(body, *assertions, title="Stored twice"):
        send = step("send", "/items", "PUT", {"headers": {"Idempotency-Key": "k"}, **body}, expect=201)
        assertions = assertions or [holds("size(state.items)", 1, id="once")]
        plain = recipe([send, {"id": "again", "retry_of": "send"}], *assertions, title=title)
        run = runs.start_run(runs.Plan(target, "faulty", recipe_from(plain)), actor=analyst)
        drain()
        run.refresh_from_db()
        assert run.outcome == "assertion_failed", run.result.reason
        return run.capsule

    return capsule
