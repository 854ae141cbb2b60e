"""Which capsule was minimized from which."""

from capsules.runs.models import Capsule
from investigations.searches.models import Search


def original_and_minimized(capsule: Capsule) -> tuple[Capsule, Capsule | None, bool]:
    """Given either one: the capsule as first reproduced, its latest minimized version, and whether that has passed.

    A minimized recipe that has never passed may fail on every build, so it must not gate until it has.
    """
    searches = Search.objects.filter(minimized__isnull=False).select_related("original", "minimized__content")
    original = capsule
    while (earlier := searches.filter(minimized=original).first()) and earlier.original:
        original = earlier.original
    latest = None
    while later := searches.filter(original=latest.minimized if latest else original).order_by("created_at").last():
        latest = later
    return original, latest.minimized if latest else None, bool(latest and latest.passes_on)
