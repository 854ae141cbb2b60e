from django.db import models

from faultcap import seam


class IdempotencyRecord(models.Model):
    """That a POST was made, and what it made. It has no status while the POST is in flight."""

    key = models.SlugField(primary_key=True, max_length=64, db_comment="A keyed hash of the token's id and its key.")
    request = models.SlugField(max_length=64, db_index=False, db_comment="A keyed hash of the path and the body.")
    status = models.PositiveSmallIntegerField(null=True)
    location = models.TextField(default="", db_comment="A route of ours, with ids only.")
    outline = models.JSONField(null=True, db_comment="The answer's ids, states and counts.")
    outline_is_whole = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=seam.now, db_index=True)
