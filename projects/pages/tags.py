"""The tags, filters and variables that every template has without loading them."""

from datetime import datetime
from typing import Any

import msgspec
from django import template
from django.contrib.humanize.templatetags.humanize import intcomma
from django.http import HttpRequest
from django.template.defaultfilters import pluralize
from django.template.loader import render_to_string
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from faultcap import seam
from projects.models import Role
from projects.pages import navigation, recipes, slots, views

register = template.Library()
register.filter(intcomma)
register.filter(recipes.folded)

DAY = 24 * 3600
TONES = {
    "good": ("passed", "held", "identical", "intact"),
    "bad": ("assertion_failed", "failed", "drift", "regressed", "broken"),
    "blocked": ("policy_blocked", "revoked", "suppressed"),
    "warn": ("capture_incomplete", "provisioning_failed", "paused", "incomplete", "stale"),
    "unknown": ("measurement_failed", "unmeasured", "indeterminate"),
    "busy": ("queued", "running"),
}
TONE_OF = {word: tone for tone, words in TONES.items() for word in words}


@register.simple_tag
def badge(word: str, tone: str = "", label: str = "") -> SafeString:
    """An outcome, verdict or state. The stylesheet gives each tone a sign, so colour never stands alone."""
    tone = tone or TONE_OF.get(word, "plain")
    return format_html('<span class="badge {}">{}</span>', tone, label or words(word))


@register.filter
def words(code: str) -> str:
    return str(code).replace("_", " ")


@register.simple_tag(takes_context=True)
def page_url(context: template.RequestContext, name: str, *args: Any) -> str:
    return views.page_url(name, context["actor"].project, *args)


@register.simple_tag(takes_context=True)
def slot(context: template.RequestContext, name: str, subject: Any = None) -> SafeString:
    found = slots.fragments(name, context["actor"], subject)
    return format_html_join("", "{}", ([render_to_string(f.template, f.context, context.request)] for f in found))


@register.simple_tag(takes_context=True)
def navigation_sections(context: template.RequestContext) -> Any:
    return navigation.sections_for(context["actor"], context.request.path)


@register.simple_tag
def poll(url: str, active: Any) -> SafeString:
    """Attributes that make an element replace itself with what `url` gives, for as long as it is `active`."""
    return format_html('hx-get="{}" hx-trigger="every 1s" hx-swap="outerHTML"', url) if active else SafeString()


def _span(seconds: float) -> str:
    """Rounded, and in days as retention and tokens are set. Django rounds down, which makes 90 days "2 months"."""
    for unit, size, most in (("minute", 60, 59), ("hour", 3600, 23), ("day", DAY, 1095)):
        if (count := round(seconds / size)) <= most:
            return f"{count:,} {unit}{pluralize(count)}"
    return f"{round(seconds / DAY / 365.25)} years"


@register.filter
def when(moment: datetime | None) -> str:
    if not moment:
        return "never"
    ahead = (moment - seam.now()).total_seconds()
    span = f"in {_span(ahead)}" if ahead > 0 else f"{_span(-ahead)} ago"
    text = "just now" if abs(ahead) < 60 else span
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', moment.isoformat(), f"{moment:%Y-%m-%d %H:%M:%S} UTC", text
    )


@register.filter
def as_json(value: Any, indent: int = 2) -> str:
    """For reading. An indent of 0 keeps it on one line."""
    return msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()


@register.filter
def short(digest: Any) -> str:
    return str(digest).removeprefix("sha256:")[:12] if digest else "none"


def actor_context(request: HttpRequest) -> dict[str, Any]:
    """On a project's page: `actor`, `project`, and `is_analyst`, `is_approver` and `is_admin` for that role or more."""
    actor = getattr(request, "actor", None)
    if actor is None:
        return {}
    return {"actor": actor, "project": actor.project} | {f"is_{role}": actor.has(role) for role in Role}
