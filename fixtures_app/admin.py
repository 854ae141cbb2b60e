# ruff: noqa: F401
import fixtures_app.requirements.admin
