from django.conf import settings
from django.db import models


class SignInLink(models.Model):
    digest = models.SlugField(primary_key=True, max_length=64)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()
