"""Runs and capsules for tests of the store, with and without real processes."""

from pathlib import Path

import msgspec
import pytest

from capsules import runs
from faultcap.judge.outcome import judge
from faultcap.spec.loading import load_recipe, load_target
from faultcap.trial import Trial
from tests.judge.journals import Story

CHAT = Path(__file__).parents[2] / "examples" / "chat"


def register_chat(project):
    return runs.register_target(load_target(CHAT), actor=project.operator())


def chat_recipe():
    """As the API takes it."""
    return msgspec.to_builtins(load_recipe(CHAT / "recipe.yaml"))


@pytest.fixture
def chat_target(project):
    return register_chat(project)


def stored_run(actor, *, title="Sent twice", answer=None, fails=True, story=None, recipe=None, **plan):
    """A finished run whose journal is written by hand. Its one step was answered with `answer`."""
    story = story or Story(build="faulty").answer("send", answer)
    recipe = recipe or story.recipe({"observe": "steps.send.status", "equals": 201 if fails else 200}, title=title)
    journal = story.journal()
    target = runs.targets_of(actor.project).filter(name="chat").first() or register_chat(actor.project)
    trial = Trial(judge(recipe, journal), [journal], 0)
    return runs.store_run(runs.Plan(target, "faulty", recipe, **plan), trial, actor=actor)


def stored_capsule(actor, **options):
    return runs.seal_capsule(stored_run(actor, **options), actor=actor)
