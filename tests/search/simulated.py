"""A target that is a Python function, for the tests that need many runs. The real judge reads its journals."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import msgspec

from faultcap.search.runs import judged
from faultcap.spec import journal as j
from faultcap.spec.loading import recipe_from
from faultcap.spec.recipe import flatten
from faultcap.spec.rules.recipes import check_recipe
from tests.judge.journals import Story


@dataclass
class Reply:
    status: int = 200
    json: object = None
    log: str = ""


@dataclass
class Simulated:
    """`handle(step, app)` gives a Reply or None. `app` lasts for one run, and the probe `rows` reads `app.rows`."""

    handle: object
    build: str = "buggy"
    ran: list = field(default_factory=list)

    def __call__(self, recipe):
        return judged(self.journal)(recipe)

    def journal(self, recipe):
        assert not list(check_recipe(recipe)), "a candidate must be a valid recipe, with every capture it uses"
        self.ran.append(recipe)
        story, app = Story(build=self.build), SimpleNamespace(rows=[], sent=[])
        by_id = {step.id: step for step in flatten(recipe.steps)}
        for step in flatten([*recipe.setup, *recipe.steps]):
            request = by_id[step.retry_of].request if step.retry_of else step.request
            reply = self.handle(msgspec.structs.replace(step, request=request), app) or Reply()
            if step.id in by_id:
                story.answer(step.id, reply.json, reply.status).add(j.Logged(service="target", text=reply.log))
        for index, fault in enumerate(recipe.faults):
            story.add(j.FaultFired(fault=index, kind=fault.kind, boundary="simulated"))
        return story.probe("rows", app.rows).journal()


def post(name, path=None, **more):
    request = {key: more.pop(key) for key in ("method", "headers", "query", "json", "form", "body") if key in more}
    return {"id": name, "request": {"method": "POST", "path": path or f"/{name}", **request}, **more}


def recipe(steps, observe="size(state.rows)", equals=0, **more):
    assertions = [{"id": "sound", "observe": observe, "equals": equals}, *more.pop("assertions", [])]
    return recipe_from({"format": 1, "steps": steps, "assertions": assertions, **more})


def noise(count, prefix="noise"):
    return [post(f"{prefix}{number}") for number in range(count)]


def needing(*names):
    """A bug that leaves a bad row once all these steps have been sent."""

    def handle(step, app):
        app.sent.append(step.id)
        app.rows = [{"id": 1}] if set(names) <= set(app.sent) else []

    return handle


def ids(found):
    return [step.id for step in flatten([*found.setup, *found.steps])]
