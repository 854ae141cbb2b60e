"""The OpenAPI schema: what all routes have in common is added here, once."""

import functools
import inspect
import re
from typing import Any

import msgspec
from drf_spectacular import openapi
from drf_spectacular.extensions import OpenApiAuthenticationExtension, OpenApiSerializerFieldExtension
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.utils import Direction, OpenApiParameter
from rest_framework import serializers


class ErrorSerializer(serializers.Serializer):
    error = serializers.CharField(help_text="A snake_case code that does not change.")
    detail = serializers.CharField(help_text="What happened, and what to do.", required=False)


class StructField(serializers.JSONField):
    """A JSON value that the schema describes by one of the engine's types. The service checks what comes in."""

    def __init__(self, shape: Any, **options: Any) -> None:
        self.shape = shape
        super().__init__(**options)

    def __deepcopy__(self, memo: dict[Any, Any]) -> "StructField":
        # A field copies its arguments, and a type with constraints cannot be copied.
        return StructField(self.shape, **self._kwargs)  # type: ignore[attr-defined]

    def to_internal_value(self, data: Any) -> Any:
        return data


class StructSchema(OpenApiSerializerFieldExtension):
    target_class = StructField

    def map_serializer_field(self, auto_schema: openapi.AutoSchema, direction: Direction) -> dict[str, Any]:
        # Each type gets a namespace, since the engine's modules have types that share a name.
        shape = self.target.shape
        space = shape.__name__ if isinstance(shape, type) else self.target.field_name
        template = f"#/components/schemas/{space}.{{name}}"
        [schema], parts = msgspec.json.schema_components([shape], ref_template=template)
        for name, part in parts.items():
            component = ResolvedComponent(f"{space}.{name}", ResolvedComponent.SCHEMA, part, f"{space}.{name}")
            auto_schema.registry.register_on_missing(component)
        return schema


@functools.cache
def struct_response(shape: type) -> type[serializers.Serializer]:
    """For `responses`, where the whole answer is one of the engine's types."""
    fields = {field.encode_name: StructField(field.type) for field in msgspec.structs.fields(shape)}
    return type(f"{shape.__name__}Serializer", (serializers.Serializer,), fields)


class BearerSchema(OpenApiAuthenticationExtension):
    target_class = "projects.api.auth.BearerToken"
    name = "token"

    def get_security_definition(self, auto_schema: openapi.AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class AutoSchema(openapi.AutoSchema):
    def get_operation_id(self) -> str:
        below_project = self.path.removeprefix("/api/v1/").removeprefix("projects/{project}")
        return "_".join([self.method.lower(), *re.findall(r"[a-z0-9]+", below_project.replace("{", "by_"))])

    def get_description(self) -> str:  # type: ignore[override]
        # A base view's docstring is for those who write routes, and `__doc__` is not inherited.
        own = getattr(self.view, self.method.lower()).__doc__ or type(self.view).__doc__ or ""
        role = getattr(self.view, "role" if self.method == "GET" else "write_role", None)
        return f"{inspect.cleandoc(own)}\n\n{f'Needs the {role} role.' if role else ''}".strip()

    def get_override_parameters(self) -> list[Any]:
        if self.method != "POST" or not hasattr(self.view, "one_transaction"):
            return []
        meaning = "Sent again with the same key within 24 hours, the request makes nothing more."
        return [OpenApiParameter("Idempotency-Key", str, OpenApiParameter.HEADER, description=meaning)]

    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation is not None:
            content = {"application/json": {"schema": self.resolve_serializer(ErrorSerializer, "response").ref}}
            operation["responses"].setdefault("4XX", {"description": "Refused.", "content": content})
            operation["responses"].setdefault("5XX", {"description": "Not done; try again later.", "content": content})
        return operation
