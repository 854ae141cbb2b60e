"""How django-allauth signs people in here: nobody signs up, and the company's provider vouches for an address."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from django.conf import settings
from django.http import HttpRequest

from projects.actors.members import ensure_user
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
        user = ensure_user(_verified_address(login.account.extra_data))
        if SocialAccount.objects.filter(user=user).exists():
            raise Forbidden("This address already belongs to another account at the provider. Ask an operator.")
        login.user = user
        login.save(request, connect=True)


def _verified_address(answers: dict[str, Any]) -> str:
    """Providers differ in whether these claims are in the ID token, the user info or both."""
    claims = [answers.get(source) or {} for source in ("userinfo", "id_token")]
    address = next((each["email"] for each in claims if "@" in str(each.get("email"))), None)
    if not isinstance(address, str):
        raise Forbidden("Your provider sent no email address. Ask an operator to have it send the claim `email`.")
    about_it = [each.get("email_verified") for each in claims if each.get("email") == address]
    verified = {str(said).lower() for said in about_it if said is not None}
    if verified - {"true"}:
        raise Forbidden("Your provider did not vouch for your email address. Verify it there, then try again.")
    if not verified and not settings.FAULTCAP_OIDC_TRUST_EMAIL:
        raise Forbidden(
            "Your provider did not say whether your email address is verified. "
            "An operator who trusts its addresses can set FAULTCAP_OIDC_TRUST_EMAIL."
        )
    return address
