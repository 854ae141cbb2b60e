from allauth.account import views as allauth
from allauth.socialaccount import views as social
from django.conf import settings
from django.urls import URLPattern, URLResolver, include, path

from projects.access import account_views, api, views

LOGIN = "accounts/oidc/<slug:provider_id>/login/"

api_urls = [
    path("me", api.Caller.as_view(), name="me"),
    path("members", api.Members.as_view(), name="members"),
    path("members/<uuid:id>", api.OneMember.as_view(), name="member"),
    path("tokens", api.Tokens.as_view(), name="tokens"),
    path("tokens/<uuid:id>", api.OneToken.as_view(), name="token"),
    path("dsn", api.DSN.as_view(), name="dsn"),
    path("dsn/replace", api.ReplaceDSN.as_view(), name="dsn-replace"),
]
page_urls = [
    path("", views.overview, name="overview"),
    path("members", views.member_list, name="members"),
    path("members/<uuid:id>/remove", views.remove_member, name="member-remove"),
    path("tokens", views.token_list, name="tokens"),
    path("tokens/<uuid:id>/revoke", views.revoke_token, name="token-revoke"),
    path("dsn/replace", views.replace_dsn, name="dsn-replace"),
]
root_urls: list[URLPattern | URLResolver] = [
    path("", account_views.home, name="home"),
    path("projects", account_views.projects, name="projects"),
    path("account", account_views.account, name="account"),
    path("sign-in", allauth.login, name="account_login"),
    path("sign-in/<slug:secret>", account_views.sign_in_by_link, name="sign-in-link"),
    path("sign-out", allauth.logout, name="account_logout"),
    path("accounts/inactive", allauth.account_inactive, name="account_inactive"),
]
if settings.SOCIALACCOUNT_PROVIDERS:
    root_urls += [
        path(LOGIN, account_views.through_provider, {"step": "login"}),
        path(f"{LOGIN}callback/", account_views.through_provider, {"step": "callback"}),
        path("accounts/", include("allauth.socialaccount.providers.openid_connect.urls")),
        path("accounts/cancelled", social.login_cancelled, name="socialaccount_login_cancelled"),
    ]
