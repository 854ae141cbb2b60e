from django.db import models


class SignInLink(models.Model):
    """Kept out of snapshots, so that no restore makes a used link work again."""

    in_key_store = True

    digest = models.SlugField(primary_key=True, max_length=64)
    username = models.CharField(max_length=150, db_comment="An account's name.")
    expires_at = models.DateTimeField()
