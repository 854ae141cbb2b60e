# ruff: noqa: F401
import projects.access.hooks
import projects.access.models
import projects.api.models
