import json
import secrets

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management.base import BaseCommand
from django.test import Client


class Command(BaseCommand):
    help = "Make a signed-in buyer, and print the session's cookie as a Faultcap seed does."

    def handle(self, *args: object, **options: object) -> None:
        browser = Client()
        browser.force_login(User.objects.create_user(f"buyer-{secrets.token_hex(4)}"))
        name = settings.SESSION_COOKIE_NAME
        self.stdout.write(json.dumps({"cookies": {name: browser.cookies[name].value}}))
