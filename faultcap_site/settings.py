"""Settings. docs/operations.md lists the variables that change them."""

from pathlib import Path
from urllib.parse import urlsplit

from django.utils.functional import lazy

from faultcap import __version__
from faultcap.limits import limit
from faultcap_site import environment
from faultcap_site.entry import APPS
from faultcap_site.environment import given

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and examples/ inside this package; a checkout has them beside it.
RESOURCES = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

FAULTCAP_HOME = Path(given("FAULTCAP_HOME") or "~/.faultcap").expanduser().resolve()
FAULTCAP_SCRATCH = FAULTCAP_HOME / "scratch"
FAULTCAP_EXAMPLES = RESOURCES / "examples"
FAULTCAP_ROOT_KEY = given("FAULTCAP_ROOT_KEY")
FAULTCAP_SCOPES = given("FAULTCAP_SCOPES")
FAULTCAP_URL = environment.public_url(FAULTCAP_HOME)
FAULTCAP_METRICS_TOKEN = given("FAULTCAP_METRICS_TOKEN")
FAULTCAP_OIDC_TRUST_EMAIL = environment.switch("FAULTCAP_OIDC_TRUST_EMAIL")
FAULTCAP_SNAPSHOT_HOURS = environment.whole_number("FAULTCAP_SNAPSHOT_HOURS", 24)
FAULTCAP_SNAPSHOTS_KEPT = environment.whole_number("FAULTCAP_SNAPSHOTS_KEPT", 7)
FAULTCAP_LEASE_SECONDS = environment.whole_number("FAULTCAP_LEASE_SECONDS", 30)
FAULTCAP_GRACE_SECONDS = environment.whole_number("FAULTCAP_GRACE_SECONDS", 10)

DEBUG = False
# Lazy, so that a command that finds no store leaves nothing behind.
SECRET_KEY = lazy(environment.secret_key, str)(FAULTCAP_HOME)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", urlsplit(FAULTCAP_URL).hostname or ""]
ROOT_URLCONF = "faultcap_site.urls"
WSGI_APPLICATION = "faultcap_site.wsgi.application"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    *APPS,
    "faultcap_site.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "faultcap_site.middleware.Guard",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "faultcap_site.middleware.Common",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "faultcap_site.middleware.Chunked",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]

FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [RESOURCES / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "projects.pages.tags.actor_context",
            ],
            "builtins": ["projects.pages.tags", "django.templatetags.static"],
        },
    }
]

# Storage

DATABASES = {
    "default": environment.database("FAULTCAP_DATABASE_URL", FAULTCAP_HOME / "store.sqlite3"),
    "keys": environment.database("FAULTCAP_KEYS_DATABASE_URL", FAULTCAP_HOME / "keys.sqlite3"),
}
DATABASE_ROUTERS = ["faultcap_site.routing.KeyStoreRouter"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
STORAGES = {
    "blobs": environment.blob_storage(FAULTCAP_HOME / "blobs"),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
STORAGES["default"] = STORAGES["blobs"]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
FILE_UPLOAD_TEMP_DIR = FAULTCAP_SCRATCH
DATA_UPLOAD_MAX_MEMORY_SIZE = limit("document_bytes")
SILENCED_SYSTEM_CHECKS = [
    "files.E001",  # The scratch folder is made when the store is opened.
    "security.W021",  # Whether to join the browsers' HSTS list is for the domain's owner to decide.
]

# Failed sign-ins are counted in the database, for all processes. A token's requests are too many for that.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "sign_in_throttle",
        "OPTIONS": {"MAX_ENTRIES": 1_000_000},
    },
    "rates": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "OPTIONS": {"MAX_ENTRIES": 50_000}},
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "faultcap_site.operations.logs.JSONFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "django.request": {"level": "CRITICAL"},  # It names paths. The middleware logs routes instead.
        "django.security": {"level": "CRITICAL"},
        **{app: {"level": environment.log_level()} for app in APPS},
    },
}

# Jobs

CELERY_BROKER_URL, CELERY_BROKER_TRANSPORT_OPTIONS = environment.broker(FAULTCAP_HOME / "broker")

# Sign-in

AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
SESSION_COOKIE_NAME = "faultcap_session"
CSRF_COOKIE_NAME = "faultcap_csrf"
CSRF_FAILURE_VIEW = "projects.pages.errors.stale_form"
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"
ACCOUNT_ADAPTER = "projects.access.adapters.Accounts"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
ACCOUNT_SESSION_REMEMBER = True
# By name, not by address: behind a proxy, one person's typing would lock everyone out.
ACCOUNT_RATE_LIMITS = {"login": "600/m/ip", "login_failed": "5/5m/key"}
SOCIALACCOUNT_ADAPTER = "projects.access.adapters.CompanyAccounts"
SOCIALACCOUNT_LOGIN_ON_GET = True  # The content security policy lets no form lead to another site.
SOCIALACCOUNT_PROVIDERS = environment.oidc_providers()
if SOCIALACCOUNT_PROVIDERS:
    INSTALLED_APPS.append("allauth.socialaccount.providers.openid_connect")

# Browser security

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "connect-src": ["'self'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}
if FAULTCAP_URL.startswith("https://"):
    CSRF_TRUSTED_ORIGINS = [FAULTCAP_URL]
    CSRF_COOKIE_SECURE = SESSION_COOKIE_SECURE = SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_REDIRECT_EXEMPT = ["^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")

# API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["projects.api.auth.BearerToken"],
    "DEFAULT_PARSER_CLASSES": ["projects.api.json.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["projects.api.json.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "projects.api.lists.Cursor",
    "DEFAULT_FILTER_BACKENDS": ["projects.api.lists.UpdatedSince", "django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "projects.api.schema.AutoSchema",
    "EXCEPTION_HANDLER": "projects.api.errors.handle",
    "URL_FORMAT_OVERRIDE": None,
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Faultcap",
    "DESCRIPTION": "Reproduce a failure on the real server, seal it as a capsule and keep it as a regression gate.",
    "VERSION": __version__,
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": r"/api/v1(/projects/\{project\})?",
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": [],  # The default hook names each enum after its field, and many fields are called state.
    "SERVE_AUTHENTICATION": [],
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "/static/faultcap/mark.svg",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None, "defaultModelsExpandDepth": 0},
}
