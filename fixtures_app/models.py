# ruff: noqa: F401
import fixtures_app.fixtures.models
import fixtures_app.live.models
import fixtures_app.requirements.models
