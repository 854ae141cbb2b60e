# ruff: noqa: F401
import projects.access.admin
