# ruff: noqa: F401
import fixtures_app.fixtures.hooks
import fixtures_app.live.hooks
import fixtures_app.requirements.hooks
