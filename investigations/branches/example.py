"""The refunds example, taken as far as the question that a visitor answers."""

from collections.abc import Callable

import msgspec
from django.conf import settings

from capsules import runs
from capsules.runs.models import Run
from faultcap.errors import Refusal
from faultcap.runner.gateway.options import load_fixtures
from faultcap.spec.loading import load_recipe, load_target
from fixtures_app.fixtures.models import Reach
from fixtures_app.fixtures.placing import Place
from fixtures_app.fixtures.services import add_fixture
from investigations.branches.changes import Change
from investigations.branches.services import start_branch
from projects.models import Actor


def leave_refunds_paused(actor: Actor, wait: Callable[[Run], object]) -> str:
    """The path of the missing-fixture form. `wait` returns once a run has finished or paused."""
    folder = settings.FAULTCAP_EXAMPLES / "refunds"
    target = runs.register_target(load_target(folder / "target.yaml"), actor=actor.project.operator())
    for fixture in load_fixtures(folder / "fixtures.yaml", target.spec):
        add_fixture(msgspec.to_builtins(fixture), Place(Reach.PROJECT), actor=actor)
    earlier = runs.start_run(runs.Plan(target, "fixed", load_recipe(folder / "recipe.yaml", target.spec)), actor=actor)
    wait(earlier)
    earlier.refresh_from_db()
    _, run = start_branch(earlier, "Drop the refund clause", Change(variables={"clause_limit": 2}), actor=actor)
    wait(run)
    requirement = run.requirements.first()
    if requirement is None:
        raise Refusal(f"The refunds example did not pause. {run} says why.", code="example_failed")
    return requirement.get_absolute_url()
