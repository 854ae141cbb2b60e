"""No model may hold a user's text outside the vault, where no erasure could reach it in a snapshot."""

from django.apps import apps
from django.contrib import admin
from django.db import models
from django.test.utils import isolate_apps

from capsules.vault.models import DigestField, Sealed, SealedField, sealed_fields
from projects.admin_base import ProjectAdmin

OUR_APPS = ("projects", "capsules", "fixtures_app", "investigations")
CANNOT_HOLD_TEXT = (
    models.BooleanField,
    models.DateField,
    models.DurationField,
    models.FloatField,
    models.IntegerField,
    models.UUIDField,
    models.ForeignKey,
    models.CompositePrimaryKey,
    models.SlugField,
    DigestField,
)


def our_models():
    return [model for app in OUR_APPS for model in apps.get_app_config(app).get_models()]


def open_fields(model):
    """A field that could hold text needs `choices`, or a `db_comment` that says why it holds none of a user's."""
    return [
        f"{model._meta.label}.{field.name}"
        for field in model._meta.fields
        if not (isinstance(field, CANNOT_HOLD_TEXT) or field.choices or field.db_comment)
    ]


def test_no_model_holds_text_outside_the_door():
    assert [name for model in our_models() for name in open_fields(model)] == []


def test_the_guard_catches_a_new_model_that_does():
    with isolate_apps("capsules"):

        class Comment(models.Model):
            title = models.CharField(max_length=80)
            body = models.TextField()
            extra = models.JSONField()
            attachment = models.FileField()
            likes = models.IntegerField()

            class Meta:
                app_label = "capsules"

    assert [name.split(".")[-1] for name in open_fields(Comment)] == ["title", "body", "extra", "attachment"]


def test_no_cascade_deletes_a_sealed_object_or_the_row_that_holds_one():
    """A row that went by cascade would leave its key, and so its content in every snapshot."""
    assert all(field.remote_field.on_delete is models.PROTECT for field in Sealed._meta.fields if field.is_relation)
    from_outside = [
        f"{model._meta.label}.{field.name}"
        for model in our_models()
        if any(isinstance(field, SealedField) for field in model._meta.fields)
        for field in model._meta.fields
        if field.is_relation and field.remote_field.on_delete is models.CASCADE and not can_go_only_by_the_door(field)
    ]
    assert from_outside == []


def test_every_reference_to_a_sealed_object_has_an_index():
    """Destroying one looks for the rows that hold it, in every table."""
    assert [str(field) for field in sealed_fields() if not (field.db_index or field.unique)] == []


def can_go_only_by_the_door(field):
    target = field.related_model
    return target is Sealed or any(isinstance(each, SealedField) for each in target._meta.fields)


def test_the_admin_deletes_nothing(rf):
    ours = [page for model, page in admin.site._registry.items() if model in our_models()]
    assert ours
    assert [
        page for page in ours if not isinstance(page, ProjectAdmin) or page.has_delete_permission(rf.get("/"))
    ] == []
