"""Runs that pause, through the API: on the refunds example, and on the test app with any dependencies."""

import msgspec

from capsules import runs
from faultcap.spec.loading import load_recipe, load_target
from tests.support.engine import EXAMPLES, holds, recipe, step, write_target
from tests.support.store import drain

REFUNDS = EXAMPLES / "refunds"
ANALYST = {"provenance": "analyst_fixture", "author": "qa-team", "basis": "Refund policy, revision 12"}
ASKS = {"effect": "read", "mode": "pause_for_fixture"}


def ok(response, status=None):
    assert response.status_code in ([status] if status else (200, 201, 202)), response.content
    return response.json()


def days(number, **more):
    return {"output": {"json": {"refund_days": number}}, **ANALYST, **more}


def status(code, **more):
    return {"output": {"status": code}, **ANALYST, **more}


def refunds(project, build="fixed"):
    """Registers the example, and gives the body of `POST /runs`."""
    runs.register_target(load_target(REFUNDS), actor=project.operator())
    return {"target": "refunds", "build": build, "recipe": msgspec.to_builtins(load_recipe(REFUNDS / "recipe.yaml"))}


def calling(project, folder, *calls, setup=(), **dependencies):
    """As `refunds`, for the test app. Each call is `(dependency, json)`; the last must be answered 200."""

    def steps(prefix, made):
        return [
            step(f"{prefix}{n}", f"/call?to={name}", "POST", {"json": body}) for n, (name, body) in enumerate(made, 1)
        ]

    env = {name: f"${{dependencies.{name}}}" for name in dependencies}
    target = write_target(folder, dependencies=dependencies, env=env)
    runs.register_target(load_target(target), actor=project.operator())
    answered = holds(f"steps.s{len(calls)}.json.status", 200)
    return {"target": "app", "build": "fixed", "recipe": recipe(steps("s", calls), answered, setup=steps("p", setup))}


def after_work(client, run):
    drain()
    return ok(client.get(f"runs/{run['id']}"))


def started(client, body, route="runs", **more):
    return after_work(client, ok(client.post(route, body | more)))


def answered(client, run, fixture):
    """The run after it has resumed, and the fixture."""
    assert run["state"] == "paused", run
    added = ok(client.post("fixtures", {"requirement": run["paused_requirement"], **fixture}))
    return after_work(client, run), added


def outcome(run):
    return run["result"]["outcome"] if run["result"] else run["state"]
