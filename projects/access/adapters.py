"""How django-allauth signs people in here: nobody signs up, and the company's provider vouches for an address."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from django.http import HttpRequest

from projects.access.members import ensure_user
from projects.errors import Forbidden


class Accounts(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """The page itself shows who is signed in."""


class CompanyAccounts(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, login: SocialLogin) -> None:
        """The first sign-in ties the provider's subject to the user who is named by its verified address."""
        if login.is_existing:
            return
        address = next((each.email for each in login.email_addresses if each.verified and "@" in each.email), None)
        if address is None:
            raise Forbidden("Your provider did not vouch for an email address. Verify yours there, then try again.")
        user = ensure_user(address)
        if SocialAccount.objects.filter(user=user).exists():
            raise Forbidden("This address already belongs to another account at the provider. Ask an operator.")
        login.user = user
        login.save(request, connect=True)
